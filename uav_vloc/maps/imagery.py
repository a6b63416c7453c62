"""Fills in a map's imagery: the finest level from the rasters, each other from the one before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.dataset import opened
from uav_vloc.maps.disk import DiskArray, Part, whole_pages, windows
from uav_vloc.maps.plan import Source
from uav_vloc.maps.raster import Block, Stretch, block_parts, stretch_of, stretch_sample
from uav_vloc.maps.resample import Layer, resample, shrunk, unweighted, weighted
from uav_vloc.maps.work import Work

_WINDOW_PX = 512
_FILTER_REACH_PX = 10


@dataclass(frozen=True)
class Tile:
    """A raster as it is decoded to scratch space: averaged in boxes to about the map's scale."""

    source: Source
    grid: LocalGrid
    box_xy: NDArray

    @classmethod
    def of(cls, source: Source, grid: LocalGrid, pixel_m: float) -> "Tile":
        ratios = pixel_m / source.place.pixel_sides_m()
        # A box aliases, so it leaves the last step to a proper filter.
        return cls(source, grid, np.maximum(1, ratios // 1.5).astype(int))

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width = -(-np.array(self.source.place.shape) // self.box_xy[::-1])
        return int(height), int(width), 4

    @property
    def scratch_bytes(self) -> int:
        return whole_pages(int(np.prod(self.shape)))

    def to_pixels(self, east_north_m: NDArray) -> NDArray:
        return (self.source.place.to_pixels(self.grid, east_north_m) + 0.5) / self.box_xy - 0.5


def warp_tiles(
    tiles: Sequence[Tile], scratch: IO[bytes], pixels: PixelGrid, out: DiskArray, work: Work
) -> None:
    """Where tiles overlap the finest shows, and of equals the first."""
    stretch = _common_stretch([tile.source for tile in tiles])
    scratch.truncate(sum(tile.scratch_bytes for tile in tiles))
    layers, offset = [], 0
    for tile in sorted(tiles, key=lambda tile: tile.source.pixel_m):
        decoded = DiskArray(scratch, offset, tile.shape, "u1")
        offset = decoded.end
        with opened(tile.source.path) as dataset:
            for part in work.pending(block_parts(dataset.shape, *tile.box_xy.tolist())):
                work.submit(_decode, Block.read(dataset, stretch, part), part, tile, decoded)
        outline_m = tile.source.place.outline_east_north_m(tile.grid)
        reach_m = _FILTER_REACH_PX * max(pixels.pixel_m, tile.source.pixel_m)
        (west, south), (east, north) = outline_m.min(0) - reach_m, outline_m.max(0) + reach_m
        layers.append(Layer(decoded, tile.to_pixels, np.array([[west, north], [east, south]])))
    work.wait()
    _fill(layers, pixels, out, work)


def shrink(finer: DiskArray, step_px: float, out: DiskArray, work: Work) -> None:
    def job(rows: slice, columns: slice) -> None:
        _keep(out, rows, columns, shrunk(finer, step_px, rows, columns))

    work.wait()
    for part in work.pending(windows(out.shape, _WINDOW_PX // 4, _WINDOW_PX * 2)):
        work.submit(job, *part)


def _common_stretch(sources: Sequence[Source]) -> Stretch:
    total_px = sum(math.prod(source.place.shape) for source in sources)
    samples = []
    for source in sources:
        with opened(source.path) as dataset:
            samples.append(stretch_sample(dataset, total_px))
    return stretch_of(samples)


def _decode(block: Block, part: Part, tile: Tile, decoded: DiskArray) -> None:
    box_x, box_y = tile.box_xy.tolist()
    means = _box_means(block.bgra(), box_x, box_y)
    decoded.write(part[0].start // box_y, part[1].start // box_x, means)


def _fill(layers: Sequence[Layer], pixels: PixelGrid, out: DiskArray, work: Work) -> None:
    low, high = pixels.to_pixels([layer.corners_m for layer in layers]).transpose(1, 0, 2)

    def job(rows: slice, columns: slice) -> None:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        touches = ((low < (columns.stop, rows.stop)) & (high > (columns.start, rows.start))).all(1)
        if near := list(compress(layers, touches)):
            _keep(
                out, rows, columns, resample(near, pixels.shifted(columns.start, rows.start), shape)
            )

    for part in work.pending(windows(out.shape, _WINDOW_PX // 2, _WINDOW_PX * 2)):
        work.submit(job, *part)


def _keep(out: DiskArray, rows: slice, columns: slice, bgra: NDArray) -> None:
    if bgra.any():  # a hole that is never written takes no disk
        out.write(rows.start, columns.start, bgra)


def _box_means(bgra: NDArray, box_x: int, box_y: int) -> NDArray:
    if box_x == box_y == 1:
        return bgra
    height, width = bgra.shape[:2]
    padded = cv2.copyMakeBorder(bgra, 0, -height % box_y, 0, -width % box_x, cv2.BORDER_CONSTANT)
    size = (padded.shape[1] // box_x, padded.shape[0] // box_y)
    means = cv2.resize(weighted(padded), size, interpolation=cv2.INTER_AREA)
    return unweighted(means, means[..., 3] > 0, means[..., 3] * 255)
