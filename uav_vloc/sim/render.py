"""What a camera sees of level ground that is covered by a picture."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import Affine

from uav_vloc.files import replacing
from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.types import Frame, Telemetry

CAMERA = Camera.pinhole(960, 720, across_deg=60)
# One sigma of a small drone's telemetry.
_YAW_ERROR_DEG, _TILT_ERROR_DEG, _HEIGHT_ERROR = 3.0, 0.5, 0.04


@dataclass(frozen=True)
class Ground:
    grid: LocalGrid
    pixels: PixelGrid
    bgr: NDArray

    def write(self, path: Path) -> None:
        """Saves it as a GeoTIFF, in which black is a hole."""
        pixel_m = self.pixels.pixel_m
        transform = Affine(pixel_m, 0, self.pixels.west_m, 0, -pixel_m, self.pixels.north_m)
        height, width = self.bgr.shape[:2]
        layout = {"width": width, "height": height, "count": 3, "dtype": "uint8", "nodata": 0}
        with (
            replacing(path) as draft,
            rasterio.open(
                draft, "w", "GTiff", crs=self.grid.proj, transform=transform, **layout
            ) as file,
        ):
            file.write(self.bgr.transpose(2, 0, 1)[::-1])

    def photograph(self, pose: Pose, rng: np.random.Generator) -> NDArray:
        """The image from a pose, with a camera's noise. Beyond the picture the ground is black."""
        corners_px = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * 100
        on_ground_m = pose.to_ground_m(pose.camera.unproject(corners_px.astype(float)), 0.0)
        ground_px = self.pixels.to_pixels(on_ground_m)
        origin_px = ground_px[0]  # taken out, since the fit is in single precision
        homography = np.array([[1, 0, origin_px[0]], [0, 1, origin_px[1]], [0, 0, 1]]) @ (
            cv2.getPerspectiveTransform(corners_px, (ground_px - origin_px).astype(np.float32))
        )
        size = (pose.camera.width_px, pose.camera.height_px)
        image = cv2.warpPerspective(
            self.bgr, homography, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        return cv2.add(image, np.roll(_noise(size), rng.integers(size[1]), 0), dtype=cv2.CV_8U)

    def frame(
        self,
        position_m: NDArray,
        attitude_deg: tuple[float, float, float],
        time_s: float | None,
        rng: np.random.Generator,
    ) -> Frame:
        """A frame from east, north and height on the grid, whose telemetry has random errors."""
        roll_deg, pitch_deg, yaw_deg = attitude_deg
        on_grid_deg = (roll_deg, pitch_deg, yaw_deg - self.grid.convergence_deg(*position_m[:2]))
        pose = Pose(
            CAMERA, position_m, frames.enu_from_optical(on_grid_deg, frames.frd_from_optical(0))
        )
        telemetry = Telemetry(
            roll_deg=rng.normal(roll_deg, _TILT_ERROR_DEG),
            pitch_deg=rng.normal(pitch_deg, _TILT_ERROR_DEG),
            yaw_deg=rng.normal(yaw_deg, _YAW_ERROR_DEG) % 360,
            tilt_deg=0.0,
            height_m=float(position_m[2] * rng.normal(1, _HEIGHT_ERROR)),
        )
        return Frame(self.photograph(pose, rng), time_s, CAMERA, telemetry)


@lru_cache(maxsize=1)
def _noise(size: tuple[int, int]) -> NDArray:
    return np.random.default_rng(0).normal(0, 2, (size[1], size[0], 3)).round().astype(np.int16)
