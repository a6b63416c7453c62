"""PX4's messages in a bag that holds no definitions, as Humble's SQLite bags do not.

Each layout ends at the last field that is read. A message's size tells its release.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

_STAMPS = "u8 timestamp timestamp_sample"  # NumPy's codes: the number is of bytes
_LOCAL = f"""{_STAMPS}; ? xy_valid z_valid v_xy_valid v_z_valid; f4 x y z; 2f4 delta_xy;
    u1 xy_reset_counter; f4 delta_z; u1 z_reset_counter; f4 vx vy vz z_deriv; 2f4 delta_vxy;
    u1 vxy_reset_counter; f4 delta_vz; u1 vz_reset_counter;
    f4 ax ay az heading heading_var unaided_heading delta_heading; u1 heading_reset_counter;
    ? heading_good_for_control; f4 tilt_var; ? xy_global z_global; u8 ref_timestamp;
    f8 ref_lat ref_lon; f4 ref_alt; {{}}; u1 dist_bottom_sensor_bitfield; f4 eph epv evh"""
_RANGE_1_15 = "f4 dist_bottom; ? dist_bottom_valid"
_RANGE_1_16 = """? dist_bottom_valid; f4 dist_bottom dist_bottom_var delta_dist_bottom;
    u1 dist_bottom_reset_counter"""
_GIMBAL = "u8 timestamp; u1 target_system target_component; u2 device_flags; 4f4 q"
_GIMBAL_1_16 = f"{_GIMBAL}; 3f4 angular_velocity; u4 failure_flags; 2f4 delta; u1 gimbal_device_id"
_GNSS = f"""{_STAMPS}; u4 device_id; f8 latitude_deg longitude_deg altitude_msl_m
    altitude_ellipsoid_m; f4 s_variance_m_s c_variance_rad; u1 fix_type"""
_HEADER_BYTES = 4


def _dtype(fields: str) -> np.dtype:
    groups = map(str.split, fields.split(";"))
    # CDR aligns each number to its size, as C does.
    return np.dtype([(name, code) for code, *names in groups for name in names], align=True)


_LAYOUTS = {  # by type and by size in 4-byte words, since a message may be padded to a whole one
    (kind, -(-size // 4)): _dtype(fields)
    for kind, sizes, fields in (
        ("VehicleAttitude", (49,), f"{_STAMPS}; 4f4 q"),
        ("VehicleLocalPosition", (200,), _LOCAL.format(_RANGE_1_15)),
        ("VehicleLocalPosition", (216,), _LOCAL.format(_RANGE_1_16)),
        ("VehicleControlMode", (20, 23), "u8 timestamp; ? flag_armed"),
        ("GimbalDeviceAttitudeStatus", (45,), _GIMBAL),
        ("GimbalDeviceAttitudeStatus", (54,), _GIMBAL_1_16),
        ("SensorGps", (159, 163, 176), _GNSS),
    )
    for size in sizes
}


def decode_px4(kind: str, data: bytes) -> Any:
    """None unless it has the size that this type has in a release from 1.15 to 1.18."""
    layout = _LAYOUTS.get((kind, -(-(len(data) - _HEADER_BYTES) // 4)))
    if layout is None or data[:2] != b"\0\1":  # little-endian CDR
        return None
    record = np.frombuffer(data + bytes(8), layout, 1, _HEADER_BYTES)[0]  # C pads the end too
    return SimpleNamespace(**{name: record[name].tolist() for name in layout.names or ()})
