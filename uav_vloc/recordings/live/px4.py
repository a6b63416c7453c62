"""PX4's messages, 1.15 to 1.18, from rclpy or from a bag: anything with their fields will do.

telemetry = Px4Telemetry(Feed(inbox))
telemetry.add("VehicleAttitude", message)
"""

import math
from typing import Any

from uav_vloc.localize.types import JUMP_S
from uav_vloc.recordings.live.feed import Feed, rotation

# Each type's topic under fmu/out, less any version suffix. PX4's horizontal position is not read.
TOPICS = {
    "VehicleAttitude": "vehicle_attitude",
    "VehicleLocalPosition": "vehicle_local_position",
    "VehicleControlMode": "vehicle_control_mode",
    "GimbalDeviceAttitudeStatus": "gimbal_device_attitude_status",
    "SensorGps": "vehicle_gps_position",
}
_RANGE_SENSOR = 1  # without one, dist_bottom is a guess or rests on PX4's velocity


def stamp_s(message: Any) -> float:
    """When it was measured. Some drivers leave timestamp_sample 0, which is then shifted."""
    sent_s, sample_s = message.timestamp / 1e6, getattr(message, "timestamp_sample", 0) / 1e6
    return sample_s if sample_s and 0 <= sent_s - sample_s < JUMP_S else sent_s


class Px4Telemetry:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._takeoff_z_m = 0.0  # where the estimator started, until it is seen disarmed
        self._z_m = math.nan
        self._z_resets: int | None = None
        self._position_s = -math.inf

    def add(self, kind: str, message: Any) -> None:
        """`kind` is a key of TOPICS."""
        feed, time_s = self._feed, stamp_s(message)
        if kind == "VehicleAttitude":
            feed.attitude(time_s, rotation(message.q))
        elif kind == "VehicleLocalPosition":
            self._add_position(time_s, message)
        elif kind == "VehicleControlMode":
            if not message.flag_armed and math.isfinite(self._z_m):
                self._takeoff_z_m = self._z_m
        elif kind == "GimbalDeviceAttitudeStatus":
            device_id = getattr(message, "gimbal_device_id", 0)  # from 1.16
            feed.gimbal(time_s, message.q, int(message.device_flags), device_id)
        elif kind == "SensorGps":
            feed.gnss(time_s, message.fix_type, message.latitude_deg, message.longitude_deg)

    def _add_position(self, time_s: float, message: Any) -> None:
        if time_s < self._position_s - JUMP_S:  # a bag has looped
            self._takeoff_z_m, self._z_resets = 0.0, None
        # A reset moves the datum and not the vehicle. Our own first altitude causes one.
        resets = int(message.z_reset_counter)
        stepped = self._z_resets is not None and 0 < (resets - self._z_resets) % 256 < 128
        if stepped and math.isfinite(message.delta_z):
            self._takeoff_z_m += float(message.delta_z)
        self._position_s, self._z_resets = time_s, resets
        self._z_m = float(message.z) if message.z_valid else math.nan
        if message.dist_bottom_valid and message.dist_bottom_sensor_bitfield & _RANGE_SENSOR:
            self._feed.range(time_s, float(message.dist_bottom))
        self._feed.barometer(time_s, self._takeoff_z_m - self._z_m)
        if message.v_xy_valid:
            self._feed.velocity(time_s, (message.vx, message.vy, message.vz), float(message.evh))
