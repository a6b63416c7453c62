"""Telemetry that arrives at its own times, looked up at a frame's time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry

_Value = TypeVar("_Value")


def blend(start: Any, end: Any, share: float) -> Any:
    """Between two numbers or arrays."""
    return start * (1 - share) + end * share  # their difference may overflow


class Samples(Generic[_Value]):
    """Values against time. They may come in any order; of two at one time, the later wins."""

    def __init__(
        self,
        max_gap_s: float,
        keep_s: float | None = None,
        between: Callable[[_Value, _Value, float], _Value] = blend,
    ) -> None:
        self._max_gap_s, self._keep_s, self._between = max_gap_s, keep_s, between
        self._times_s: list[float] = []
        self._values: list[_Value] = []
        self._last_added_s = 0.0

    def load(self, times_s: Any, values: Any) -> None:
        """Takes arrays in order of time as they are. Nothing can be added afterwards."""
        self._times_s, self._values = times_s, values

    def __len__(self) -> int:
        return len(self._times_s)

    def clear(self) -> None:
        self._times_s.clear()
        self._values.clear()

    def add(self, time_s: float, value: _Value) -> None:
        same = slice(bisect_left(self._times_s, time_s), bisect_right(self._times_s, time_s))
        self._times_s[same], self._values[same] = [time_s], [value]
        if self._keep_s is not None:
            # It takes two stamps in a row to move the window, so one wild stamp erases nothing.
            early_s, late_s = sorted((self._last_added_s, time_s))
            start = bisect_left(self._times_s, early_s - self._keep_s)
            end = bisect_right(self._times_s, late_s + self._keep_s)
            for samples in (self._times_s, self._values):
                del samples[end:], samples[:start]
        self._last_added_s = time_s

    def at(self, time_s: float) -> _Value | None:
        """The value at a time, or None if no sample lies within the gap allowed."""
        after = bisect_left(self._times_s, time_s)
        around = slice(max(after - 1, 0), after + 1)
        times_s, values = self._times_s[around], self._values[around]
        ages_s = [abs(time_s - sample_s) for sample_s in times_s]
        if not any(age_s <= self._max_gap_s for age_s in ages_s):
            return None
        if len(values) == 1 or not min(ages_s) or sum(ages_s) > 2 * self._max_gap_s:
            return values[ages_s.index(min(ages_s))]
        return self._between(values[0], values[1], ages_s[0] / sum(ages_s))

    def along(self, time_s: float, reach_s: float) -> _Value | None:
        """For what moves too fast to hold a sample: on the line through two in a row.

        They are at most twice the gap apart. The line runs on for `reach_s` after the second.
        """
        end = bisect_left(self._times_s, time_s)
        if end < len(self) and self._times_s[end] == time_s:
            return self._values[end]
        end = min(end, len(self) - 1)
        if end < 1:
            return None
        start_s, end_s = self._times_s[end - 1 : end + 1]
        if end_s - start_s > 2 * self._max_gap_s or time_s > end_s + reach_s:
            return None
        share = (time_s - start_s) / (end_s - start_s)
        return self._between(self._values[end - 1], self._values[end], share)

    def newest_s(self) -> float:
        return self._times_s[-1] if len(self) else -math.inf


class Series(Samples[float]):
    """One number against time. What is unknown or not finite is left out.

    `lowest_deg` marks an angle: it turns the short way round, within 360 degrees from there.
    """

    def __init__(
        self, max_gap_s: float, keep_s: float | None = None, lowest_deg: float | None = None
    ) -> None:
        super().__init__(max_gap_s, keep_s, blend if lowest_deg is None else self._turned)
        self._lowest_deg = lowest_deg

    def add(self, time_s: float, value: float | None) -> None:
        if value is not None and math.isfinite(time_s) and math.isfinite(value):
            super().add(time_s, self._wrapped(value))

    def _turned(self, start_deg: float, end_deg: float, share: float) -> float:
        return self._wrapped(start_deg + math.remainder(end_deg - start_deg, 360) * share)

    def _wrapped(self, value: float) -> float:
        lowest = self._lowest_deg
        if lowest is None or lowest <= value < lowest + 360:
            return value
        return (value - lowest) % 360 % 360 + lowest  # the first can round up to 360


class Timeline:
    """Attitude, tilt and height. `keep_s` is how much history to keep. Not thread-safe."""

    def __init__(self, max_gap_s: float, keep_s: float | None = None) -> None:
        self._roll, self._pitch, self._tilt = (Series(max_gap_s, keep_s, -180) for _ in range(3))
        self._yaw = Series(max_gap_s, keep_s, 0)
        self._height = Series(max_gap_s, keep_s)
        self._datum = Datum.GROUND
        self._all = (self._roll, self._pitch, self._yaw, self._tilt, self._height)

    def add(self, time_s: float, row: Telemetry) -> None:
        self.add_attitude(time_s, row.roll_deg, row.pitch_deg, row.yaw_deg)
        self._tilt.add(time_s, row.tilt_deg)
        self.add_height(time_s, row.height_m, row.height_datum)

    def add_attitude(
        self, time_s: float, roll_deg: float | None, pitch_deg: float | None, yaw_deg: float | None
    ) -> None:
        self._roll.add(time_s, roll_deg)
        self._pitch.add(time_s, pitch_deg)
        self._yaw.add(time_s, yaw_deg)

    def add_height(self, time_s: float, height_m: float | None, datum: Datum) -> None:
        """Heights above another datum are forgotten: the two cannot be interpolated."""
        if datum is not self._datum and height_m is not None and math.isfinite(time_s + height_m):
            self._height.clear()
            self._datum = datum
        self._height.add(time_s, height_m)

    def clear(self) -> None:
        for series in self._all:
            series.clear()

    def at(self, time_s: float) -> Telemetry:
        """What never reported is None. What has, but not near this time, is None and stale."""
        values = [series.at(time_s) for series in self._all]
        stale = any(value is None and len(s) for value, s in zip(values, self._all, strict=True))
        roll_deg, pitch_deg, yaw_deg, tilt_deg, height_m = values
        return Telemetry(roll_deg, pitch_deg, yaw_deg, tilt_deg, height_m, self._datum, stale)
