"""What the node says of itself on /diagnostics."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

from uav_vloc.fuse.types import Answer, State
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.localize.answer import sigma_m
from uav_vloc.recordings.live.source import Source
from uav_vloc.ros.answers import is_confirmed, pairs

_WINDOW_S = 5.0
_MIN_INFOS = 10  # fewer camera_info messages in the window say nothing of the camera's rate
_MAY_BE_ABSENT = ("gnss",)  # flying without it is the point
_ELLIPSE_999 = 13.82  # chi squared with two degrees of freedom

Report = tuple[dict[str, str], list[str]]  # values, and what is wrong at present


@dataclass(frozen=True)
class Outcome:
    """How a frame ended."""

    answer: Answer
    latency_s: float  # from its arrival to its answer
    age_s: float  # from its stamp to its answer
    reason: str = ""  # empty for a fix
    detail: str = ""
    gnss_lat_lon_deg: tuple[float, float] | None = None


class Health:
    """`record` may be called from one thread, and `status` from another."""

    def __init__(self, name: str, runner: str, silent_after_s: float, gnss_sigma_m: float) -> None:
        self._name, self._runner = name, runner
        self._silent_after_s, self._gnss_sigma_m = silent_after_s, gnss_sigma_m
        self._lock = threading.Lock()
        self._last: Outcome | None = None
        self._reasons: Counter[str] = Counter()
        self._poses = 0
        self._started_s = self._answered_s = time.monotonic()
        self._history = deque([(self._started_s, Counter[str]())])

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            self._last, self._answered_s = outcome, time.monotonic()
            self._reasons[outcome.reason] += 1
            self._poses += outcome.answer.estimate is not None

    def status(
        self, sources: dict[str, Source], reports: Sequence[Report] = ()
    ) -> DiagnosticStatus:
        """`reports` are those of the node's other parts."""
        with self._lock:
            last, reasons, poses = self._last, self._reasons.copy(), self._poses
        now_s = time.monotonic()
        counts = Counter({name: source.count for name, source in sources.items()})
        counts.update(frames=reasons.total(), fixes=reasons[""], poses=poses)
        recent, span_s = self._recent(now_s, counts)
        needed = {name: sources[name] for name in sources if name not in _MAY_BE_ABSENT}
        silent = [name for name in needed if self.is_silent(name, needed[name])]
        current = None if "image" in silent or self.is_stalled() else last
        reports = [self._pose_report(current), *reports]
        notes = [f"{name}: {source.problem}" for name, source in needed.items() if source.problem]
        if silent:
            notes.insert(0, "silent: " + ", ".join(silent))
        problems = [problem for _, problems in reports for problem in problems]
        if recent["camera_info"] >= max(_MIN_INFOS, 2 * recent["image"]):
            problems.insert(
                0, "most images are lost in transport: camera_info comes far more often"
            )
        notes += problems

        if "image" in silent:
            state, level = "no_images", DiagnosticStatus.ERROR
        elif last is None or current is None:
            state, level = "waiting", DiagnosticStatus.WARN
        elif last.answer.state is State.FIX:
            state, level = "fix", DiagnosticStatus.WARN if notes else DiagnosticStatus.OK
        else:
            state, level = last.answer.state.value, DiagnosticStatus.WARN
            notes.insert(0, f"{last.reason} ({last.detail})" if last.detail else last.reason)

        values = {
            "state": state,
            "reason": last.reason if last else "",
            **{key: value for more, _ in reports for key, value in more.items()},
            "resets": str(last.answer.resets if last else 0),
            "silent": ", ".join(silent),
            "problems": "; ".join(problems),
            "runner": self._runner,
            "rate_hz": f"{recent['frames'] / span_s:.1f}",
            "pose_rate_hz": f"{recent['poses'] / span_s:.1f}",
            "fix_rate_hz": f"{recent['fixes'] / span_s:.1f}",
            "latency_ms": f"{1000 * last.latency_s:.1f}" if last else "",
            "age_ms": f"{1000 * last.age_s:.1f}" if last else "",
            **{name: str(counts[name]) for name in ("frames", "poses", "fixes")},
            **{f"refused.{reason}": str(n) for reason, n in sorted(reasons.items()) if reason},
        }
        for name, source in sources.items():
            values[f"{name}.rate_hz"] = f"{recent[name] / span_s:.1f}"
            values[f"{name}.stamp_s"] = "" if source.stamp_s is None else f"{source.stamp_s:.3f}"
            values[f"{name}.problem"] = source.problem
            values |= {f"{name}.{fault}": str(n) for fault, n in sorted(source.faults.items())}
        return DiagnosticStatus(
            level=level,
            name=self._name,
            hardware_id=self._runner,
            message=f"{state}: {'; '.join(notes)}" if notes else state,
            values=pairs(values),
        )

    def is_stalled(self) -> bool:
        """Whether the last answer is too old to stand for the present."""
        return time.monotonic() - self._answered_s > self._silent_after_s

    def is_silent(self, name: str, source: Source) -> bool:
        if name == "camera_info" and source.count:  # a calibration does not go stale
            return False
        return time.monotonic() - (source.heard_s or self._started_s) > self._silent_after_s

    def _pose_report(self, last: Outcome | None) -> Report:
        values = {"confirmed": "false", "sigma_m": "", "gnss_distance_m": ""}
        if last is None or (pose := last.answer.estimate) is None:
            return values, []
        values["confirmed"] = str(is_confirmed(last.answer)).lower()
        values["sigma_m"] = f"{sigma_m(pose.covariance_enu_m2):.1f}"
        if last.gnss_lat_lon_deg is None:
            return values, []
        apart_m = offset_east_north_m((pose.lat_deg, pose.lon_deg), last.gnss_lat_lon_deg)
        values["gnss_distance_m"] = f"{np.hypot(*apart_m):.1f}"
        allowed_m2 = pose.covariance_enu_m2[:2, :2] + self._gnss_sigma_m**2 * np.eye(2)
        agrees = apart_m @ np.linalg.solve(allowed_m2, apart_m) <= _ELLIPSE_999
        return values, [] if agrees else ["GNSS is further away than the covariance allows"]

    def _recent(self, now_s: float, counts: Counter[str]) -> tuple[Counter[str], float]:
        """What has been counted over the last few seconds, and how many seconds those are."""
        while len(self._history) > 1 and self._history[0][0] < now_s - _WINDOW_S:
            self._history.popleft()
        then_s, before = self._history[0]
        self._history.append((now_s, counts))
        return counts - before, max(now_s - then_s, 1e-3)
