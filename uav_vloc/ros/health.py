"""What the node says of itself on /diagnostics."""

import threading
import time
from collections import Counter, deque
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from uav_vloc.recordings.source import Source

_WINDOW_S = 5.0
_MIN_INFOS = 10  # fewer camera_info messages in the window say nothing of the camera's rate


@dataclass(frozen=True)
class Outcome:
    """How a frame ended."""

    latency_s: float  # from its arrival to its answer
    age_s: float  # from its stamp to its answer
    reason: str = ""  # empty for a fix
    detail: str = ""


class Health:
    """`record` may be called from one thread, and `status` from another."""

    def __init__(self, name: str, runner: str, silent_after_s: float) -> None:
        self._name, self._runner, self._silent_after_s = name, runner, silent_after_s
        self._lock = threading.Lock()
        self._last: Outcome | None = None
        self._reasons: Counter[str] = Counter()
        self._started_s = time.monotonic()
        self._history = deque([(self._started_s, Counter[str]())])

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            self._last = outcome
            self._reasons[outcome.reason] += 1

    def status(self, sources: dict[str, Source]) -> DiagnosticStatus:
        with self._lock:
            last, reasons = self._last, self._reasons.copy()
        now_s = time.monotonic()
        counts = Counter({name: source.count for name, source in sources.items()})
        counts.update(frames=reasons.total(), fixes=reasons[""])
        recent, span_s = self._recent(now_s, counts)
        silent = [name for name, source in sources.items() if self._is_silent(name, source, now_s)]
        notes = [f"{name}: {source.problem}" for name, source in sources.items() if source.problem]
        if silent:
            notes.insert(0, "silent: " + ", ".join(silent))
        if recent["camera_info"] >= max(_MIN_INFOS, 2 * recent["image"]):
            notes.append("most images are lost in transport: camera_info comes far more often")

        if "image" in silent:
            state, level = "no_images", DiagnosticStatus.ERROR
        elif last is None:
            state, level = "waiting", DiagnosticStatus.WARN
        elif last.reason:
            state, level = "lost", DiagnosticStatus.WARN
            notes.insert(0, f"{last.reason} ({last.detail})" if last.detail else last.reason)
        else:
            state, level = "fix", DiagnosticStatus.WARN if notes else DiagnosticStatus.OK

        values = {
            "state": state,
            "reason": last.reason if last else "",
            "silent": ", ".join(silent),
            "runner": self._runner,
            "rate_hz": f"{recent['frames'] / span_s:.1f}",
            "fix_rate_hz": f"{recent['fixes'] / span_s:.1f}",
            "latency_ms": f"{1000 * last.latency_s:.1f}" if last else "",
            "age_ms": f"{1000 * last.age_s:.1f}" if last else "",
            "frames": str(counts["frames"]),
            "fixes": str(counts["fixes"]),
            **{f"refused.{reason}": str(n) for reason, n in sorted(reasons.items()) if reason},
        }
        for name, source in sources.items():
            values[f"{name}.rate_hz"] = f"{recent[name] / span_s:.1f}"
            values[f"{name}.stamp_s"] = "" if source.stamp_s is None else f"{source.stamp_s:.3f}"
        return DiagnosticStatus(
            level=level,
            name=self._name,
            hardware_id=self._runner,
            message=f"{state}: {'; '.join(notes)}" if notes else state,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )

    def _recent(self, now_s: float, counts: Counter[str]) -> tuple[Counter[str], float]:
        """What has been counted over the last few seconds, and how many seconds those are."""
        while len(self._history) > 1 and self._history[0][0] < now_s - _WINDOW_S:
            self._history.popleft()
        then_s, before = self._history[0]
        self._history.append((now_s, counts))
        return counts - before, max(now_s - then_s, 1e-3)

    def _is_silent(self, name: str, source: Source, now_s: float) -> bool:
        if name == "camera_info" and source.count:  # a calibration does not go stale
            return False
        return now_s - (source.heard_s or self._started_s) > self._silent_after_s
