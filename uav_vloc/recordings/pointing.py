"""Telemetry from a recorded attitude: the body's, a gimbal's, or both."""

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
    mounting_deg: tuple[float | None, ...] = (None, None, None)
    if ned_from_gimbal is not None:
        if body_deg is None:  # a level body that faces where the top of the image does
            _, yaw_deg, _ = frames.mounting_deg(ned_from_gimbal @ frames.GIMBAL_FROM_OPTICAL)
            body_deg = (0.0, 0.0, yaw_deg)
        mounting_deg = frames.mounting_deg(frames.gimbal_mounting(ned_from_gimbal, body_deg))
    return Telemetry(
        roll_deg=body_deg[0] if body_deg else None,
        pitch_deg=body_deg[1] if body_deg else None,
        yaw_deg=(body_deg[2] + yaw_offset_deg) % 360 if body_deg else None,
        tilt_deg=mounting_deg[0],
        mount_yaw_deg=mounting_deg[1],
        mount_roll_deg=mounting_deg[2],
        height_m=height_takeoff_m,
        height_datum=Datum.GROUND if height_takeoff_m is None else Datum.TAKEOFF,
    )
