"""telemetry.csv: a row a photo, or a log to interpolate for a video."""

import statistics
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.types import Telemetry
from uav_vloc.recordings.table import read_table
from uav_vloc.recordings.timeline import Series, Timeline
from uav_vloc.settings import Settings

# In order of preference.
HEIGHT_COLUMNS = {
    Datum.GROUND: "height_agl_m",
    Datum.TAKEOFF: "height_takeoff_m",
    Datum.SEA_LEVEL: "height_amsl_m",
    Datum.ELLIPSOID: "height_ellipsoid_m",
}
TIME_WORDS = ("time", "timestamp", "stamp", "t")
_COLUMNS = {
    "time_s": TIME_WORDS,
    **dict.fromkeys(HEIGHT_COLUMNS.values(), ("height", "alt", "altitude", "agl")),
    "roll_deg": ("roll",),
    "pitch_deg": ("pitch",),
    "yaw_deg": ("yaw", "heading", "hdg"),
    "tilt_deg": ("tilt",),
}
_SLOWEST_LOG_PERIOD_S = 5.0

Sample = tuple[float | None, Telemetry]  # with its time, if known


def read_telemetry(path: Path, settings: Settings | None = None) -> list[Sample]:
    """With `settings`, as a frame stamped at each row's time has it."""
    samples = []
    rows = read_table(path, _COLUMNS)
    # One datum for the whole file, so that its heights can be interpolated.
    given = (datum for datum, name in HEIGHT_COLUMNS.items() if any(name in row for row in rows))
    datum = next(given, Datum.GROUND)
    for row in rows:
        telemetry = Telemetry(
            roll_deg=row.get("roll_deg"),
            pitch_deg=row.get("pitch_deg"),
            yaw_deg=row.get("yaw_deg"),
            tilt_deg=row.get("tilt_deg"),
            height_m=row.get(HEIGHT_COLUMNS[datum]),
            height_datum=datum,
        )
        samples.append((row.get("time_s"), telemetry))
    return _corrected(samples, settings) if settings else samples


def _corrected(samples: list[Sample], settings: Settings) -> list[Sample]:
    """Adds the heading's offset, and goes back by the camera's delay."""
    times_s = [time_s for time_s, _ in samples if time_s is not None]
    timeline = Timeline(log_gap_s(times_s, settings.max_telemetry_gap_s))
    for time_s, row in samples:
        if time_s is not None and settings.camera_delay_s:
            timeline.add(time_s, row)
    corrected = []
    for time_s, row in samples:
        if time_s is not None and settings.camera_delay_s:
            row = timeline.at(time_s - settings.camera_delay_s)
            row = replace(row, stale=False)  # an empty cell is only unknown
        if row.yaw_deg is not None and settings.yaw_offset_deg:
            row = replace(row, yaw_deg=(row.yaw_deg + settings.yaw_offset_deg) % 360)
        corrected.append((time_s, row))
    return corrected


def log_gap_s(times_s: Iterable[float], max_gap_s: float) -> float:
    """How far from a row a log still holds: a slow, regular log has no gaps."""
    steps_s = [later - earlier for earlier, later in pairwise(sorted(set(times_s)))]
    period_s = statistics.median_low(steps_s or [0.0])
    return max(max_gap_s, 1.1 * period_s if period_s <= _SLOWEST_LOG_PERIOD_S else 0.0)


class TelemetryLog:
    """Telemetry by a video's time. Missing rows make it stale; empty cells are only unknown."""

    def __init__(
        self,
        path: Path,
        max_gap_s: float,
        duration_s: float | None,
        settings: Settings | None = None,
    ) -> None:
        samples = read_telemetry(path, settings)
        timed = [(time_s, row) for time_s, row in samples if time_s is not None]
        if not timed:
            raise InputError(f"{path}: needs time_s, in seconds from the video's first frame")
        timed.sort(key=lambda sample: sample[0])
        gap_s = log_gap_s((time_s for time_s, _ in timed), max_gap_s)
        first_s, last_s = timed[0][0], timed[-1][0]
        if last_s < -gap_s or (duration_s is not None and first_s > duration_s + gap_s):
            raise InputError(
                f"{path}: time_s runs from {first_s:.1f} to {last_s:.1f}, outside the video; "
                "give seconds from its first frame"
            )
        self._timeline, self._rows = Timeline(gap_s), Series(gap_s)
        for time_s, row in timed:
            self._timeline.add(time_s, row)
            self._rows.add(time_s, 0.0)

    def at(self, time_s: float) -> Telemetry:
        return replace(self._timeline.at(time_s), stale=self._rows.at(time_s) is None)
