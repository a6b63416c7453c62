"""A built map, as the localiser reads it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.terrain import Terrain
from uav_vloc.matching.correlation import POOL
from uav_vloc.matching.detail import imaged
from uav_vloc.nets.layers import CELL_PX

LEVEL_STEP = 2**0.5


@dataclass(frozen=True)
class Level:
    """The map at one scale. H and W are multiples of CELL_PX; arrays may be memory-mapped."""

    pixels: PixelGrid
    bgra: NDArray  # (H, W, 4) uint8; alpha is 0 in holes and 255 elsewhere
    descriptors: NDArray  # (H / CELL_PX, W / CELL_PX, C) float16; zero in holes
    coarse: NDArray  # the descriptors `pooled`, float16: what a search of the whole map reads

    @cached_property
    def cells(self) -> PixelGrid:
        return self.pixels.coarser(CELL_PX)

    @cached_property
    def imaged_cells(self) -> int:
        return POOL**2 * max(1, int(np.count_nonzero(imaged(self.coarse))))


@dataclass(frozen=True)
class BuiltMap:
    grid: LocalGrid
    levels: tuple[Level, ...]  # finest first, each LEVEL_STEP coarser, from one top left corner
    terrain: Terrain | None
    weights_identity: str
    attributions: tuple[str, ...] = ()  # the credits of its rasters and terrain

    @property
    def extent_m(self) -> NDArray:
        """The south-west and north-east corners."""
        finest = self.levels[0]
        height_px, width_px = finest.bgra.shape[:2]
        return finest.pixels.to_east_north_m(np.subtract([(0, height_px), (width_px, 0)], 0.5))

    def off_by_m(self, east_m: float, north_m: float) -> float:
        """How far a point of the grid lies outside the map; 0 within it."""
        return math.dist((east_m, north_m), np.clip((east_m, north_m), *self.extent_m))
