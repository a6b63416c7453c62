"""Attitude, height and calibration out of messages. An unusable one raises InputError."""

import math
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Imu, NavSatFix, NavSatStatus, Range
from std_msgs.msg import Float64

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import attitude_from_ros_deg, ned_from_frd
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.calibration import camera_from_ros

ATTITUDE_TYPES = {"imu": Imu, "pose": PoseStamped, "odometry": Odometry}
HEIGHT_TYPES = {  # with the datum that each usually has
    "range": (Range, Datum.GROUND),
    "slant_range": (Range, Datum.GROUND),
    "float64": (Float64, Datum.TAKEOFF),
    "navsatfix": (NavSatFix, Datum.ELLIPSOID),
    "pose": (PoseStamped, Datum.TAKEOFF),
    "odometry": (Odometry, Datum.TAKEOFF),
}


def attitude_deg(message: Imu | PoseStamped | Odometry) -> tuple[float, float, float]:
    """Roll, pitch and yaw, as Telemetry has them."""
    if isinstance(message, Imu):
        if message.orientation_covariance[0] == -1:
            raise InputError("it has no orientation (orientation_covariance[0] is -1)")
        q = message.orientation
    else:
        q = _pose(message).orientation
    xyzw = (q.x, q.y, q.z, q.w)
    if not 0.9 < math.hypot(*xyzw) < 1.1:
        raise InputError("its orientation is not a unit quaternion")
    return attitude_from_ros_deg(Rotation.from_quat(xyzw).as_matrix())


def height_m(message: Range | Float64 | NavSatFix | PoseStamped | Odometry) -> float:
    if isinstance(message, Range):
        low_m, high_m = message.min_range, message.max_range or math.inf  # 0: no limit was set
        if message.range <= 0 or message.range < low_m or message.range > high_m:
            raise InputError(f"the range is outside its limits, {low_m:g} to {high_m:g} m")
        value_m = message.range
    elif isinstance(message, Float64):
        value_m = message.data
    elif isinstance(message, NavSatFix):
        if message.status.status == NavSatStatus.STATUS_NO_FIX:
            raise InputError("its status is no fix")
        value_m = message.altitude
    else:
        value_m = _pose(message).position.z
    if not math.isfinite(value_m):
        raise InputError("the height is not a finite number")
    return value_m


def made_vertical(telemetry: Telemetry) -> Telemetry:
    """Turns a range along the body's down axis into a height over level ground."""
    if telemetry.height_m is None:
        return telemetry
    down = ned_from_frd(telemetry.roll_deg or 0, telemetry.pitch_deg or 0, 0)[2, 2]
    return replace(telemetry, height_m=float(telemetry.height_m * down))


def camera(message: CameraInfo) -> Camera:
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
    width_px, height_px = (size // bins).tolist()
    fx_px, fy_px = ((full.fx_px, full.fy_px) / bins).tolist()
    cx_px, cy_px = (((full.cx_px, full.cy_px) - corner + 0.5) / bins - 0.5).tolist()
    return Camera(width_px, height_px, fx_px, fy_px, cx_px, cy_px, full.model, full.distortion)


def _pose(message: PoseStamped | Odometry) -> Pose:
    return message.pose if isinstance(message, PoseStamped) else message.pose.pose
