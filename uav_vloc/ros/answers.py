"""The localiser's answers as messages. Numbers go in as float: rclpy corrupts other types."""

import math

import numpy as np
from geometry_msgs.msg import Point, Quaternion
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Header

from uav_vloc.geometry.frames import enu_from_flu, yawed_enu
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datum, Datums
from uav_vloc.localize.types import Fix, Refusal

UNKNOWN_VARIANCE = 1e9


def fix_message(answer: Fix | Refusal, datums: Datums, header: Header) -> NavSatFix:
    if isinstance(answer, Refusal):
        return _nav_sat_fix(header, NavSatStatus.STATUS_NO_FIX, math.nan, math.nan)
    message = _nav_sat_fix(header, NavSatStatus.STATUS_FIX, answer.lat_deg, answer.lon_deg)
    altitude_m = None
    if answer.height_amsl_m is not None:
        altitude_m = datums.convert_m(answer.height_amsl_m, Datum.SEA_LEVEL, Datum.ELLIPSOID)
    if altitude_m is not None:
        message.altitude = float(altitude_m)
    message.position_covariance = _position_covariance_m2(answer, altitude_m).ravel().tolist()
    message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_KNOWN
    return message


def odometry_message(fix: Fix, grid: LocalGrid, header: Header, child_frame: str) -> Odometry:
    """The pose on the map's grid, whose north leaves true north away from the origin."""
    grid_from_true = yawed_enu(-grid.convergence_deg(fix.east_m, fix.north_m))
    orientation = grid_from_true @ enu_from_flu(fix.roll_deg, fix.pitch_deg, fix.yaw_deg)
    x, y, z, w = Rotation.from_matrix(orientation).as_quat().tolist()
    blocks = (_position_covariance_m2(fix, fix.height_agl_m), fix.attitude_covariance_enu_rad2)
    covariance = block_diag(*(grid_from_true @ block @ grid_from_true.T for block in blocks))

    message = Odometry(header=header, child_frame_id=child_frame)
    message.pose.pose.position = Point(
        x=float(fix.east_m), y=float(fix.north_m), z=float(fix.height_agl_m or 0)
    )
    message.pose.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
    message.pose.covariance = covariance.ravel().tolist()
    message.twist.covariance = (UNKNOWN_VARIANCE * np.eye(6)).ravel().tolist()
    return message


def origin_message(grid: LocalGrid, header: Header) -> NavSatFix:
    return _nav_sat_fix(header, NavSatStatus.STATUS_FIX, grid.origin_lat_deg, grid.origin_lon_deg)


def _nav_sat_fix(header: Header, status: int, lat_deg: float, lon_deg: float) -> NavSatFix:
    return NavSatFix(
        header=header,
        status=NavSatStatus(status=status),
        latitude=float(lat_deg),
        longitude=float(lon_deg),
        altitude=math.nan,
    )


def _position_covariance_m2(fix: Fix, height_m: float | None) -> NDArray:
    if height_m is None:
        return block_diag(fix.covariance_enu_m2[:2, :2], UNKNOWN_VARIANCE)
    return fix.covariance_enu_m2.astype(float)
