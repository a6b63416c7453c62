"""What a receiver's and a gimbal's numbers mean, alike in messages, logs and tags.

Each function takes numbers, or arrays of them.
"""

from typing import Any

YAW_LOCK, YAW_FROM_NOSE, YAW_FROM_NORTH = 16, 32, 64  # MAVLink's GIMBAL_DEVICE_FLAGS


def is_place(lat_deg: Any, lon_deg: Any) -> Any:
    """Receivers give 0, 0 until they have a position. Some count longitude on to 360."""
    return (abs(lat_deg) <= 90) & (abs(lon_deg) <= 360) & ((lat_deg != 0) | (lon_deg != 0))


def is_measured(fix_type: Any) -> Any:
    """MAVLink's and PX4's fix types from 3D to RTK."""
    return (fix_type >= 3) & (fix_type <= 6)


def is_unit(quaternion_norm: Any) -> Any:
    return abs(quaternion_norm - 1) < 0.1


def yaw_is_from_north(flags: Any) -> Any:
    """A gimbal that names no frame counts from north while its yaw is locked."""
    return (flags & YAW_FROM_NORTH > 0) | (flags & (YAW_LOCK | YAW_FROM_NOSE) == YAW_LOCK)
