"""The link to ArduPilot: its telemetry in, and GPS_INPUT out at a steady 5 Hz."""

import math
import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from uav_vloc.autopilot import gps_input
from uav_vloc.autopilot.ardupilot_parameters import Parameters
from uav_vloc.autopilot.ardupilot_telemetry import ArduPilotTelemetry, Streams
from uav_vloc.autopilot.link import flyable, named
from uav_vloc.autopilot.mavlink import Connection
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.fuse.types import Answer, Estimate
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.live.feed import Feed

_PERIOD_S = 0.2
_LONGEST_CARRY_S = 0.5
_AHEAD_S = 0.2  # a frame stamped further into the future is on another clock
_POSES_KEPT = 32
_ECHO_FIXES = 15  # ArduPilot shows a fix that it took before this many more have gone
_RECEIVERS = {"GPS_RAW_INT": 1, "GPS2_RAW": 2}
_RECEIVER_LAG_S = 0.2  # typical, from measuring to here. No stamp says when a fix was measured
_WITHHELD = {
    "pose_too_old": "ArduPilot is told 'no fix': the last pose is too old to carry forward",
    "in_future": "ArduPilot is told 'no fix': frames are stamped in the future",
    "no_height": "ArduPilot is told 'no fix': the height is unknown",
}


class ArduPilotLink:
    def __init__(
        self,
        settings: AutopilotSettings,
        feed: Feed,
        now_s: Callable[[], float],
        takeoff_amsl_m: float | None = None,
    ) -> None:
        self._settings, self._feed, self._now_s = settings, feed, now_s
        self._takeoff_amsl_m = takeoff_amsl_m
        self._home_amsl_m: float | None = None
        self._telemetry, self._streams = ArduPilotTelemetry(feed), Streams()
        self._parameters = Parameters(settings)
        self._lock = threading.Lock()
        self._poses: deque[tuple[float, Estimate]] = deque(maxlen=_POSES_KEPT)
        self._resets = 0
        self._due_s = -math.inf
        self._output = "nothing"
        self._counts = Counter(sent=0, no_fix=0, too_late=0)
        self._places: deque[tuple[int, int]] = deque(maxlen=_ECHO_FIXES)  # of the last fixes sent
        self._unechoed = 0
        component_id = dialect.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY
        self._connection = Connection(settings, component_id, now_s, self._hear, self._turn)
        self._connection.start()

    def send(self, answer: Answer) -> None:
        if answer.reason is Refusal.OUT_OF_ORDER:  # it says nothing of the present
            return
        flown = flyable(answer)
        with self._lock:
            if flown is None or answer.resets != self._resets:
                self._poses.clear()
            self._resets = answer.resets
            if flown:
                self._poses.append(flown)

    def reset(self) -> None:
        with self._lock:
            self._poses.clear()

    def status(self) -> tuple[dict[str, str], list[str]]:
        state, problem = self._connection.state()
        output = "nothing" if state in ("broken", "several_vehicles") else self._output
        problem = problem or _WITHHELD.get(output, "")
        if not problem and self._unechoed > _ECHO_FIXES:
            number = self._settings.ardupilot_gps
            problem = f"ArduPilot does not show these fixes as GPS {number}: set its type to 14"
        values: dict[str, object] = {"link": state, "output": output, **self._counts}
        if (trip_s := self._connection.clock.round_trip_s) is not None:
            values["round_trip_ms"] = f"{trip_s * 1000:.1f}"
        values |= {name: f"{value:g}" for name, value in self._parameters.values.items()}
        return named(values), [problem] if problem else []

    def close(self) -> None:
        self._connection.close()

    def _hear(self, message: Any) -> None:
        if not self._connection.is_vehicles(message):
            return
        kind = message.get_type()
        self._streams.count(kind)
        self._parameters.hear(message)
        if kind in _RECEIVERS:
            self._hear_receiver(_RECEIVERS[kind], message)
        self._telemetry.hear(message, self._connection.stamp_s)
        ours = self._counts["sent"] and self._home_amsl_m is not None  # it may follow our fixes
        if kind == "GLOBAL_POSITION_INT" and not ours:
            self._home_amsl_m = (message.alt - message.relative_alt) / 1000

    def _hear_receiver(self, number: int, message: Any) -> None:
        echo = (message.lat, message.lon) in self._places  # before 4.6, gps_id is not heeded
        if number == self._settings.ardupilot_gps and self._settings.autopilot_send:
            self._unechoed = 0 if echo else self._unechoed
        elif not echo:
            stamp_s = self._now_s() - _RECEIVER_LAG_S
            self._feed.gnss(stamp_s, message.fix_type, message.lat / 1e7, message.lon / 1e7)

    def _turn(self) -> None:
        now_s = self._now_s()
        assert self._connection.vehicle
        for asker in (self._streams, self._parameters):
            for request in asker.requests(self._connection.vehicle, now_s):
                self._connection.send(request)
        if not self._settings.autopilot_send or 0 < self._due_s - now_s <= _PERIOD_S * 1.01:
            return
        if abs(now_s - self._due_s) > _PERIOD_S / 2:  # the first, or the clock has stepped
            self._due_s = now_s
        # From when it was due: ArduPilot takes the jitter out of the arrival by the week time.
        time_s = self._due_s - self._settings.ardupilot_gps_delay_ms / 1000
        self._due_s += _PERIOD_S
        self._output, message = self._gps_input(time_s, now_s)
        self._connection.send(message or gps_input.no_fix(time_s, self._settings))
        self._counts["sent" if message else "no_fix"] += 1
        self._counts["too_late"] += self._output == "pose_too_old"
        if message:
            self._places.append((message.lat, message.lon))
            self._unechoed += 1

    def _gps_input(self, time_s: float, now_s: float) -> tuple[str, Any]:
        """What goes out, by name, and the message if that is a fix."""
        with self._lock:
            poses = list(self._poses)
        if not poses:
            return "no_pose", None
        if poses[-1][0] > now_s + _AHEAD_S:
            return "in_future", None
        pose_s, pose = min(poses, key=lambda timed: abs(time_s - timed[0]))
        if time_s - pose_s > _LONGEST_CARRY_S:
            return "pose_too_old", None
        if pose.velocity_enu_m_s is None or pose.velocity_covariance_enu_m2_s2 is None:
            return "no_velocity", None  # EKF3 would fuse the last one sent, or zero
        if (alt_m := self._amsl_m(pose)) is None:
            return "no_height", None  # an ignored altitude would be taken for 0
        return "fix", gps_input.fix(time_s, pose, time_s - pose_s, alt_m, self._settings)

    def _amsl_m(self, pose: Estimate) -> float | None:
        """Where nothing ties the pose to sea level, the ground is taken to be level with home."""
        ground_m = self._home_amsl_m if self._takeoff_amsl_m is None else self._takeoff_amsl_m
        if pose.height_amsl_m is None and pose.height_agl_m is not None and ground_m is not None:
            return ground_m + pose.height_agl_m
        return pose.height_amsl_m
