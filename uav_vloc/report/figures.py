"""What a report says of a series before any plot: its time axis and its headline figures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.types import JUMP_S
from uav_vloc.report.score import FALSE_FIX_M, within_ellipse
from uav_vloc.report.series import COAST, GOOD, LOST, Series


class Figure(NamedTuple):
    label: str
    value: str
    note: str
    alarming: bool = False


def elapsed_s(series: Series) -> NDArray | None:
    """From the first row, never falling. None if a time is missing or the clock jumped back."""
    times_s = series["time_s"]
    rising_s = np.maximum.accumulate(times_s)
    usable = np.all(rising_s - times_s <= JUMP_S) and rising_s[-1] > rising_s[0]
    return rising_s - rising_s[0] if usable else None


def headlines(series: Series) -> list[Figure]:
    good, coast, lost = (int(np.sum(series.states == state)) for state in (GOOD, COAST, LOST))
    share = _percent(good, len(series))
    if series.kind == "tracker":
        placed = int(np.isfinite(series["lat_deg"]).sum())
        figures = [
            Figure("Tracked", share, f"{good:,} of {len(series):,} frames"),
            Figure("With coordinates", _percent(placed, len(series)), f"{placed:,} frames"),
        ]
    else:
        figures = [
            Figure("Fixed", share, f"{good:,} fix, {coast:,} coast, {lost:,} lost"),
            *_against_gnss(series),
        ]
    if len(latencies_ms := series["latency_ms"][np.isfinite(series["latency_ms"])]):
        median_ms, high_ms = np.percentile(latencies_ms, (50, 95))
        figures.append(
            Figure("Median latency", f"{median_ms:.1f} ms", f"95% within {high_ms:.0f} ms")
        )
    return figures


def _against_gnss(series: Series) -> list[Figure]:
    errors_east_north_m = series.errors_east_north_m()
    known = np.isfinite(errors_east_north_m).all(1)
    if not known.any():
        return [Figure("Error against GNSS", "unknown", "no frame has both a pose and GNSS")]
    errors_m = np.hypot(*errors_east_north_m[known].T)
    spread = f"RMSE {np.sqrt(np.mean(errors_m**2)):.2f} m, worst {errors_m.max():.2f} m"
    false_fixes = int(np.sum((errors_m > FALSE_FIX_M) & (series.states[known] == GOOD)))
    inside = within_ellipse(errors_east_north_m[known], series.covariances_en_m2[known])
    return [
        Figure("Median error", f"{np.median(errors_m):.2f} m", spread),
        Figure(
            "False fixes",
            f"{false_fixes:,}",
            f"over {FALSE_FIX_M:.0f} m from GNSS",
            false_fixes > 0,
        ),
        Figure(
            "In the 95% ellipse",
            _percent(inside.sum(), len(inside)),
            f"of {len(inside):,} poses with GNSS",
        ),
    ]


def _percent(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    if part in (0, whole):
        return f"{part / whole:.0%}"
    return f"{min(max(part / whole, 0.001), 0.999):.1%}"
