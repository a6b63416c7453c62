"""The link to PX4, less its transport: which poses go out, when, and with what weight."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from uav_vloc.autopilot import px4_fields
from uav_vloc.autopilot.link import flyable, named
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.fuse.types import Answer, Estimate
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.recordings.live.px4 import Px4Telemetry, stamp_s

# The shortest gap between messages. PX4 starts on odometry only if it comes at over 5 Hz.
_GAP_S = {"global_position": 0.18, "visual_odometry": 0.045}
# EKF2 takes each sample as news, but ours share their error: so long a run counts as one.
_AS_ONE_S = 1.0
_TRANSIT_S = 0.01  # allowed for the way to EKF2
_AHEAD_S = 0.02  # PX4 takes a stamp in the future for the present
_SILENT_S = 1.0
_SKEW_S = 1.0  # between PX4's stamps and the node's clock
_WARN_S = 5.0  # a pose withheld is a problem for this long


class Outlet(Protocol):
    """The topic that poses go out on."""

    topic: str
    fields: set[str]  # of its type

    def publish(self, values: dict[str, Any]) -> None: ...

    def is_read(self) -> bool: ...


class Px4Link:
    def __init__(
        self,
        settings: AutopilotSettings,
        feed: Feed,
        outlet: Outlet | None,
        now_s: Callable[[], float],
    ) -> None:
        """With no `outlet` it only listens."""
        self._settings, self._outlet, self._now_s = settings, outlet, now_s
        self._telemetry = Px4Telemetry(feed)
        self._lock = threading.Lock()
        self._counts = Counter(sent=0, too_late=0, in_future=0, unlinked=0)
        self._withheld_s = dict.fromkeys(("too_late", "in_future"), -math.inf)
        self._heard_s = self._agreed_s = -math.inf  # on the monotonic clock, like _withheld_s
        self._skew_s = self._px4_s = 0.0
        self._sent_s: float | None = None  # the stamp of the last pose sent
        self._origin_deg: tuple[float, float] | None = None
        self._origins = 0

    def hear(self, kind: str, message: Any) -> None:
        """Takes a message of one of recordings.live.px4.TOPICS. Call it from one thread."""
        with self._lock:
            if kind == "VehicleAttitude":
                self._heard_s, self._skew_s = time.monotonic(), stamp_s(message) - self._now_s()
                if abs(self._skew_s) < _SKEW_S:
                    self._agreed_s, self._px4_s = self._heard_s, stamp_s(message)
            elif kind == "VehicleLocalPosition":
                placed = abs(message.ref_lat) <= 90 and abs(message.ref_lon) <= 180
                origin = (
                    (message.ref_lat, message.ref_lon) if message.xy_global and placed else None
                )
                self._origins += origin != self._origin_deg
                self._origin_deg = origin
        self._telemetry.add(kind, message)

    def send(self, answer: Answer) -> None:
        if self._outlet is None or (flown := flyable(answer)) is None:
            return
        time_s, pose = flown
        with self._lock:
            if why := self._objection(time_s):
                self._counts[why] += 1
                self._withheld_s[why] = time.monotonic()
                return
            gap_s = _AS_ONE_S if self._sent_s is None else time_s - self._sent_s
            if gap_s < -_AS_ONE_S:  # time has gone back
                gap_s = _AS_ONE_S
            if gap_s < _GAP_S[self._settings.px4_output]:
                return
            widening = math.sqrt(max(1.0, _AS_ONE_S / gap_s))
            values = self._values(pose, widening, answer.resets, self._outlet.fields)
            self._outlet.publish({**values, "timestamp_sample": round(time_s * 1e6)})
            self._sent_s = time_s
            self._counts["sent"] += 1

    def reset(self) -> None:
        with self._lock:
            self._sent_s = None

    def status(self) -> tuple[dict[str, str], list[str]]:
        with self._lock:
            state, counts, skew_s = self._state(), dict(self._counts), self._skew_s
            lately = [why for why, s in self._withheld_s.items() if time.monotonic() < s + _WARN_S]
        if state == "connected" and self._outlet and not self._outlet.is_read():
            state = "unread"
        topic = self._outlet.topic if self._outlet else "none"
        words = {
            "silent": "PX4 is silent: check the uXRCE-DDS agent, px4_namespace and px4_msgs",
            "clock_mismatch": f"PX4's clock is {skew_s:+.0f} s from the node's: "
            "set UXRCE_DDS_SYNCT to 1, or to 0 with use_sim_time",
            "unread": f"PX4 does not read {topic}: px4_msgs must be of the firmware's release",
            "too_late": f"poses older than px4_delay_max_ms ({self._settings.px4_delay_max_ms}) "
            "are withheld from PX4: raise it, and EKF2_DELAY_MAX with it",
            "in_future": "poses are withheld from PX4: frames are stamped in the future",
        }
        problems = [words[name] for name in (state, *lately) if name in words]
        return named({"link": state, "topic": topic, **counts}), problems

    def close(self) -> None:
        with self._lock:
            self._outlet = None

    def _state(self) -> str:
        since_s = time.monotonic() - _SILENT_S
        if self._heard_s < since_s:
            return "silent"
        return "connected" if self._agreed_s >= since_s else "clock_mismatch"

    def _objection(self, time_s: float) -> str:
        """PX4 would take any of these as of another time, without a word."""
        if self._state() != "connected":
            return "unlinked"
        # A simulated clock reaches the node late, and PX4's stamps may be ahead of it.
        age_s = max(self._now_s(), self._px4_s) - time_s
        if age_s + _TRANSIT_S > self._settings.px4_delay_max_ms / 1000:
            return "too_late"
        return "in_future" if age_s < -_AHEAD_S else ""

    def _values(
        self, pose: Estimate, widening: float, resets: int, fields: set[str]
    ) -> dict[str, Any]:
        if self._settings.px4_output == "visual_odometry":
            resets += self._origins  # a new origin is a jump
            return px4_fields.visual_odometry(pose, widening, resets, self._origin_deg)
        source_id = self._settings.px4_source_id
        return px4_fields.global_position(pose, widening, resets, source_id, fields)
