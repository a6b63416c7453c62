"""A race's results as figures, and as a table."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from uav_vloc.bench.race import OURS, Result
from uav_vloc.report.score import Score

Figures = dict[str, float | None]
_COLUMNS = {
    "frames": ("frames", "{:.0f}"),
    "fixed": ("fixed", "{:.1%}"),
    "within": ("within {within_m:g} m", "{:.1%}"),
    "median_error_m": ("median error", "{:.2f} m"),
    "in_ellipse": ("in 95% ellipse", "{:.1%}"),
    "false_fixes": ("false fixes", "{:.0f}"),
    "off_map_frames": ("off-map frames", "{:.0f}"),
    "off_map_fixes": ("off-map fixes", "{:.0f}"),
    "median_ms": ("median", "{:.1f} ms"),
    "p95_ms": ("p95", "{:.1f} ms"),
    "time_ratio": ("time / ours", "{:.2f}"),
    "peak_mb": ("peak memory", "{:.0f} MB"),
}


def figures(results: Mapping[str, Result], within_m: float) -> dict[str, Figures]:
    """Latency is over the frames on the map. A figure that the run cannot give is None."""
    ours_ms = _percentile(Score.of(results[OURS].on_map).latencies_ms, 50)
    found: dict[str, Figures] = {}
    for name, result in results.items():
        if not result.on_map:
            continue
        score, off_map = Score.of(result.on_map), Score.of(result.off_map)
        scored = sum(row.truth_lat_lon_deg is not None for row in result.on_map)
        median_ms = _percentile(score.latencies_ms, 50)
        found[name] = {
            "frames": score.frames,
            "fixed": score.fixes / score.frames,
            "within": float((score.errors_m <= within_m).sum() / scored) if scored else None,
            "median_error_m": _percentile(score.errors_m, 50),
            "in_ellipse": float(score.in_ellipse.mean()) if len(score.in_ellipse) else None,
            "false_fixes": score.false_fixes if scored else None,
            "off_map_frames": off_map.frames or None,
            "off_map_fixes": off_map.fixes if off_map.frames else None,
            "median_ms": median_ms,
            "p95_ms": _percentile(score.latencies_ms, 95),
            "time_ratio": median_ms / ours_ms if median_ms and ours_ms else None,
            "peak_mb": result.peak_mb,
        }
    return found


def table(by_method: Mapping[str, Figures], within_m: float) -> str:
    titled = {key: (t.format(within_m=within_m), form) for key, (t, form) in _COLUMNS.items()}
    return markdown(by_method, titled)


def markdown(by_method: Mapping[str, Figures], titled: Mapping[str, tuple[str, str]]) -> str:
    """A column a method, and a row for each figure's title and format."""
    rows = [["", *by_method]]
    for key, (title, form) in titled.items():
        values = [method[key] for method in by_method.values()]
        if any(value is not None for value in values):
            cells = ["" if value is None else form.format(value) for value in values]
            rows.append([title, *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _percentile(values: NDArray, percent: float) -> float | None:
    return float(np.percentile(values, percent)) if len(values) else None
