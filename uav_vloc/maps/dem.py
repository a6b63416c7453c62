"""An elevation raster, resampled to the map's grid."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Resampling
from rasterio.fill import fillnodata
from rasterio.io import DatasetReader
from rasterio.windows import Window
from scipy.ndimage import distance_transform_edt, map_coordinates

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.dataset import attribution_of, opened
from uav_vloc.maps.georeference import Georeference
from uav_vloc.maps.mapfile import Plane
from uav_vloc.maps.terrain import PLAUSIBLE_AMSL_M, Terrain

_log = logging.getLogger(__name__)

MAX_SIDE_PX = 1500
_MARGIN_M = 200  # the vehicle may be beside the map that it looks at
_MAX_OUTSIDE_SHARE = 0.01
_MAX_VOID_SHARE = 0.5
_FOOT_M, _US_FOOT_M = 0.3048, 1200 / 3937
_UNIT_M = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), _FOOT_M),
    **dict.fromkeys(("us survey foot", "us survey feet", "us-ft", "ftus", "foot_us"), _US_FOOT_M),
    "dm": 0.1,
    "cm": 0.01,
    "mm": 0.001,
}


@dataclass(frozen=True)
class Dem:
    path: Path
    grid: LocalGrid
    place: Georeference
    terrain: Terrain
    void: NDArray  # (H, W): where the terrain was filled in
    attribution: str

    @classmethod
    def read(cls, path: Path, grid: LocalGrid, level: Plane, crs: str | None = None) -> "Dem":
        """The terrain under a level and a margin round it."""
        with opened(path) as dataset:
            if {ColorInterp.red, ColorInterp.palette} & set(dataset.colorinterp):
                raise InputError(f"{path}: is a picture; a DEM has one band of heights")
            place, attribution = Georeference.of(dataset, path, crs), attribution_of(dataset)
            size_m = np.multiply(level.shape, level.pixels.pixel_m) + 2 * _MARGIN_M
            sides_m = place.pixel_sides_m()
            pixel_m = float(max(sides_m.min(), size_m.max() / MAX_SIDE_PX))
            pixels = PixelGrid(
                level.pixels.west_m - _MARGIN_M, level.pixels.north_m + _MARGIN_M, pixel_m
            )
            height, width = (math.ceil(side_m / pixel_m) + 1 for side_m in size_m)
            centres = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
            xy = place.to_pixels(grid, pixels.to_east_north_m(centres))
            low = np.maximum(np.floor(xy.min(axis=(0, 1))) - 4, 0)
            size = np.minimum(np.ceil(xy.max(axis=(0, 1))) + 5, dataset.shape[::-1]) - low
            if not (np.isfinite(xy).all() and (size > 0).all()):
                raise InputError(f"{path}: does not cover the map")
            reduced = np.ceil(size / np.maximum(1, pixel_m // sides_m)).astype(int)
            amsl_m = _read_amsl_m(dataset, path, place, Window(*low, *size), reduced)
        # Anything else is a void, declared or not.
        known = (amsl_m > PLAUSIBLE_AMSL_M[0]) & (amsl_m < PLAUSIBLE_AMSL_M[1])
        if not known.any():
            raise InputError(f"{path}: does not cover the map: it has no heights there")
        amsl_m = _filled(amsl_m, known)
        xy = np.clip((xy - low + 0.5) * reduced / size - 0.5, 0, reduced - 1)
        at = np.moveaxis(xy, -1, 0)[::-1]
        # Cubic keeps ridges, and the clip keeps it from overshooting at walls.
        values = map_coordinates(amsl_m, at, order=3, mode="nearest")
        terrain = Terrain(pixels, np.clip(values, amsl_m.min(), amsl_m.max()))
        return cls(path, grid, place, terrain, ~map_coordinates(known, at, order=0), attribution)

    def check_covers(self, east_north_m: NDArray) -> None:
        """Refuses unless there are heights for the (N, 2) points that sample the imagery."""
        xy = self.place.to_pixels(self.grid, east_north_m)
        outside = ((xy < -1.5) | (xy > np.add(self.place.shape[::-1], 0.5))).any(axis=1).mean()
        x, y = np.rint(self.terrain.pixels.to_pixels(east_north_m)).astype(int).T
        void = map_coordinates(self.void, (y, x), order=0, mode="nearest").mean()
        if outside > _MAX_OUTSIDE_SHARE or void > _MAX_VOID_SHARE:
            share = max(outside, void)
            raise InputError(f"{self.path}: does not cover the map: {share:.0%} has no height")


def _read_amsl_m(
    dataset: DatasetReader, path: Path, place: Georeference, window: Window, size: NDArray
) -> NDArray:
    values = dataset.read(
        1,
        window=window,
        out_shape=tuple(size[::-1]),
        out_dtype="float64",
        masked=True,
        resampling=Resampling.average,
    ).filled(np.nan)
    return (values * dataset.scales[0] + dataset.offsets[0]) * _unit_m(dataset, path, place)


def _unit_m(dataset: DatasetReader, path: Path, place: Georeference) -> float:
    if unit := dataset.units[0]:
        if unit.lower() not in _UNIT_M:
            raise InputError(f"{path}: its heights are in {unit!r}; use metres or feet")
        return _UNIT_M[unit.lower()]
    horizontal, *_, last = place.crs.axis_info
    if last.direction == "up":
        return last.unit_conversion_factor
    if place.crs.is_projected and horizontal.unit_conversion_factor != 1:
        _log.warning(
            "%s: is laid out in feet but names no unit of height; taking metres "
            "(`gdal_edit -units ft` says otherwise)",
            path,
        )
    return 1.0


def _filled(amsl_m: NDArray, known: NDArray) -> NDArray[np.float32]:
    """Interpolates across voids; far inside a large one, takes the nearest height."""
    nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
    filled = amsl_m[tuple(nearest)].astype(np.float32)
    return filled if known.all() else fillnodata(filled, known.astype(np.uint8))
