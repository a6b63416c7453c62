"""Telemetry and calibration out of messages. An unusable one raises InputError."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import attitude_from_ros_deg, ned_from_frd
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.calibration import camera_from_ros
from uav_vloc.recordings.lens import binned_camera
from uav_vloc.recordings.readings import is_place, is_unit


def kind_of(message: Any) -> str:
    """Imu, for rclpy's Imu and for rosbags' sensor_msgs__msg__Imu."""
    return type(message).__name__.rpartition("__")[2]


def stamp_s(message: Any) -> float | None:
    header = getattr(message, "header", None)  # Float64 has none
    return header.stamp.sec + header.stamp.nanosec / 1e9 if header else None


def quaternion_xyzw(q: Any) -> tuple[float, float, float, float]:
    xyzw = (q.x, q.y, q.z, q.w)
    if not is_unit(math.hypot(*xyzw)):
        raise InputError("its orientation is not a unit quaternion")
    return xyzw


def attitude_deg(message: Any) -> tuple[float, float, float]:
    """Roll, pitch and yaw, as Telemetry has them, of an Imu, a PoseStamped or an Odometry."""
    return attitude_from_ros_deg(_enu_from_body(message))


def height_m(message: Any) -> float:
    """Of a Range, a Float64, a NavSatFix, a PoseStamped or an Odometry."""
    kind = kind_of(message)
    if kind == "Range":
        low_m, high_m = message.min_range, message.max_range or math.inf  # 0: no limit was set
        if message.range <= 0 or message.range < low_m or message.range > high_m:
            raise InputError(f"the range is outside its limits, {low_m:g} to {high_m:g} m")
        value_m = message.range
    elif kind == "Float64":
        value_m = message.data
    elif kind == "NavSatFix":
        value_m = _fixed(message).altitude
    else:
        value_m = _pose(message).position.z
    if not math.isfinite(value_m):
        raise InputError("the height is not a finite number")
    return value_m


def usual_datum(message: Any) -> Datum:
    usual = {"Range": Datum.GROUND, "NavSatFix": Datum.ELLIPSOID}
    return usual.get(kind_of(message), Datum.TAKEOFF)


def velocity_enu_m_s(message: Any) -> tuple[NDArray, float | None]:
    """With its horizontal standard deviation, if the message states one."""
    kind = kind_of(message)
    linear = message.twist.linear if kind == "TwistStamped" else message.twist.twist.linear
    velocity_m_s = np.array([linear.x, linear.y, linear.z])
    if not np.abs(velocity_m_s).max() < 1000:
        raise InputError("the velocity is not a finite number under 1000 m/s")
    if kind == "TwistStamped":
        return velocity_m_s, None
    if kind == "Odometry":  # its twist is in the body's frame
        velocity_m_s = _enu_from_body(message) @ velocity_m_s
    variance_m2_s2 = max(message.twist.covariance[0], message.twist.covariance[7])
    return velocity_m_s, math.sqrt(variance_m2_s2) if variance_m2_s2 > 0 else None


def lat_lon_deg(message: Any) -> tuple[float, float]:
    """Of a NavSatFix."""
    if not is_place(_fixed(message).latitude, message.longitude):
        raise InputError("it holds no latitude and longitude")
    return message.latitude, message.longitude


def made_vertical(telemetry: Telemetry) -> Telemetry:
    """Turns a range along the body's down axis into a height over level ground."""
    if telemetry.height_m is None:
        return telemetry
    down = ned_from_frd(telemetry.roll_deg or 0, telemetry.pitch_deg or 0, 0)[2, 2]
    return replace(telemetry, height_m=float(telemetry.height_m * down))


def camera(message: Any) -> Camera:
    """The camera of the images as they are published: cropped to the ROI, then binned."""
    full = camera_from_ros(
        message.width, message.height, list(message.k), message.distortion_model, list(message.d)
    )
    if full is None:
        raise InputError("the camera is not calibrated (k[0] is 0)")
    roi = message.roi
    corner = np.array([roi.x_offset, roi.y_offset])
    size = np.array([roi.width or full.width_px, roi.height or full.height_px])
    if (corner + size > (full.width_px, full.height_px)).any():
        raise InputError("its region of interest reaches outside the calibrated image")
    bins = np.maximum([message.binning_x, message.binning_y], 1)
    return binned_camera(full, (size // bins).tolist(), bins.tolist(), corner.tolist())


def _fixed(message: Any) -> Any:
    if message.status.status == -1:  # -2, "unknown", is what newer releases leave unset
        raise InputError("its status is no fix")
    return message


def _enu_from_body(message: Any) -> NDArray:
    is_imu = kind_of(message) == "Imu"
    if is_imu and message.orientation_covariance[0] == -1:
        raise InputError("it has no orientation (orientation_covariance[0] is -1)")
    q = message.orientation if is_imu else _pose(message).orientation
    return Rotation.from_quat(quaternion_xyzw(q)).as_matrix()


def _pose(message: Any) -> Any:
    return message.pose if kind_of(message) == "PoseStamped" else message.pose.pose
