"""From a run's files to its report."""

import logging
import os
from pathlib import Path

import numpy as np

from uav_vloc.api.inputs import open_input
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, check_target, optional_path
from uav_vloc.localize.localizer import Localizer
from uav_vloc.maps.built import BuiltMap
from uav_vloc.nets.runner import limit_threads
from uav_vloc.report import moments
from uav_vloc.report.document import write_page
from uav_vloc.report.logs import LogReader, is_flight_log, last_flight
from uav_vloc.report.series import Series, read_csv
from uav_vloc.settings import Settings

_FAR_M = 20_000.0  # a log may start long after the last fix
_log = logging.getLogger(__name__)


def write_report(
    source: AnyPath,
    out: AnyPath,
    *,
    map_path: AnyPath | None = None,
    recording: AnyPath | None = None,
    target: AnyPath | None = None,
    target_recording: AnyPath | None = None,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
    title: str = "Flight report",
    settings: Settings | None = None,
) -> list[Path]:
    """Writes one HTML file, as `uav-vloc report` does. Returns the tables or logs that it shows.

    `source` is a track.csv, a target.csv, a flight log or a folder of logs. `recording` is what a
    table was made from, and gives the frames and GNSS; `target_recording` is for a `target` that
    was made from another. `camera`, `log` and `log_offset_s` are as for `locate`.
    """
    source, out, settings = Path(source), Path(out), settings or Settings()
    paths = last_flight(source) if source.is_dir() else [source]
    if target:
        paths[1:] = [Path(target)]
    read = [_read(path) for path in paths]
    if target and [series.kind for series, _ in read] != ["localizer", "tracker"]:
        raise InputError(f"{target}: must be the tracker's, and {paths[0]} the localiser's")
    sources = {"localizer": recording, "tracker": target_recording or recording}
    if (recording or target_recording) and all(reader for _, reader in read):
        raise InputError(f"{paths[0]}: is a flight log, which holds its own frames and GNSS")
    map_file = optional_path(map_path) or _logged_map([reader for _, reader in read if reader])
    opened = {
        series.kind: (open_input(named, settings, camera, log, log_offset_s, map_file), Path(named))
        for series, reader in read
        if not reader and (named := sources[series.kind])
    }
    frames = (file for each, _ in opened.values() for file in each.files)
    check_target(out, (".html", ".htm"), [*paths, map_file, *frames])

    limit_threads(settings)
    localizer = Localizer.open(map_file, settings) if map_file else None
    built = localizer.map if localizer else None
    if built and not _reaches(read[0][0], built):
        raise InputError(f"{map_file}: is not the map of {paths[0]}, which lies far outside it")
    shown = []
    for series, reader in read:
        found: list[moments.Moment] = []
        if reader:
            found += moments.from_log(series, reader, built)
        elif series.kind in opened:
            found += moments.from_recording(series, *opened[series.kind], localizer)
        shown.append((series, found))
    write_page(out, shown, built, title, map_file.name if map_file else None)
    return paths


def _reaches(series: Series, built: BuiltMap) -> bool:
    """Whether the first position, if there is one, is near the map."""
    places_deg = np.column_stack([series["lat_deg"], series["lon_deg"]])
    if not len(known_deg := places_deg[np.isfinite(places_deg).all(1)]):
        return True
    return built.off_by_m(*built.grid.to_east_north_m(*known_deg[0])) < _FAR_M


def _read(path: Path) -> tuple[Series, LogReader | None]:
    try:
        log = LogReader(path) if is_flight_log(path) else None
        return log.series() if log else read_csv(path), log
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _logged_map(logs: list[LogReader]) -> Path | None:
    path = next((log.map_path for log in logs if log.map_path), None)
    if path and not os.access(path, os.R_OK):
        _log.warning("%s: the flight's map is not here; name a copy with --map", path)
        return None
    return path
