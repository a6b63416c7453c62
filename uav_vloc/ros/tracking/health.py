"""What the tracker says of itself on /diagnostics."""

import time
from collections import deque
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticStatus

from uav_vloc.localize.answer import sigma_m
from uav_vloc.recordings.live.source import Source
from uav_vloc.ros.answers import pairs
from uav_vloc.ros.health import Report
from uav_vloc.ros.tracking.follower import Followed
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Loss

_WINDOW_S = 5.0


class TrackerHealth:
    """`record` may be called from one thread at a time, and `status` from another."""

    def __init__(self, name: str, runner: str, silent_after_s: float) -> None:
        self._name, self._runner, self._silent_after_s = name, runner, silent_after_s
        self._started_s = time.monotonic()
        self._last: tuple[Followed, GroundPoint | None, str, float] | None = None
        self._answered_s: deque[float] = deque(maxlen=2048)
        self._frames = 0

    def record(self, followed: Followed, point: GroundPoint | None, unplaced: str) -> None:
        """`unplaced` is why a box has no position."""
        now_s = time.monotonic()
        self._last = (followed, point, unplaced, now_s - followed.held.received_s)
        self._answered_s.append(now_s)
        self._frames += 1

    def status(self, image: Source, reports: Sequence[Report]) -> DiagnosticStatus:
        now_s, last = time.monotonic(), self._last
        values = dict.fromkeys(("reason", "score", "position", "sigma_m", "latency_ms"), "")
        state, notes = "waiting", []
        if now_s - (image.heard_s or self._started_s) > self._silent_after_s:
            state = "no_images"
        elif last:
            followed, point, unplaced, latency_s = last
            loss = followed.target.loss
            state = "tracking" if loss is None else "lost"
            if loss is Loss.NOT_MARKED and not followed.problem:
                state = "idle"
            elif loss:
                notes.append(
                    f"{loss.value} ({followed.problem})" if followed.problem else loss.value
                )
            elif unplaced not in ("", "no_map"):
                notes.append(f"no position: {unplaced}")
            values |= {
                "reason": loss.value if loss else "",
                "score": f"{followed.target.score:.2f}",
                "position": f"{point.lat_deg:.6f}, {point.lon_deg:.6f}" if point else unplaced,
                "sigma_m": f"{sigma_m(point.covariance_en_m2):.1f}" if point else "",
                "latency_ms": f"{1000 * latency_s:.1f}",
            }
        for more, problems in reports:
            values |= more
            notes += problems
        recent = sum(time_s > now_s - _WINDOW_S for time_s in self._answered_s.copy())
        values |= {
            "state": state,
            "rate_hz": f"{recent / min(_WINDOW_S, now_s - self._started_s):.1f}",
            "frames": str(self._frames),
            "images": str(image.count),
            "runner": self._runner,
        }
        level = DiagnosticStatus.WARN if notes or state == "waiting" else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if state == "no_images" else level,
            name=self._name,
            hardware_id=self._runner,
            message=f"{state}: {'; '.join(notes)}" if notes else state,
            values=pairs(values),
        )
