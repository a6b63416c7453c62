"""Telemetry from a recorded attitude: the body's, a gimbal's, or both."""

from dataclasses import replace

from numpy.typing import NDArray

from uav_vloc.geometry import frames
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry


def pointing(
    body_deg: tuple[float, float, float] | None,
    ned_from_gimbal: NDArray | None,
    height_takeoff_m: float | None,
    yaw_offset_deg: float,
) -> Telemetry:
    """With no gimbal, the settings say how the camera is mounted."""
    roll_deg, pitch_deg, yaw_deg = body_deg or (None, None, None)
    if ned_from_gimbal is not None and body_deg is None:
        roll_deg, pitch_deg, yaw_deg = 0.0, 0.0, _heading_deg(ned_from_gimbal)
    datum = Datum.GROUND if height_takeoff_m is None else Datum.TAKEOFF
    told = Telemetry(roll_deg, pitch_deg, yaw_deg, None, height_takeoff_m, datum)
    if ned_from_gimbal is not None:
        told = with_mounting(told, gimbal_mounting(told, ned_from_gimbal))
    return told if yaw_deg is None else replace(told, yaw_deg=(yaw_deg + yaw_offset_deg) % 360)


def gimbal_mounting(
    vehicle: Telemetry, ned_from_gimbal: NDArray, yaw_from_north: bool = True
) -> NDArray:
    """`frd_from_optical`. A vehicle of unknown attitude is level, and faces as the camera does."""
    yaw_deg = vehicle.yaw_deg if yaw_from_north else 0.0
    if yaw_deg is None:
        yaw_deg = _heading_deg(ned_from_gimbal)
    attitude_deg = (vehicle.roll_deg or 0.0, vehicle.pitch_deg or 0.0, yaw_deg)
    return frames.gimbal_mounting(ned_from_gimbal, attitude_deg)


def with_mounting(telemetry: Telemetry, frd_from_optical: NDArray | None) -> Telemetry:
    """With no mounting it is stale: a camera that moves must not be taken for a fixed one."""
    if frd_from_optical is None:
        return replace(telemetry, stale=True)
    tilt_deg, yaw_deg, roll_deg = frames.mounting_deg(frd_from_optical)
    return replace(telemetry, tilt_deg=tilt_deg, mount_yaw_deg=yaw_deg, mount_roll_deg=roll_deg)


def _heading_deg(ned_from_gimbal: NDArray) -> float:
    """Where the top of the image faces."""
    return frames.mounting_deg(ned_from_gimbal @ frames.GIMBAL_FROM_OPTICAL)[1]
