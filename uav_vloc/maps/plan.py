"""The grid, the pixel size and the levels that a set of rasters gets, from their headers alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.maps.built import LEVEL_STEP
from uav_vloc.maps.dataset import attribution_of, opened
from uav_vloc.maps.georeference import Georeference
from uav_vloc.maps.mapfile import Plane
from uav_vloc.nets.layers import CELL_PX

FINEST_DEFAULT_M = 0.2
MAX_MAP_PX = 1_200_000_000  # 432 km² at 0.6 m
MAX_SIDE_M = 200_000  # the grid's scale error reaches 0.012% there
MAX_SOURCE_PX = 20_000_000_000
MIN_SIDE_PX = 32
_COARSEST_SIDE_PX = 128


@dataclass(frozen=True)
class Source:
    path: Path
    place: Georeference
    attribution: str

    @classmethod
    def open(cls, path: Path, crs: str | None) -> "Source":
        with opened(path) as dataset:
            return cls(path, Georeference.of(dataset, path, crs), attribution_of(dataset))

    @property
    def pixel_m(self) -> float:
        """To two figures, so that a projection's small scale error does not tell forms apart."""
        return float(f"{math.sqrt(self.place.pixel_sides_m().prod()):.2g}")


def plan_levels(
    sources: Sequence[Source], resolution_m: float | None
) -> tuple[LocalGrid, list[Plane]]:
    name = name_of(sources)
    if resolution_m is not None and not 0.01 <= resolution_m <= 100:
        raise InputError(f"--resolution {resolution_m}: give metres a pixel, from 0.01 to 100")
    pixel_m = resolution_m or max(FINEST_DEFAULT_M, min(source.pixel_m for source in sources))
    grid = _centred_grid(sources)
    outline_m = np.concatenate([source.place.outline_east_north_m(grid) for source in sources])
    if not (np.abs(outline_m) <= MAX_SIDE_M / 2).all():
        raise InputError(
            f"{name}: spans more than the limit of {MAX_SIDE_M / 1000:.0f} km; "
            "crop it, check its coordinate system, or build a map for each area"
        )
    # Whole pixels from the origin: forms of one map then share their pixels.
    west, south = np.floor(outline_m.min(axis=0) / pixel_m + 0.01).tolist()
    east, north = np.ceil(outline_m.max(axis=0) / pixel_m - 0.01).tolist()
    height, width = north - south, east - west
    size = f"spans {width * pixel_m:,.0f} x {height * pixel_m:,.0f} m at {pixel_m:g} m a pixel"
    if height * width > MAX_MAP_PX:
        raise InputError(
            f"{name}: {size}, over the limit of {MAX_MAP_PX:,} pixels; "
            "crop it, build a map for each area, or give a coarser --resolution"
        )
    if min(height, width) < MIN_SIDE_PX:
        raise InputError(f"{name}: {size}; a map needs at least {MIN_SIDE_PX} pixels a side")
    if sum(math.prod(source.place.shape) for source in sources) > MAX_SOURCE_PX:
        raise InputError(f"{name}: is over the limit of {MAX_SOURCE_PX:,} pixels to read")

    finest = PixelGrid(west * pixel_m, north * pixel_m, pixel_m)
    levels: list[Plane] = []
    while not levels or max(levels[-1].shape) > _COARSEST_SIDE_PX:
        factor = LEVEL_STEP ** len(levels)
        shape = (_whole_cells(height / factor), _whole_cells(width / factor))
        levels.append(Plane(pixels=finest.coarser(factor), shape=shape))
    return grid, levels


def name_of(sources: Sequence[Source]) -> str:
    """For messages."""
    return str(sources[0].path) + (f" and {len(sources) - 1} more" if sources[1:] else "")


def _centred_grid(sources: Sequence[Source]) -> LocalGrid:
    lon_deg, lat_deg = np.concatenate([s.place.outline_lon_lat_deg() for s in sources]).T
    lon_deg = lon_deg[0] + (lon_deg - lon_deg[0] + 180) % 360 - 180  # across the antimeridian
    lat, lon = (float(values.min() + values.max()) / 2 for values in (lat_deg, lon_deg))
    return LocalGrid(round(min(90, max(-90, lat)), 4), round((lon + 180) % 360 - 180, 4))


def _whole_cells(side_px: float) -> int:
    return max(MIN_SIDE_PX, math.ceil(side_px / CELL_PX - 1e-6) * CELL_PX)
