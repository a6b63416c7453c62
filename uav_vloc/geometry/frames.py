"""Rotations between the world, the vehicle and its camera.

`a_from_b` is the matrix that takes a vector's coordinates in frame b to those in frame a.
World: ENU (east, north, up) or NED. Body: FRD (forward, right, down) or ROS's FLU.
Optical: x right, y down, z along the view. Yaw runs clockwise from north.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

ENU_FROM_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_FROM_FLU = np.diag([1.0, -1, -1])
GIMBAL_FROM_OPTICAL = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # FRD, x along the view
_FRD_FROM_LEVEL_OPTICAL = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


def ned_from_frd(roll_deg: float, pitch_deg: float, yaw_deg: float) -> NDArray:
    """Yaw, then pitch (nose up), then roll (right wing down)."""
    (cr, sr), (cp, sp), (cy, sy) = (
        (math.cos(a), math.sin(a)) for a in map(math.radians, (roll_deg, pitch_deg, yaw_deg))
    )
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def roll_pitch_yaw_deg(ned_from_body: NDArray) -> tuple[float, float, float]:
    """The inverse of `ned_from_frd`, with yaw in [0, 360)."""
    m = ned_from_body
    yaw = math.atan2(m[1, 0], m[0, 0])
    pitch = math.atan2(-m[2, 0], math.hypot(m[0, 0], m[1, 0]))
    # Roll is what remains after that yaw, so the three stay consistent with the nose straight up.
    cy, sy = math.cos(yaw), math.sin(yaw)
    roll = math.atan2(sy * m[0, 2] - cy * m[1, 2], cy * m[1, 1] - sy * m[0, 1])
    return math.degrees(roll), math.degrees(pitch), (math.degrees(yaw) + 360) % 360


def frd_from_optical(tilt_deg: float, yaw_deg: float = 0.0, roll_deg: float = 0.0) -> NDArray:
    """The camera's mounting. At zero it looks down with the top of the image toward the nose.

    Yaw turns the top of the image toward the right wing, tilt then swings the view toward the
    top of the image, and roll swings it toward the image's left.
    """
    return ned_from_frd(roll_deg, tilt_deg, yaw_deg) @ _FRD_FROM_LEVEL_OPTICAL


def mounting_deg(mounting: NDArray) -> tuple[float, float, float]:
    """Tilt, yaw and roll: the inverse of `frd_from_optical`."""
    roll_deg, tilt_deg, yaw_deg = roll_pitch_yaw_deg(mounting @ _FRD_FROM_LEVEL_OPTICAL.T)
    return tilt_deg, wrap_deg(yaw_deg), roll_deg


def gimbal_mounting(ned_from_gimbal: NDArray, attitude_deg: tuple[float, float, float]) -> NDArray:
    """`frd_from_optical` for a gimbal, which reports against the horizon and not the body."""
    return ned_from_frd(*attitude_deg).T @ ned_from_gimbal @ GIMBAL_FROM_OPTICAL


def ros_mounting(flu_from_camera: NDArray, optical: bool) -> NDArray:
    """`frd_from_optical` from tf. A camera frame that is not optical has x along the view, z up."""
    camera_from_optical = np.eye(3) if optical else FRD_FROM_FLU.T @ GIMBAL_FROM_OPTICAL
    return FRD_FROM_FLU @ flu_from_camera @ camera_from_optical


def turned_toward(start: NDArray, end: NDArray, share: float) -> NDArray:
    """The rotation that lies `share` of the shortest way from one rotation to another."""
    turn = Rotation.from_matrix(start.T @ end).as_rotvec()
    return start @ Rotation.from_rotvec(share * turn).as_matrix()


def enu_from_optical(attitude_deg: tuple[float, float, float], mounting: NDArray) -> NDArray:
    """The camera's orientation, from the vehicle's roll, pitch and yaw and `frd_from_optical`."""
    return ENU_FROM_NED @ ned_from_frd(*attitude_deg) @ mounting


def vehicle_attitude_deg(enu_from_camera: NDArray, mounting: NDArray) -> tuple[float, float, float]:
    """The inverse of `enu_from_optical`."""
    return roll_pitch_yaw_deg(ENU_FROM_NED.T @ enu_from_camera @ mounting.T)


def enu_from_flu(roll_deg: float, pitch_deg: float, yaw_deg: float) -> NDArray:
    """The vehicle's orientation as ROS has it (REP 103)."""
    return ENU_FROM_NED @ ned_from_frd(roll_deg, pitch_deg, yaw_deg) @ FRD_FROM_FLU


def attitude_from_ros_deg(enu_from_body: NDArray) -> tuple[float, float, float]:
    """The inverse of `enu_from_flu`."""
    return roll_pitch_yaw_deg(ENU_FROM_NED.T @ enu_from_body @ FRD_FROM_FLU.T)


def yawed_enu(yaw_deg: float) -> NDArray:
    """Turns ENU vectors clockwise, seen from above: it adds `yaw_deg` to their bearing."""
    return ned_from_frd(0.0, 0.0, -yaw_deg)


def off_nadir_deg(enu_from_camera: NDArray) -> float:
    """Angle between the optical axis and straight down."""
    return math.degrees(math.acos(np.clip(-enu_from_camera[2, 2], -1, 1)))


def wrap_deg(angle_deg: float) -> float:
    """The same angle in [-180, 180)."""
    return (angle_deg + 180) % 360 % 360 - 180  # the first % rounds a tiny negative up to 360
