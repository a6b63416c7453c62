"""What is known of a frame before it is matched: attitude, height, and how far each may be off."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry import frames
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum, Datums
from uav_vloc.geometry.pose import Pose, polygon_area
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.maps.terrain import Terrain
from uav_vloc.settings import Settings

_SIGMAS = 4.0  # how far from the telemetry the search goes
_ASSUMED_DIAGONAL_DEG = 78.0  # of a typical drone camera
_ASSUMED_LEVEL_SIGMA_DEG = 4.0
_FOCAL_RANGE = 2.0  # an uncalibrated lens may be this many times longer or shorter
_UNMAPPED_RELIEF = 0.4  # of the height, where it is measured from take-off with no terrain
_UNDULATION_RANGE_M = (-107.0, 86.0)


@dataclass(frozen=True)
class Prior:
    camera: Camera  # assumed, if not calibrated
    calibrated: bool
    level_known: bool  # roll and pitch were measured
    measured_agl_m: float | None  # only where the telemetry gives just that
    mounting: NDArray  # frd_from_optical
    attitude_deg: tuple[float, float, float]  # roll, pitch, yaw
    yaw_reach_deg: float  # 180 if unknown
    tilt_sigma_deg: float
    height_agl_m: float | None  # the likeliest, as this camera's focal length sees it
    height_range_m: tuple[float, float]
    height_sigma: float  # as a share of the height

    @cached_property
    def grid_from_optical(self) -> NDArray:
        return frames.enu_from_optical(self.attitude_deg, self.mounting)

    @cached_property
    def view_per_height(self) -> float:
        """The root of the area in view, for each metre of height."""
        return math.sqrt(polygon_area(self.pose(1.0).footprint_m(0.0)))

    def tilt_error_rad(self, pose: Pose) -> NDArray:
        """How far a pose is turned from the telemetry's tilt, about east and north."""
        east, north, _ = pose.grid_from_optical @ self.grid_from_optical[2]
        return np.array([-north, east])

    def yaw_offset_deg(self, pose: Pose) -> float:
        """How far a pose is turned clockwise from the telemetry's heading."""
        return -math.degrees(pose.turn_from_rad(self.pose(0.0)))

    def pose(self, height_agl_m: float, yaw_offset_deg: float = 0.0) -> Pose:
        """The camera above the grid's origin."""
        rotation = frames.yawed_enu(yaw_offset_deg) @ self.grid_from_optical
        return Pose(self.camera, np.array([0.0, 0.0, height_agl_m]), rotation)

    def narrowed(self, yaw_offset_deg: float, height_agl_m: float, spread: float) -> "Prior":
        """This prior about a heading and height that an earlier frame found."""
        roll_deg, pitch_deg, yaw_deg = self.attitude_deg
        return replace(
            self,
            attitude_deg=(roll_deg, pitch_deg, yaw_deg + yaw_offset_deg),
            yaw_reach_deg=math.degrees(spread),
            height_agl_m=height_agl_m,
            height_range_m=(height_agl_m / (1 + spread), height_agl_m * (1 + spread)),
        )


def make_prior(frame: Frame, settings: Settings, terrain: Terrain | None) -> Prior:
    assert frame.bgr is not None
    told = frame.telemetry
    level_known = told.roll_deg is not None and told.pitch_deg is not None
    low_m, height_m, high_m = _heights_agl_m(told, datums(settings), terrain)
    slack = 1 + _SIGMAS * settings.height_sigma_percent / 100
    if not frame.camera:
        slack *= _FOCAL_RANGE
    return Prior(
        camera=frame.camera or _assumed_camera(*frame.bgr.shape[1::-1]),
        calibrated=frame.camera is not None,
        level_known=level_known,
        measured_agl_m=height_m if low_m == high_m else None,
        mounting=frames.frd_from_optical(
            settings.tilt_deg
            if told.tilt_deg is None
            else told.tilt_deg + settings.tilt_offset_deg,
            settings.mount_yaw_deg if told.mount_yaw_deg is None else told.mount_yaw_deg,
            settings.mount_roll_deg if told.mount_roll_deg is None else told.mount_roll_deg,
        ),
        attitude_deg=(told.roll_deg or 0.0, told.pitch_deg or 0.0, told.yaw_deg or 0.0),
        yaw_reach_deg=180.0
        if told.yaw_deg is None
        else min(180.0, _SIGMAS * settings.yaw_sigma_deg),
        tilt_sigma_deg=settings.tilt_sigma_deg if level_known else _ASSUMED_LEVEL_SIGMA_DEG,
        height_agl_m=height_m,
        height_sigma=settings.height_sigma_percent / 100,
        height_range_m=(low_m / slack, high_m * slack),
    )


def datums(settings: Settings) -> Datums:
    return Datums(settings.takeoff_amsl_m, settings.geoid_undulation_m)


def _assumed_camera(width_px: int, height_px: int) -> Camera:
    half_across = (
        math.tan(math.radians(_ASSUMED_DIAGONAL_DEG) / 2)
        * width_px
        / math.hypot(width_px, height_px)
    )
    return Camera.pinhole(width_px, height_px, 2 * math.degrees(math.atan(half_across)))


def _heights_agl_m(
    told: Telemetry, site: Datums, terrain: Terrain | None
) -> tuple[float, float | None, float]:
    """The lowest, likeliest and highest height above ground, wherever on the map the drone is."""
    height_m, datum = told.height_m, told.height_datum
    if height_m is None:
        return 0.0, None, math.inf
    if datum is Datum.GROUND:
        return height_m, height_m, height_m
    if terrain is None:
        above_takeoff_m = site.convert_m(height_m, datum, Datum.TAKEOFF)
        if above_takeoff_m is None:
            return 0.0, None, math.inf
        return (
            above_takeoff_m * (1 - _UNMAPPED_RELIEF),
            above_takeoff_m,
            above_takeoff_m * (1 + _UNMAPPED_RELIEF),
        )
    valley_m, summit_m = terrain.range_amsl_m
    zero_m = site.zero_amsl_m(datum)
    if zero_m is not None:
        zeros_m = (zero_m, zero_m)
    elif datum is Datum.TAKEOFF:  # from somewhere on the map, presumably
        zeros_m = (valley_m, summit_m)
    else:
        zeros_m = (-_UNDULATION_RANGE_M[1], -_UNDULATION_RANGE_M[0])
    low_m, high_m = height_m + zeros_m[0] - summit_m, height_m + zeros_m[1] - valley_m
    return low_m, (max(low_m, 0.0) + high_m) / 2, high_m
