"""A flight that follows a vehicle, which is drawn into its frames."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry import frames
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.sim.render import CAMERA, Ground

_SPEED_M_S = 8.0
_YAW_ERROR_DEG, _HEIGHT_ERROR, _TILT_SIGMA_DEG = 3.0, 0.04, 0.5
# Seen from above: rear and front in metres, half the width, and the shade. Body, glass, roof.
_PANELS = ((-2.4, 2.4, 1.0, 1.0), (-1.6, 1.2, 0.85, 0.2), (-1.1, 0.5, 0.8, 1.1))


class Chased(NamedTuple):
    frame: Frame
    vehicle_lat_lon_deg: tuple[float, float]  # the drone's
    target_lat_lon_deg: tuple[float, float]
    box_px: NDArray  # x, y, w, h; NaN while the target is hidden


def chase(
    ground: Ground,
    height_m: float,
    times_s: NDArray,
    hidden_s: tuple[float, float],
    seed: int = 0,
    colour_bgr: tuple[int, int, int] = (50, 50, 200),
) -> Iterator[Chased]:
    """The target circles the ground's middle. Telemetry errs steadily in heading and height."""
    rng = np.random.default_rng(seed)
    middle_m = ground.pixels.to_east_north_m(np.array(ground.bgr.shape[1::-1]) / 2)
    radius_m, start_rad = min(ground.bgr.shape[:2]) * ground.pixels.pixel_m / 5, rng.uniform(0, 7)
    for time_s in times_s.tolist():
        angle = start_rad + time_s * _SPEED_M_S / radius_m
        outward = np.array([np.cos(angle), np.sin(angle)])
        target_m = middle_m + radius_m * outward
        above_m = target_m + 0.2 * height_m * np.sin(start_rad + time_s / np.array([4, 3]))
        roll_deg, pitch_deg = 4 * np.sin(time_s * np.array([1.1, 0.7]))
        on_grid_deg = (roll_deg, pitch_deg, 10 * np.sin(time_s / 2) - np.degrees(angle))
        rotation = frames.enu_from_optical(on_grid_deg, frames.frd_from_optical(0))
        pose = Pose(CAMERA, np.append(above_m, height_m), rotation)
        bgr, box_px = ground.photograph(pose, rng), np.full(4, np.nan)
        if not hidden_s[0] <= time_s < hidden_s[1]:
            box_px = _draw_vehicle(bgr, pose, target_m, outward, np.array(colour_bgr))
        telemetry = Telemetry(
            roll_deg=rng.normal(roll_deg, _TILT_SIGMA_DEG),
            pitch_deg=rng.normal(pitch_deg, _TILT_SIGMA_DEG),
            yaw_deg=(on_grid_deg[2] + ground.grid.convergence_deg(*above_m) + _YAW_ERROR_DEG) % 360,
            tilt_deg=0.0,
            height_m=height_m * (1 + _HEIGHT_ERROR),
        )
        places = (ground.grid.to_lat_lon_deg(*place_m) for place_m in (above_m, target_m))
        yield Chased(Frame(bgr, time_s, CAMERA, telemetry), next(places), next(places), box_px)


def _draw_vehicle(
    bgr: NDArray, pose: Pose, place_m: NDArray, right: NDArray, colour_bgr: NDArray
) -> NDArray:
    axes, outlines_px = np.array([[-right[1], right[0], 0], [*right, 0]]), []
    for rear_m, front_m, half_m, shade in _PANELS:
        corners_m = [[rear_m, -half_m], [rear_m, half_m], [front_m, half_m], [front_m, -half_m]]
        outlines_px.append(CAMERA.project(pose.to_rays(np.append(place_m, 0) + corners_m @ axes)))
        sixteenths = np.round(16 * outlines_px[-1]).astype(np.int32)
        cv2.fillConvexPoly(bgr, sixteenths, (shade * colour_bgr).tolist(), cv2.LINE_AA, 4)
    return np.r_[outlines_px[0].min(0), np.ptp(outlines_px[0], axis=0) + 1]
