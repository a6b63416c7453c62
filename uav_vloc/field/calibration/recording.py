"""Reads a recording and a map as calibration needs them, and calibrates."""

from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from uav_vloc.field.calibration.anchors import SEARCH_SETTINGS
from uav_vloc.field.calibration.fit import calibrate
from uav_vloc.field.calibration.result import Calibration
from uav_vloc.localize.localizer import Localizer
from uav_vloc.recordings.logs.read import is_log
from uav_vloc.recordings.recording import Recording
from uav_vloc.report.score import with_truth
from uav_vloc.settings import Settings

_MEASURED = ("camera_delay_s", "yaw_offset_deg", "map_offset_east_m", "map_offset_north_m")
_ALIGNED = {"camera_delay_s": "this is the log's error, not the camera's: take it off --log-offset"}


def uncorrected(settings: Settings) -> Settings:
    """To open the recording with: what is being measured must not have been applied already."""
    return settings.model_copy(update=dict.fromkeys(_MEASURED, 0.0))


def calibrate_recording(
    recording: Recording, map_path: Path, settings: Settings, gnss_sigma_m: float
) -> Calibration:
    """`settings` are the user's own. Raises Unusable."""
    elsewhere = _ALIGNED if any(map(is_log, recording.files)) else {}
    given = {name: getattr(settings, name) for name in _MEASURED if name not in elsewhere}
    result = calibrate(
        lambda: tqdm(with_truth(recording), "reading", recording.count, False, disable=None),
        Localizer.open(map_path, recording.settings.model_copy(update=SEARCH_SETTINGS)),
        recording.settings.model_copy(update=given),
        gnss_sigma_m,
    )
    return replace(result, elsewhere=result.elsewhere | elsewhere)
