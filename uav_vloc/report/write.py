"""From a run's files to its report."""

import logging
import os
from os import PathLike
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import check_target
from uav_vloc.localize.localizer import Localizer
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.open import open_recording
from uav_vloc.report import moments
from uav_vloc.report.document import write_page
from uav_vloc.report.logs import LogReader, is_log, last_flight
from uav_vloc.report.series import Series, read_csv
from uav_vloc.settings import Settings

_log = logging.getLogger(__name__)


def write_report(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    map_path: str | PathLike[str] | None = None,
    recording: str | PathLike[str] | None = None,
    target: str | PathLike[str] | None = None,
    target_recording: str | PathLike[str] | None = None,
    camera: str | PathLike[str] | None = None,
    title: str = "Flight report",
    settings: Settings | None = None,
) -> list[Path]:
    """Writes one HTML file, as `uav-vloc report` does. Returns the tables or logs that it shows.

    `source` is a track.csv, a target.csv, a flight log or a folder of logs. `recording` is what a
    table was made from, and gives the frames and GNSS; `target_recording` is for a `target` that
    was made from another.
    """
    source, out, settings = Path(source), Path(out), settings or Settings()
    map_file, camera_file = (Path(path) if path else None for path in (map_path, camera))
    paths = last_flight(source) if source.is_dir() else [source]
    if target:
        paths[1:] = [Path(target)]
    read = [_read(path) for path in paths]
    if target and [series.kind for series, _ in read] != ["localizer", "tracker"]:
        raise InputError(f"{target}: must be the tracker's, and {paths[0]} the localiser's")
    sources = {"localizer": recording, "tracker": target_recording or recording}
    if (recording or target_recording) and all(log for _, log in read):
        raise InputError(f"{paths[0]}: is a flight log, which holds its own frames and GNSS")
    map_file = map_file or _logged_map([log for _, log in read if log])
    opened = {
        series.kind: (open_recording(Path(named), settings, camera_file, map_file), Path(named))
        for series, log in read
        if not log and (named := sources[series.kind])
    }
    frames = (file for each, _ in opened.values() for file in each.files)
    check_target(out, (".html", ".htm"), [*paths, map_file, *frames])

    limit_threads(settings)
    localizer = Localizer.open(map_file, settings) if map_file else None
    built = localizer.map if localizer else None
    shown = []
    for series, log in read:
        found: list[moments.Moment] = []
        if log:
            found += moments.from_log(series, log, built)
        elif series.kind in opened:
            found += moments.from_recording(series, *opened[series.kind], localizer, settings)
        shown.append((series, found))
    write_page(out, shown, built, title, map_file.name if map_file else None)
    return paths


def _read(path: Path) -> tuple[Series, LogReader | None]:
    try:
        log = LogReader(path) if is_log(path) else None
        return log.series() if log else read_csv(path), log
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _logged_map(logs: list[LogReader]) -> Path | None:
    path = next((log.map_path for log in logs if log.map_path), None)
    if path and not os.access(path, os.R_OK):
        _log.warning("%s: the flight's map is not here; name a copy with --map", path)
        return None
    return path
