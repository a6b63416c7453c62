"""A pose as the fields of PX4's messages. They are plain Python numbers, as rclpy needs."""

import math
from typing import Any

import numpy as np
import pyproj

from uav_vloc.autopilot.link import amsl_sigma_m
from uav_vloc.fuse.types import Estimate
from uav_vloc.geometry.frames import ENU_FROM_NED
from uav_vloc.localize.answer import sigma_m

_SOURCE_VISION = 2
_FRAME_NED = 1
_UNKNOWN_M = 100.0  # one sigma of a height that PX4 needs to be a number, and is not to believe
_PX4_EARTH = pyproj.Geod(a=6_371_000, f=0)  # its local frame is azimuthal on this sphere


def global_position(
    pose: Estimate, widening: float, resets: int, source_id: int, fields: set[str]
) -> dict[str, Any]:
    """For the type that has these `fields`: VehicleGlobalPosition or AuxGlobalPosition."""
    if pose.height_amsl_m is not None:
        alt_m, epv_m = pose.height_amsl_m, amsl_sigma_m(pose)
    elif fields & {"alt_valid", "source"}:
        alt_m = epv_m = math.nan
    else:  # 1.15 takes no origin without an altitude. This one leaves its height as it is.
        alt_m, epv_m = 0.0, _UNKNOWN_M
    values = {
        "id": source_id,
        "source": _SOURCE_VISION,
        "lat": float(pose.lat_deg),
        "lon": float(pose.lon_deg),
        "lat_lon_valid": True,
        "alt": float(alt_m),
        "alt_valid": pose.height_amsl_m is not None,
        "alt_ellipsoid": math.nan,
        "terrain_alt": math.nan,
        "eph": widening * sigma_m(pose.covariance_enu_m2),
        "epv": epv_m,
        "lat_lon_reset_counter": resets % 256,
    }
    return {name: value for name, value in values.items() if name in fields}


def visual_odometry(
    pose: Estimate, widening: float, resets: int, origin_deg: tuple[float, float] | None
) -> dict[str, Any]:
    """VehicleOdometry, from PX4's own origin if it has one and else from the map's."""
    north_m, east_m = pose.north_m, pose.east_m
    if origin_deg:
        bearing_deg, _, far_m = _PX4_EARTH.inv(*origin_deg[::-1], pose.lon_deg, pose.lat_deg)
        bearing_rad = math.radians(bearing_deg)
        north_m, east_m = far_m * math.cos(bearing_rad), far_m * math.sin(bearing_rad)
    unknown = [math.nan] * 3
    velocity, velocity_variance = unknown, unknown
    if pose.velocity_enu_m_s is not None and pose.velocity_covariance_enu_m2_s2 is not None:
        velocity = (ENU_FROM_NED.T @ pose.velocity_enu_m_s).tolist()
        variances = np.diag(pose.velocity_covariance_enu_m2_s2) * widening**2
        velocity_variance = (ENU_FROM_NED.T**2 @ variances).tolist()
    east_m2, north_m2, _ = (np.diag(pose.covariance_enu_m2) * widening**2).tolist()
    return {
        "pose_frame": _FRAME_NED,
        # Height and attitude rest on PX4's own, so it must learn nothing from them.
        "position": [float(north_m), float(east_m), -float(pose.height_agl_m or 0.0)],
        "position_variance": [north_m2, east_m2, _UNKNOWN_M**2],
        "q": [math.nan] * 4,
        "orientation_variance": unknown,
        "velocity_frame": _FRAME_NED,
        "velocity": velocity,
        "velocity_variance": velocity_variance,
        "angular_velocity": unknown,
        "reset_counter": resets % 256,
    }
