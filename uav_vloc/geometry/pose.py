"""A camera over the ground: what it sees, and where."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.camera import Camera

# Farther out a pixel covers too much ground, and walls hide too much of it.
_FARTHEST_TAN = float(np.tan(np.radians(66)))


@dataclass(frozen=True)
class Pose:
    """A camera on a map's LocalGrid, whose axes are east, grid north and up."""

    camera: Camera
    position_m: NDArray  # (3,); up is from sea level where there is terrain, else from the ground
    grid_from_optical: NDArray  # (3, 3)

    def moved(self, step: NDArray) -> "Pose":
        """Shifted by step[:3] metres, and turned by step[3:] radians about the grid's axes."""
        rotation = cv2.Rodrigues(step[3:])[0] @ self.grid_from_optical
        return Pose(self.camera, self.position_m + step[:3], rotation)

    def turn_from_rad(self, other: "Pose") -> float:
        """How far this pose is turned anticlockwise from another of nearly the same tilt."""
        turn = self.grid_from_optical @ other.grid_from_optical.T
        return float(np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]))

    def to_rays(self, points_m: NDArray) -> NDArray:
        """Maps grid points (..., 3) to optical-frame vectors, in the precision given."""
        dtype = points_m.dtype
        return (points_m - self.position_m.astype(dtype)) @ self.grid_from_optical.astype(dtype)

    def to_ground_m(self, rays: NDArray, ground_up_m: NDArray | float) -> NDArray:
        """Maps optical-frame vectors (..., 3) to east and north on level ground; NaN in the sky."""
        heading = rays @ self.grid_from_optical.T
        descent = np.where(heading[..., 2] < 0, -heading[..., 2], np.nan)
        reach = (self.position_m[2] - ground_up_m) / descent
        return self.position_m[:2] + heading[..., :2] * reach[..., None]

    def centre_m(self, ground_up_m: float) -> NDArray:
        """Where the optical axis meets level ground."""
        return self.to_ground_m(np.array([0.0, 0, 1]), ground_up_m)

    def footprint_m(self, ground_up_m: float) -> NDArray:
        """The outline (N, 2) of the level ground in view, less what is too near the horizon."""
        heading = _outline_rays(self.camera) @ self.grid_from_optical.T
        descent = np.maximum(-heading[:, 2], np.hypot(*heading[:, :2].T) / _FARTHEST_TAN)
        reach = (self.position_m[2] - ground_up_m) / descent
        return self.position_m[:2] + heading[:, :2] * reach[:, None]


def polygon_area(corners: NDArray) -> float:
    x, y = (corners - corners[0]).T
    return abs(float(x[1:] @ y[:-1] - y[1:] @ x[:-1])) / 2


@lru_cache(maxsize=16)
def _outline_rays(camera: Camera) -> NDArray:
    """Rays round the image's rim, drawn inward where the lens model ends before the rim."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    along = np.linspace(0, 1, 4, endpoint=False)[:, None, None]
    rim = (corners + along * (np.roll(corners, -1, 0) - corners)).transpose(1, 0, 2).reshape(-1, 2)
    centre_px = np.array([camera.cx_px, camera.cy_px])
    rim_px = (rim + 1) / 2 * (camera.width_px, camera.height_px) - 0.5
    rays = camera.unproject(centre_px + np.linspace(1, 0, 41)[:, None, None] * (rim_px - centre_px))
    return rays[np.isfinite(rays[..., 0]).argmax(0), np.arange(len(rim))]
