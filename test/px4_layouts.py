"""The fields of PX4's messages, in wire order. `+` marks one from 1.16 on, `-` one of 1.15 only."""

_TYPES = {"u": "uint", "i": "int", "f": "float"}
_FIELDS = {
    "AuxGlobalPosition": """u64 timestamp timestamp_sample; u8 id source; f64 lat lon;
        f32 alt eph epv; u8 lat_lon_reset_counter""",
    "VehicleGlobalPosition": """u64 timestamp timestamp_sample; f64 lat lon; f32 alt alt_ellipsoid;
        bool +lat_lon_valid +alt_valid; f32 delta_alt +delta_terrain;
        u8 lat_lon_reset_counter alt_reset_counter +terrain_reset_counter; f32 eph epv terrain_alt;
        bool terrain_alt_valid dead_reckoning""",
    "VehicleOdometry": """u64 timestamp timestamp_sample; u8 pose_frame; f32[3] position; f32[4] q;
        u8 velocity_frame; f32[3] velocity angular_velocity position_variance orientation_variance
        velocity_variance; u8 reset_counter; i8 quality""",
    "VehicleAttitude": """u64 timestamp timestamp_sample; f32[4] q delta_q_reset;
        u8 quat_reset_counter""",
    "VehicleLocalPosition": """u64 timestamp timestamp_sample;
        bool xy_valid z_valid v_xy_valid v_z_valid; f32 x y z; f32[2] delta_xy; u8 xy_reset_counter;
        f32 delta_z; u8 z_reset_counter; f32 vx vy vz z_deriv; f32[2] delta_vxy;
        u8 vxy_reset_counter; f32 delta_vz; u8 vz_reset_counter;
        f32 ax ay az heading heading_var unaided_heading delta_heading; u8 heading_reset_counter;
        bool heading_good_for_control; f32 tilt_var; bool xy_global z_global; u64 ref_timestamp;
        f64 ref_lat ref_lon; f32 ref_alt -dist_bottom; bool dist_bottom_valid;
        f32 +dist_bottom +dist_bottom_var +delta_dist_bottom;
        u8 +dist_bottom_reset_counter dist_bottom_sensor_bitfield; f32 eph epv evh evv;
        bool dead_reckoning; f32 vxy_max vz_max hagl_min -hagl_max +hagl_max_z +hagl_max_xy""",
    "GimbalDeviceAttitudeStatus": """u64 timestamp; u8 target_system target_component;
        u16 device_flags; f32[4] q; f32 angular_velocity_x angular_velocity_y angular_velocity_z;
        u32 failure_flags; f32 +delta_yaw +delta_yaw_velocity; u8 +gimbal_device_id;
        bool received_from_mavlink""",
    # These two end at the last field that is read. Up to there all releases agree.
    "VehicleControlMode": "u64 timestamp; bool flag_armed",
    "SensorGps": """u64 timestamp timestamp_sample; u32 device_id;
        f64 latitude_deg longitude_deg altitude_msl_m altitude_ellipsoid_m;
        f32 s_variance_m_s c_variance_rad; u8 fix_type""",
}
_VERSIONS_IN_1_18 = {
    "AuxGlobalPosition": 1,
    "VehicleLocalPosition": 1,
    "VehicleAttitude": 0,
    "VehicleGlobalPosition": 0,
    "VehicleOdometry": 0,
}
# Each takes seconds to build. 1.15 exports no gimbal, and its odometry and GNSS are 1.18's.
_BUILT_FOR_1_15 = (
    "VehicleAttitude",
    "VehicleControlMode",
    "VehicleGlobalPosition",
    "VehicleLocalPosition",
)


def messages(release):
    """The text of each .msg file of "1.15" or "1.18"."""
    old, texts = release == "1.15", {}
    for kind, fields in _FIELDS.items():
        lines = []
        if not old and kind in _VERSIONS_IN_1_18:
            lines.append(f"uint32 MESSAGE_VERSION = {_VERSIONS_IN_1_18[kind]}")
        for short, *names in map(str.split, fields.split(";")):
            type_ = short if short == "bool" else _TYPES[short[0]] + short[1:]
            lines += [f"{type_} {n.lstrip('+-')}" for n in names if n[0] != ("+" if old else "-")]
        texts[kind] = "\n".join(lines)
    return {kind: text for kind, text in texts.items() if not old or kind in _BUILT_FOR_1_15}
