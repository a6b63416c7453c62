"""Any raster as 8-bit colour with holes, in its own pixels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Compression, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from uav_vloc.errors import InputError
from uav_vloc.maps import blanks
from uav_vloc.maps.dataset import opened
from uav_vloc.maps.disk import Part, windows
from uav_vloc.maps.georeference import Georeference, UnreferencedError

MAX_WHOLE_PX = 500_000_000
_BLOCK_PX = 2_000_000
_BLOCK_WIDTH_PX = 8192
_STRETCH_SAMPLES = 1_000_000
_STRETCH_PERCENTILES = (0.1, 99.9)

Stretch = tuple[float, float]  # the values that become black and white


def read_bgra(path: Path) -> NDArray[np.uint8]:
    """The whole raster as (H, W, 4); alpha is 0 in holes and 255 elsewhere."""
    with opened(path) as dataset:
        height, width = dataset.shape
        if height * width > MAX_WHOLE_PX:
            raise InputError(f"{path}: {width} x {height} is over the {MAX_WHOLE_PX:,} pixel limit")
        stretch = stretch_of([stretch_sample(dataset, height * width)])
        bgra = np.empty((height, width, 4), np.uint8)
        for part in block_parts(dataset.shape):
            bgra[part] = Block.read(dataset, stretch, part).bgra()
    return bgra


def pixel_lat_lon_deg(path: Path, x: float, y: float) -> tuple[float, float] | None:
    """WGS 84 of a pixel, (0, 0) being the top left one's centre. None if unreferenced."""
    with opened(path) as dataset:
        try:
            lon_deg, lat_deg = Georeference.of(dataset, path).to_lon_lat_deg((x, y)).tolist()
        except UnreferencedError:
            return None
    return lat_deg, (lon_deg + 180) % 360 - 180


