"""A run's answers, timed and set against the truth."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.types import Answer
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
    coasting: Refusal | None = None  # why the answer was carried on, and is no fix

    @property
    def error_east_north_m(self) -> NDArray | None:
        if isinstance(self.answer, Refusal) or self.truth_lat_lon_deg is None:
            return None
        found = (self.answer.lat_deg, self.answer.lon_deg)
        return offset_east_north_m(self.truth_lat_lon_deg, found)


def within_ellipse(errors_m: NDArray, covariances_m2: NDArray) -> NDArray:
    """Whether errors (..., 2) lie in the 95% ellipses of their covariances (..., 2, 2)."""
    (east, north), ((ee, en), (_, nn)) = errors_m.T, covariances_m2.T
    return nn * east**2 - 2 * en * east * north + ee * north**2 <= ELLIPSE_95 * (ee * nn - en**2)


def with_truth(recording: Recording) -> Iterator[tuple[Frame, tuple[float, float] | None]]:
    for index, frame in enumerate(recording.frames()):
        yield frame, recording.truth.lat_lon_deg(index, frame.time_s) if recording.truth else None


def timed(
    locate: Callable[[Frame], _Found | Refusal | Answer],
    frame: Frame,
    truth_lat_lon_deg: tuple[float, float] | None,
) -> Row:
    start_s = time.perf_counter()
    answer = locate(frame)
    latency_ms = 1000 * (time.perf_counter() - start_s)
    if not isinstance(answer, Answer):
        return Row(frame.time_s, answer, latency_ms, truth_lat_lon_deg)
    if answer.estimate:
        return Row(frame.time_s, answer.estimate, latency_ms, truth_lat_lon_deg, answer.reason)
    assert answer.reason is not None
    return Row(frame.time_s, answer.reason, latency_ms, truth_lat_lon_deg)


@dataclass(frozen=True)
class Score:
    frames: int
    refusals: Counter[Refusal]
    coasted: Counter[Refusal]
    false_fixes: int
    errors_m: NDArray  # of the poses whose truth is known
    in_ellipse: NDArray  # whether each of those with a covariance has the truth in its 95% ellipse
    variances_m2: NDArray  # of those, east and north together
    latencies_ms: NDArray

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Score":
        errors_m, in_ellipse, variances_m2, false_fixes = [], [], [], 0
        for row in rows:
            if (error_m := row.error_east_north_m) is None:
                continue
            errors_m.append(np.hypot(*error_m))
            false_fixes += int(errors_m[-1] > FALSE_FIX_M and not row.coasting)
            if isinstance(row.answer, Fix):
                covariance_m2 = row.answer.covariance_enu_m2[:2, :2]
                in_ellipse.append(within_ellipse(error_m, covariance_m2))
                variances_m2.append(covariance_m2.trace())
        return cls(
            len(rows),
            Counter(row.answer for row in rows if isinstance(row.answer, Refusal)),
            Counter(row.coasting for row in rows if row.coasting),
            false_fixes,
            np.array(errors_m),
            np.array(in_ellipse),
            np.array(variances_m2),
            np.array([row.latency_ms for row in rows]),
        )

    @property
    def fixes(self) -> int:
        return self.frames - self.refusals.total() - self.coasted.total()

    @property
    def rmse_m(self) -> float:
        return float(np.sqrt(np.mean(self.errors_m**2)))

    @property
    def sigma_m(self) -> float:
        """The RMSE that the covariances claim."""
        return float(np.sqrt(np.mean(self.variances_m2)))

    def summary(self) -> str:
        text = f"{self.fixes} of {self.frames} frames fixed"
        if self.frames:
            text += f", {np.mean(self.latencies_ms):.0f} ms a frame"
        for name, reasons in (("coasted", self.coasted), ("lost", self.refusals)):
            if reasons:
                counts = (f"{count} {reason.value}" for reason, count in reasons.most_common())
                text += f"\n{name}: {', '.join(counts)}"
        if len(self.errors_m):
            text += (
                f"\nerror against truth: median {np.median(self.errors_m):.2f} m, "
                f"RMSE {self.rmse_m:.2f} m, worst {self.errors_m.max():.2f} m, "
                f"{self.false_fixes} false fixes; "
                f"{self.in_ellipse.mean():.0%} inside the 95% ellipse"
            )
        return text
