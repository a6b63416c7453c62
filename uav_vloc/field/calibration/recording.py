"""Opens a recording and a map as calibration needs them, and calibrates."""

from collections.abc import Callable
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

# What is being measured must not have been applied to the frames or the map already.
_MEASURED = ("camera_delay_s", "yaw_offset_deg", "map_offset_east_m", "map_offset_north_m")
_ALIGNED = {"camera_delay_s": "this is the log's error, not the camera's: take it off --log-offset"}


class Calibrator:
    def __init__(self, opened: Callable[[Settings], Recording], settings: Settings) -> None:
        """`opened` opens the recording with the settings that it is given."""
        self.recording = opened(settings.model_copy(update=dict.fromkeys(_MEASURED, 0.0)))
        self._given = {name: getattr(settings, name) for name in _MEASURED}

    def run(self, map_path: Path, gnss_sigma_m: float) -> Calibration:
        """Raises Unusable."""
        recording, settings = self.recording, self.recording.settings
        logged = any(map(is_log, recording.files))
        given = self._given | (dict.fromkeys(_ALIGNED, 0.0) if logged else {})
        result = calibrate(
            lambda: tqdm(with_truth(recording), "reading", recording.count, False, disable=None),
            Localizer.open(map_path, settings.model_copy(update=SEARCH_SETTINGS)),
            settings.model_copy(update=given),
            gnss_sigma_m,
        )
        return replace(result, elsewhere=result.elsewhere | _ALIGNED) if logged else result
