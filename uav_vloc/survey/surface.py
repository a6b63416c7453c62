"""The height of the ground and of what stands on it, from the model's points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from uav_vloc.errors import InputError
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.pose import Pose

MAX_CELLS = 16_000_000
_NEAREST = 7  # their median outvotes a false point
_ROWS = 64  # at a time


class Relief:
    """The median height of the (P, 3) points that lie nearest to a place."""

    def __init__(self, points_m: NDArray) -> None:
        self._tree, self._up_m = KDTree(points_m[:, :2]), points_m[:, 2]

    def at(self, east_north_m: NDArray) -> tuple[NDArray, NDArray]:
        """Maps (..., 2) to heights, and to the median distance of the points that give them."""
        ranks = range(1, min(_NEAREST, self._tree.n) + 1)
        distances_m, nearest = self._tree.query(east_north_m, ranks)
        return np.median(self._up_m[nearest], axis=-1), np.median(distances_m, axis=-1)

    def seen_m(self, pose: Pose, pixels: NDArray) -> NDArray:
        """Where (N, 2) pixels meet it, as (N, 3). NaN for those that look over it."""
        rays = pose.camera.unproject(pixels)
        east_north_m = pose.position_m[:2]
        for _ in range(3):
            up_m, _ = self.at(np.nan_to_num(east_north_m))
            east_north_m = pose.to_ground_m(rays, up_m)
        return np.column_stack([east_north_m, up_m])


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
        cells, relief = PixelGrid(west * cell_m, north * cell_m, cell_m), Relief(points_m)
        up_m, known = np.empty((height, width), np.float32), np.empty((height, width), bool)
        for top in range(0, height, _ROWS):
            rows = slice(top, top + _ROWS)
            xy = np.dstack(np.meshgrid(np.arange(width), np.arange(height)[rows]))
            up_m[rows], distances_m = relief.at(cells.to_east_north_m(xy))
            known[rows] = distances_m <= reach_m
        # A step in the surface would tear the orthophoto.
        return cls(cells, gaussian_filter(up_m, 1.5), known)

    def points_m(self, rows: NDArray, columns: NDArray) -> NDArray:
        """(rows, columns, 3) cell centres. Past its edge the surface carries on level."""
        east_north_m = self.cells.to_east_north_m(np.dstack(np.meshgrid(columns, rows)))
        up_m = self.up_m.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return np.dstack([east_north_m, up_m])
