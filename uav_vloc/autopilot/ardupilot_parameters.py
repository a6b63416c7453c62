"""The parameters of ArduPilot that our fixes depend on. They are read, and never set."""

import math
from itertools import cycle
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.autopilot.settings import AutopilotSettings

_ASK_S = 0.2
_FROM_GPS = (3,)


class Wanted(NamedTuple):
    names: tuple[str, ...]  # from 4.6, and before if it had another
    values: tuple[int, ...]  # the best first
    otherwise: str
    vital: bool = True


def wanted(settings: AutopilotSettings) -> list[Wanted]:
    gps, delay_ms = settings.ardupilot_gps, settings.ardupilot_gps_delay_ms
    old = "" if gps == 1 else str(gps)
    return [
        Wanted((f"GPS{gps}_TYPE", f"GPS_TYPE{old}"), (14,), "the node's fixes are ignored"),
        Wanted(
            (f"GPS{gps}_DELAY_MS", f"GPS_DELAY_MS{old}"),
            (delay_ms,),
            "fixes are fused at another time than ardupilot_gps_delay_ms says",
        ),
        Wanted(("EK3_SRC1_POSZ",), (1, 2, 0, 4, 6), "it would fuse a height that rests on its own"),
        # These may be meant: another source set, or a receiver that is chosen by hand.
        Wanted(("EK3_SRC1_POSXY",), _FROM_GPS, "source set 1 takes no position from GPS", False),
        Wanted(("EK3_SRC1_VELXY",), _FROM_GPS, "source set 1 takes no velocity from GPS", False),
        Wanted(("GPS_AUTO_SWITCH",), (4, 0), "the node may displace or blend with GNSS", False),
    ]


class Parameters:
    """Asks for one after another while the vehicle is disarmed, so a change soon shows."""

    def __init__(self, settings: AutopilotSettings) -> None:
        self._names = [name for each in wanted(settings) for name in each.names]
        self._next, self._asked_s, self._armed = cycle(self._names), -math.inf, False
        self.values: dict[str, float] = {}  # replaced, not changed: another thread reads it

    def hear(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._armed = bool(message.base_mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED)
        # Some releases answer NaN for a name that they lack.
        elif (
            kind == "PARAM_VALUE"
            and message.param_id in self._names
            and math.isfinite(message.param_value)
        ):
            self.values = self.values | {message.param_id: message.param_value}

    def requests(self, vehicle: tuple[int, int], now_s: float) -> list[Any]:
        if self._armed or 0 <= now_s - self._asked_s < _ASK_S:
            return []
        self._asked_s = now_s
        return [dialect.MAVLink_param_request_read_message(*vehicle, next(self._next).encode(), -1)]
