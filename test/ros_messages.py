"""Messages as a drone's drivers would send them, made without the package's own conversions."""

import array
import math

import cv2
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, Range
from std_msgs.msg import Header


def header(stamp_s):
    sec, nanosec = divmod(round(stamp_s * 1e9), 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id="sensor")


def quaternion(roll_deg, pitch_deg, yaw_deg):
    """REP 103: the same roll, pitch with the nose down, and yaw anticlockwise from east."""
    halves = [math.radians(angle_deg) / 2 for angle_deg in (roll_deg, -pitch_deg, 90 - yaw_deg)]
    (cr, cp, cy), (sr, sp, sy) = map(math.cos, halves), map(math.sin, halves)
    return Quaternion(
        x=sr * cp * cy - cr * sp * sy,
        y=cr * sp * cy + sr * cp * sy,
        z=cr * cp * sy - sr * sp * cy,
        w=cr * cp * cy + sr * sp * sy,
    )


def imu(stamp_s, *attitude_deg):
    return Imu(header=header(stamp_s), orientation=quaternion(*attitude_deg))


def pose(stamp_s, *attitude_deg):
    return PoseStamped(header=header(stamp_s), pose=Pose(orientation=quaternion(*attitude_deg)))


def height(stamp_s, height_m):
    return Range(header=header(stamp_s), range=float(height_m), min_range=0.5, max_range=1000.0)


def camera_info(stamp_s, camera):
    k = (camera.fx_px, 0, camera.cx_px, 0, camera.fy_px, camera.cy_px, 0, 0, 1)
    return CameraInfo(
        header=header(stamp_s),
        width=camera.width_px,
        height=camera.height_px,
        k=list(map(float, k)),
        distortion_model=camera.model,
        d=list(camera.distortion),
    )


def image(stamp_s, pixels, encoding="bgr8", padding_bytes=0):
    rows = [row.tobytes() + b"\xff" * padding_bytes for row in pixels]
    return Image(
        header=header(stamp_s),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=len(rows[0]),
        data=array.array("B", b"".join(rows)),
    )


def compressed(stamp_s, pixels, suffix=".jpg", label="jpeg"):
    data = array.array("B", cv2.imencode(suffix, pixels)[1].tobytes())
    return CompressedImage(header=header(stamp_s), format=label, data=data)