def stretch_sample(dataset: DatasetReader, total_px: int) -> NDArray:
    """Values of ground, from one of a set of rasters `total_px` in area. Empty if it is 8-bit."""
    if not _needs_stretch(dataset):
        return np.empty(0)
    step = max(1, round((total_px / _STRETCH_SAMPLES) ** 0.5))
    shape = (-(-dataset.height // step), -(-dataset.width // step))
    values, holes, nodata = read_values(dataset, out_shape=shape)
    black, white = _pure(values)
    return values[:, ~(holes | nodata | black | white)].ravel()


def stretch_of(samples: Iterable[NDArray]) -> Stretch:
    """One linear stretch for all the rasters sampled, so that tiles match."""
    sample = np.concatenate(list(samples))
    low, high = np.percentile(sample, _STRETCH_PERCENTILES) if sample.size else (0, 1)
    return (float(low), float(high)) if high > low else (float(low) - 1, float(low) + 1)


def block_parts(shape: tuple[int, int], box_x: int = 1, box_y: int = 1) -> Iterator[Part]:
    """Cut at multiples of the box, downward: the one way that PNG and JPEG read in linear time."""
    columns = -(-min(shape[1], _BLOCK_WIDTH_PX) // box_x) * box_x
    rows = -(-max(2 * blanks.CONTEXT_PX, _BLOCK_PX // columns) // box_y) * box_y
    return windows(shape, rows, columns)


@dataclass(frozen=True)
class Block:
    """A part of a raster, with some context. GDAL reads on one thread; `bgra` runs on any."""

    values: NDArray
    masked: NDArray
    nodata: NDArray
    rim: NDArray  # the raster's own edge
    core: Part
    stretch: Stretch | None
    lossy: bool

    @classmethod
    def read(cls, dataset: DatasetReader, stretch: Stretch, part: Part) -> "Block":
        (top, bottom), (left, right) = spans = [
            (max(0, span.start - blanks.CONTEXT_PX), min(side, span.stop + blanks.CONTEXT_PX))
            for span, side in zip(part, dataset.shape, strict=True)
        ]
        values, masked, nodata = read_values(dataset, window=Window.from_slices(*spans))
        rim = np.zeros_like(masked)
        rim[[0, -1]] |= np.array([[top == 0], [bottom == dataset.height]])
        rim[:, [0, -1]] |= np.array([left == 0, right == dataset.width])
        rows, columns = part
        core = np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
        lossy = dataset.driver == "JPEG" or dataset.compression == Compression.jpeg
        needed = stretch if _needs_stretch(dataset) else None
        return cls(values, masked, nodata, rim, core, needed, lossy)

    def bgra(self) -> NDArray[np.uint8]:
        bgra = np.empty((*self.masked.shape, 4), np.uint8)
        for channel in range(3):
            plane = self.values[channel % len(self.values)]
            if self.stretch:
                low, high = self.stretch
                plane = np.clip(np.where(self.masked, low, plane), low, high).astype(np.float32)
                plane = np.rint((plane - low) * (255 / (high - low)))
            bgra[..., channel] = plane

        black, white = _pure(self.values)
        # Deep shadow and glare hit a nodata value of black or white by chance, in specks.
        holes = self.masked | (self.nodata & ~(black | white))
        holes |= blanks.blank_patches(self.nodata, blanks.NODATA_AREA_PX, self.rim)
        for pure, level, area_px in (
            (black, 0, blanks.BLACK_AREA_PX),
            (white, 255, blanks.WHITE_AREA_PX),
        ):
            blank = blanks.blank_patches(pure, area_px, self.rim)
            if self.lossy and blank.any():
                distance = (bgra[..., :3] ^ np.uint8(level)).max(axis=2)
                blank = blanks.with_ringing(blank, distance <= blanks.RINGING_LEVELS)
            holes |= blank
        bgra[..., 3] = ~holes * np.uint8(255)
        return bgra[self.core]


def read_values(dataset: DatasetReader, **where: object) -> tuple[NDArray, NDArray, NDArray]:
    """Blue, green, red or grey planes (3 or 1, H, W); the masked pixels; those equal to nodata."""
    bands = _colour_bands(dataset)
    if dataset.dtypes[bands[0] - 1].startswith("complex"):
        raise InputError(f"{dataset.name}: holds complex numbers, not imagery")
    values = dataset.read(bands, **where)
    holes = ~np.isfinite(values).all(axis=0)
    nodata = np.zeros_like(holes)
    if (value := dataset.nodatavals[bands[0] - 1]) is not None:
        nodata = (values == value).all(axis=0)
    flags = dataset.mask_flag_enums[bands[0] - 1]
    if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
        holes |= dataset.read_masks(bands[0], **where) == 0
    if ColorInterp.alpha in dataset.colorinterp:
        # Only zero is a hole: the near infrared band of an RGBN file is often labelled alpha.
        holes |= dataset.read(dataset.colorinterp.index(ColorInterp.alpha) + 1, **where) == 0
    if dataset.colorinterp[bands[0] - 1] == ColorInterp.palette:
        try:
            palette = dataset.colormap(bands[0])
        except ValueError:
            raise InputError(f"{dataset.name}: has palette indices but no palette") from None
        table = np.array([*palette.values(), (0, 0, 0, 0)], np.uint8).T[[2, 1, 0, 3]]
        colours = table.take(values[0].astype(np.intp), axis=1, mode="clip")
        values = colours[:3]
        holes |= (colours[3] == 0) & ~nodata
    return values, holes, nodata


def _colour_bands(dataset: DatasetReader) -> list[int]:
    roles = dataset.colorinterp
    named = (ColorInterp.blue, ColorInterp.green, ColorInterp.red)
    if all(role in roles for role in named):
        return [roles.index(role) + 1 for role in named]
    bands = [band for band, role in enumerate(roles, 1) if role != ColorInterp.alpha] or [1]
    return bands[2::-1] if len(bands) >= 3 else bands[:1]


def _needs_stretch(dataset: DatasetReader) -> bool:
    index = _colour_bands(dataset)[0] - 1
    return dataset.dtypes[index] != "uint8" and dataset.colorinterp[index] != ColorInterp.palette


def _pure(values: NDArray) -> tuple[NDArray, NDArray]:
    """The black and the white pixels, judged before any stretch can clip ground to them."""
    top = np.iinfo(values.dtype).max if np.issubdtype(values.dtype, np.integer) else np.inf
    return (values == 0).all(axis=0), (values == top).all(axis=0)
