"""The streams that are asked of ArduPilot, and what is taken from them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.geometry.frames import ned_from_frd
from uav_vloc.recordings.live.feed import Feed

RATES_HZ = {
    "ATTITUDE": 40,  # the most that Plane and Rover allow at their default loop rate
    "GLOBAL_POSITION_INT": 10,
    "EKF_STATUS_REPORT": 2,
    "DISTANCE_SENSOR": 10,
    "GIMBAL_DEVICE_ATTITUDE_STATUS": 20,
    "GPS_RAW_INT": 5,
    "GPS2_RAW": 5,
}
_ALWAYS_SENT = ("ATTITUDE", "GLOBAL_POSITION_INT", "EKF_STATUS_REPORT")
_CHECK_S = 3.0
_DOWN = dialect.MAV_SENSOR_ROTATION_PITCH_270
_NO_SIGNAL = 1
_LEVEL_ENOUGH = math.cos(math.radians(45))
_VELOCITY_SIGMA_M_S = 0.5  # ArduPilot states none


class Streams:
    """Asks again whenever they are slow, as after a reboot or a ground station's request."""

    def __init__(self) -> None:
        self._heard: Counter[str] = Counter()
        self._since_s = -math.inf

    def count(self, kind: str) -> None:
        self._heard[kind] += 1

    def requests(self, vehicle: tuple[int, int], now_s: float) -> list[Any]:
        """The messages that are due. They set rates on this link, and nothing else."""
        if 0 <= now_s - self._since_s < _CHECK_S:
            return []
        slow = any(self._heard[kind] < RATES_HZ[kind] * _CHECK_S / 2 for kind in _ALWAYS_SENT)
        self._heard, self._since_s = Counter(), now_s
        return [_request(vehicle, kind) for kind in RATES_HZ] if slow else []


def _request(vehicle: tuple[int, int], kind: str) -> Any:
    number, interval_us = getattr(dialect, f"MAVLINK_MSG_ID_{kind}"), 1e6 / RATES_HZ[kind]
    return dialect.MAVLink_command_long_message(
        *vehicle, dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 0, number, interval_us, 0, 0, 0, 0, 0
    )


class ArduPilotTelemetry:
    """ArduPilot's own latitude and longitude are never read: they may rest on ours."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._down = math.nan  # the cosine of the vehicle's tilt
        self._has_velocity = False  # without one it sends zeros

    def hear(self, message: Any, stamp_of: Callable[[int], float | None]) -> None:
        """Takes any of the vehicle's messages. `stamp_of` turns its boot time into ours."""
        kind = message.get_type()
        if kind == "EKF_STATUS_REPORT":
            self.add_ekf_status(message)
        timed = kind in RATES_HZ and hasattr(message, "time_boot_ms")
        if timed and (stamp_s := stamp_of(message.time_boot_ms)) is not None:
            self.add(stamp_s, message)

    def add_ekf_status(self, message: Any) -> None:
        self._has_velocity = bool(message.flags & dialect.EKF_VELOCITY_HORIZ)

    def add(self, stamp_s: float, message: Any) -> None:
        """Takes those of RATES_HZ that have a time_boot_ms."""
        feed, kind = self._feed, message.get_type()
        if kind == "ATTITUDE":
            angles_deg = [math.degrees(a) for a in (message.roll, message.pitch, message.yaw)]
            turn = ned_from_frd(*angles_deg) if all(map(math.isfinite, angles_deg)) else None
            self._down = math.nan if turn is None else float(turn[2, 2])
            feed.attitude(stamp_s, turn)
        elif kind == "GLOBAL_POSITION_INT":
            feed.barometer(stamp_s, message.relative_alt / 1000)
            if self._has_velocity:
                ned_m_s = (message.vx / 100, message.vy / 100, message.vz / 100)
                feed.velocity(stamp_s, ned_m_s, _VELOCITY_SIGMA_M_S)
        elif kind == "DISTANCE_SENSOR":
            within = message.min_distance < message.current_distance < message.max_distance
            good = within and message.signal_quality != _NO_SIGNAL
            if good and message.orientation == _DOWN and self._down > _LEVEL_ENOUGH:
                feed.range(stamp_s, message.current_distance / 100 * self._down)
        elif kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            feed.gimbal(stamp_s, message.q, message.flags, getattr(message, "gimbal_device_id", 0))
