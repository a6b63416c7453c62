"""Where a recording was flown, by its own GNSS: for choosing a map, never for locating."""

from dataclasses import dataclass
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.recordings.find import Found, find_files
from uav_vloc.recordings.logs.read import is_log, read_log
from uav_vloc.recordings.open import open_recording
from uav_vloc.settings import Settings


@dataclass(frozen=True)
class Flown:
    lat_lon_deg: list[tuple[float, float]]  # never empty
    heights_m: list[tuple[float, Datum]]  # as many as are known


def recorded_positions(path: Path, settings: Settings) -> Flown:
    """Of any INPUT, or of subtitles or a log alone. A log counts whole, so needs no aligning."""
    found = Found(log=path) if is_log(path) else find_files(path)
    if found.log and not found.truth:
        logged = read_log(found.log, settings.max_telemetry_gap_s)
        places = [(lat_deg, lon_deg) for lat_deg, lon_deg in logged.path_deg.tolist()]
        heights_m = [(each, Datum.TAKEOFF) for (each,) in logged.height_takeoff_m.values.tolist()]
    else:
        recording, places, heights_m = open_recording(path, settings), [], []
        for index, frame in enumerate(recording.outline()):
            if recording.truth and (place := recording.truth.lat_lon_deg(index, frame.time_s)):
                places.append(place)
            if frame.telemetry.height_m is not None:
                heights_m.append((frame.telemetry.height_m, frame.telemetry.height_datum))
    if not places:
        raise InputError(f"{path}: holds no positions: no GNSS in tags, a log or truth.csv")
    return Flown(places, heights_m)
