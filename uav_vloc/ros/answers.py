"""The localiser's answers as messages. Numbers go in as float: rclpy corrupts other types."""

import math

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Header

from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.geometry.frames import enu_from_flu, roll_pitch_yaw_deg
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datum, Datums
from uav_vloc.localize.types import Fix, Position

UNKNOWN_VARIANCE = 1e9
_UNKNOWN = UNKNOWN_VARIANCE * np.eye(3)


def fix_message(
    fix: Fix | None, datums: Datums, header: Header, unknown_altitude_m: float | None = None
) -> NavSatFix:
    if fix is None:
        return no_fix_message(header)
    return place_message(
        fix, fix.height_amsl_m, fix.covariance_enu_m2, datums, header, unknown_altitude_m
    )


def no_fix_message(header: Header) -> NavSatFix:
    return _nav_sat_fix(header, NavSatStatus.STATUS_NO_FIX, math.nan, math.nan)


def place_message(
    place: Position,
    height_amsl_m: float | None,
    covariance_enu_m2: NDArray,
    datums: Datums,
    header: Header,
    unknown_altitude_m: float | None,
) -> NavSatFix:
    message = _nav_sat_fix(header, NavSatStatus.STATUS_FIX, place.lat_deg, place.lon_deg)
    altitude_m = None
    if height_amsl_m is not None:
        altitude_m = datums.convert_m(height_amsl_m, Datum.SEA_LEVEL, Datum.ELLIPSOID)
    if altitude_m is not None:
        message.altitude = float(altitude_m)
    elif unknown_altitude_m is not None:  # navsat_transform_node drops a fix whose altitude is NaN
        message.altitude = float(unknown_altitude_m)
    covariance = _position_covariance_m2(covariance_enu_m2, altitude_m)
    message.position_covariance = covariance.ravel().tolist()
    message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_KNOWN
    return message


def quaternion(rotation: NDArray) -> Quaternion:
    """By way of its angles, since SciPy takes five times as long over a matrix."""
    angles_deg = roll_pitch_yaw_deg(rotation)
    x, y, z, w = Rotation.from_euler("xyz", angles_deg, degrees=True).as_quat().tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def map_from_base(fix: Fix, grid: LocalGrid) -> NDArray:
    """(4, 4). The map's north leaves true north away from the origin."""
    yaw_deg = fix.yaw_deg - grid.convergence_deg(fix.east_m, fix.north_m)
    matrix = np.eye(4)
    matrix[:3, :3] = enu_from_flu(fix.roll_deg, fix.pitch_deg, yaw_deg)
    matrix[:3, 3] = fix.east_m, fix.north_m, fix.height_agl_m or 0
    return matrix


def odometry_message(fix: Fix, grid: LocalGrid, header: Header, child_frame: str) -> Odometry:
    pose = map_from_base(fix, grid)
    true_from_body = enu_from_flu(fix.roll_deg, fix.pitch_deg, fix.yaw_deg)
    grid_from_true = pose[:3, :3] @ true_from_body.T
    place_m2 = _position_covariance_m2(fix.covariance_enu_m2, fix.height_agl_m)
    blocks = (place_m2, fix.attitude_covariance_enu_rad2)

    message = Odometry(header=header, child_frame_id=child_frame)
    x, y, z = pose[:3, 3].tolist()
    message.pose.pose = Pose(position=Point(x=x, y=y, z=z), orientation=quaternion(pose[:3, :3]))
    message.pose.covariance = six_by_six(*(grid_from_true @ b @ grid_from_true.T for b in blocks))
    velocity_m_s, covariance_m2_s2 = _body_velocity(fix, true_from_body.T)
    forward, left, up = velocity_m_s.tolist()
    message.twist.twist.linear = Vector3(x=forward, y=left, z=up)
    message.twist.covariance = six_by_six(covariance_m2_s2, _UNKNOWN)
    return message


def is_confirmed(answer: Answer) -> bool:
    """Whether the pose that is shown is the one that an autopilot may have."""
    return answer.confirmed is not None and answer.confirmed is answer.estimate


def state_message(answer: Answer, reason: str, header: Header) -> DiagnosticArray:
    state, confirmed = answer.state, str(is_confirmed(answer)).lower()
    level = DiagnosticStatus.OK if state is State.FIX else DiagnosticStatus.WARN
    values = {"reason": reason, "confirmed": confirmed, "resets": str(answer.resets)}
    status = DiagnosticStatus(level=level, name="state", message=state.value, values=pairs(values))
    return DiagnosticArray(header=header, status=[status])


def pairs(values: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=value) for key, value in values.items()]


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


def _position_covariance_m2(covariance_enu_m2: NDArray, height_m: float | None) -> NDArray:
    covariance = covariance_enu_m2.astype(float)
    if height_m is None:
        covariance[2] = covariance[:, 2] = _UNKNOWN[2]
    return covariance


def _body_velocity(fix: Fix, body_from_true: NDArray) -> tuple[NDArray, NDArray]:
    """Forward, left and up, with a covariance that includes the attitude's."""
    if not isinstance(fix, Estimate) or fix.velocity_enu_m_s is None:
        return np.zeros(3), _UNKNOWN
    east, north, up = fix.velocity_enu_m_s.tolist()
    swing = np.array([[0, -up, north], [up, 0, -east], [-north, east, 0]])
    covariance = swing @ fix.attitude_covariance_enu_rad2 @ swing.T
    covariance += fix.velocity_covariance_enu_m2_s2
    return body_from_true @ fix.velocity_enu_m_s, body_from_true @ covariance @ body_from_true.T


def six_by_six(linear: NDArray, angular: NDArray) -> NDArray:
    """The 36 values of ROS, as an array: rclpy would check a list's one by one."""
    whole = np.zeros((6, 6))
    whole[:3, :3], whole[3:, 3:] = linear, angular
    return ((whole + whole.T) / 2).ravel()
