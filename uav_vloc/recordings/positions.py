"""Where a recording was flown, by its own GNSS: for choosing a map, never for locating."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.recordings.find import Found, find_files
from uav_vloc.recordings.logs.read import is_log, read_log
from uav_vloc.recordings.open import open_recording
from uav_vloc.settings import Settings


@dataclass(frozen=True)
class Flown:
    lat_lon_deg: NDArray  # (N, 2), N > 0
    heights_m: NDArray  # above the ground or take-off; as many as are known, perhaps none


def recorded_positions(path: Path) -> Flown:
    """Of any INPUT, or of subtitles or a log alone. A video's log counts whole."""
    settings = Settings()
    found = Found(log=path) if is_log(path) else find_files(path)
    if found.log and not found.truth:
        logged = read_log(found.log, settings.max_telemetry_gap_s)
        flown = Flown(logged.path_deg, logged.height_takeoff_m.values[:, 0])
    else:
        recording, places, heights_m = open_recording(path, settings), [], []
        for index, frame in enumerate(recording.outline()):
            told, truth = frame.telemetry, recording.truth
            if truth and (place := truth.lat_lon_deg(index, frame.time_s)):
                places.append(place)
            if told.height_m is not None and told.height_datum in (Datum.GROUND, Datum.TAKEOFF):
                heights_m.append(told.height_m)
        flown = Flown(np.array(places), np.array(heights_m))
    if not len(flown.lat_lon_deg):
        raise InputError(f"{path}: has no recorded positions: no GNSS tags, log or truth.csv")
    return flown
