"""The height of the ground and of what stands on it, from the model's points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import PixelGrid

MAX_CELLS = 16_000_000
_NEAREST = 7  # their median outvotes a false point
_ROWS = 64  # at a time


@dataclass(frozen=True)
class Surface:
    cells: PixelGrid
    up_m: NDArray  # (H, W), with a value everywhere
    known: NDArray  # (H, W): near enough to points to be believed

    @classmethod
    def through(cls, points_m: NDArray, cell_m: float, reach_m: float) -> "Surface":
        """The surface through (P, 3) points, believed up to `reach_m` from them."""
        gaps_m, _ = KDTree(points_m).query(points_m, [min(_NEAREST, len(points_m))])
        points_m = points_m[gaps_m[:, 0] <= max(reach_m / 4, np.median(gaps_m))]  # not the strays
        west, south = np.floor((points_m[:, :2].min(axis=0) - reach_m) / cell_m).astype(int)
        east, north = np.ceil((points_m[:, :2].max(axis=0) + reach_m) / cell_m).astype(int)
        height, width = north - south, east - west
        if height * width > MAX_CELLS:
            raise InputError(
                f"the photos span {width * cell_m:,.0f} x {height * cell_m:,.0f} m, too much for "
                "one map from their height; survey each site from a folder of its own"
            )
        cells = PixelGrid(west * cell_m, north * cell_m, cell_m)
        tree = KDTree(points_m[:, :2])
        ranks = list(range(1, min(_NEAREST, len(points_m)) + 1))
        up_m, known = np.empty((height, width), np.float32), np.empty((height, width), bool)
        for top in range(0, height, _ROWS):
            rows = slice(top, top + _ROWS)
            xy = np.dstack(np.meshgrid(np.arange(width), np.arange(height)[rows]))
            distances_m, nearest = tree.query(cells.to_east_north_m(xy), ranks)
            up_m[rows] = np.median(points_m[nearest, 2], axis=-1)
            known[rows] = np.median(distances_m, axis=-1) <= reach_m
        # A step in the surface would tear the orthophoto.
        return cls(cells, gaussian_filter(up_m, 1.5), known)

    def points_m(self, rows: NDArray, columns: NDArray) -> NDArray:
        """(rows, columns, 3) cell centres. Past its edge the surface carries on level."""
        east_north_m = self.cells.to_east_north_m(np.dstack(np.meshgrid(columns, rows)))
        up_m = self.up_m.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return np.dstack([east_north_m, up_m])
