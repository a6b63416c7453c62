"""A run's answers, timed and set against the truth."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.localize.types import Fix, Frame, Position, Refusal
from uav_vloc.recordings.open import Recording

FALSE_FIX_M = 25.0
ELLIPSE_95 = 5.991  # chi squared with two degrees of freedom
_Found = TypeVar("_Found", bound=Position, covariant=True)


@dataclass(frozen=True)
class Row(Generic[_Found]):
    time_s: float | None
    answer: _Found | Refusal
    latency_ms: float
    truth_lat_lon_deg: tuple[float, float] | None

    @property
    def error_east_north_m(self) -> NDArray | None:
        if isinstance(self.answer, Refusal) or self.truth_lat_lon_deg is None:
            return None
        found = (self.answer.lat_deg, self.answer.lon_deg)
        return offset_east_north_m(self.truth_lat_lon_deg, found)


def with_truth(recording: Recording) -> Iterator[tuple[Frame, tuple[float, float] | None]]:
    for index, frame in enumerate(recording.frames()):
        yield frame, recording.truth.lat_lon_deg(index, frame.time_s) if recording.truth else None


def timed(
    locate: Callable[[Frame], _Found | Refusal],
    frame: Frame,
    truth_lat_lon_deg: tuple[float, float] | None,
) -> Row[_Found]:
    start_s = time.perf_counter()
    answer = locate(frame)
    return Row(frame.time_s, answer, 1000 * (time.perf_counter() - start_s), truth_lat_lon_deg)


@dataclass(frozen=True)
class Score:
    frames: int
    refusals: Counter[Refusal]
    errors_m: NDArray  # of the fixes whose truth is known
    in_ellipse: NDArray  # whether each of those with a covariance has the truth in its 95% ellipse
    latencies_ms: NDArray

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Score":
        errors_m, in_ellipse = [], []
        for row in rows:
            if (error_m := row.error_east_north_m) is None:
                continue
            errors_m.append(np.hypot(*error_m))
            if isinstance(row.answer, Fix):
                scaled = np.linalg.solve(row.answer.covariance_enu_m2[:2, :2], error_m)
                in_ellipse.append(error_m @ scaled <= ELLIPSE_95)
        return cls(
            len(rows),
            Counter(row.answer for row in rows if isinstance(row.answer, Refusal)),
            np.array(errors_m),
            np.array(in_ellipse),
            np.array([row.latency_ms for row in rows]),
        )

    @property
    def fixes(self) -> int:
        return self.frames - self.refusals.total()

    @property
    def false_fixes(self) -> int:
        return int((self.errors_m > FALSE_FIX_M).sum())

    def summary(self) -> str:
        text = f"{self.fixes} of {self.frames} frames fixed"
        if self.frames:
            text += f", {np.median(self.latencies_ms):.0f} ms a frame"
        if self.refusals:
            counts = (f"{count} {reason.value}" for reason, count in self.refusals.most_common())
            text += f"\nrefused: {', '.join(counts)}"
        if len(self.errors_m):
            text += (
                f"\nerror against truth: median {np.median(self.errors_m):.2f} m, "
                f"worst {self.errors_m.max():.2f} m, {self.false_fixes} false fixes; "
                f"{self.in_ellipse.mean():.0%} inside the 95% ellipse"
            )
        return text
