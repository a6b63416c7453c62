"""Rasters of the same ground on several dates, for training and for benchmarks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.maps.dataset import opened
from uav_vloc.maps.plan import Source
from uav_vloc.maps.raster import read_bgra

_SUFFIXES = (".tif", ".tiff", ".vrt")


@dataclass(frozen=True)
class Place:
    """One pixel grid on two dates or more, in the order of their file names."""

    paths: tuple[Path, ...]
    dates_bgra: tuple[NDArray[np.uint8], ...]
    pixel_m: float
    bounds_deg: tuple[float, float, float, float]  # west, south, east, north

    def may_overlap(self, other: "Place") -> bool:
        low = np.maximum(self.bounds_deg[:2], other.bounds_deg[:2])
        return bool((low < np.minimum(self.bounds_deg[2:], other.bounds_deg[2:])).all())


def read_places(sources: Sequence[Path]) -> list[Place]:
    """Groups rasters, or folders of them, by their pixel grid. Those on one date are left out."""
    by_grid = defaultdict(list)
    for path in list_rasters(sources):
        with opened(path) as dataset:
            pixel = abs(dataset.transform.determinant) ** 0.5
            corners_px = tuple(round(edge / pixel) for edge in dataset.bounds)
            by_grid[str(dataset.crs), dataset.shape, corners_px].append(path)
    places = [_place(paths) for paths in by_grid.values() if len(paths) > 1]
    if not places:
        raise InputError(
            f"{sources[0]}: holds no two rasters with the same coordinate system, bounds and size; "
            "warp one date onto the other's grid first"
        )
    return places


def _place(paths: list[Path]) -> Place:
    source = Source.open(paths[0], None)
    outline_deg = source.place.outline_lon_lat_deg()
    bounds_deg = (*outline_deg.min(0), *outline_deg.max(0))
    return Place(tuple(paths), tuple(map(read_bgra, paths)), source.pixel_m, bounds_deg)


def list_rasters(sources: Sequence[Path]) -> list[Path]:
    found: list[Path] = []
    for source in sources:
        if source.is_dir():
            found += sorted(p for p in source.iterdir() if p.suffix.lower() in _SUFFIXES)
        else:
            found.append(source)
    return list(dict.fromkeys(found))
