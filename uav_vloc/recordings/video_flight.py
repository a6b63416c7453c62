"""A video as a recording, with its telemetry.csv, its subtitles or an autopilot's log."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings.calibration import fitting_camera
from uav_vloc.recordings.find import Found
from uav_vloc.recordings.lens import Size, focal_from_35mm_px, stated_camera
from uav_vloc.recordings.logs.logged import Logged
from uav_vloc.recordings.logs.read import SUBTITLES, read_log
from uav_vloc.recordings.recording import Places, Recording, sources_line
from uav_vloc.recordings.telemetry import TelemetryLog
from uav_vloc.recordings.truth import Truth
from uav_vloc.recordings.video import Video
from uav_vloc.settings import Settings

_SLACK_S = 2.5  # subtitles that come once a second start late and end early
_CROPPED_SIGMA = 0.25  # some video modes crop the sensor and still state its focal length
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Aligned:
    """A log by the video's time."""

    logged: Logged
    offset_s: float  # the log's time at the first frame
    yaw_offset_deg: float

    def at(self, time_s: float) -> Telemetry:
        return self.logged.telemetry(time_s + self.offset_s, self.yaw_offset_deg)

    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        return None if time_s is None else self.logged.lat_lon_deg(time_s + self.offset_s)

    def camera(self, time_s: float, size_px: Size) -> Camera | None:
        focal = self.logged.focal_35mm.at(time_s + self.offset_s)
        return None if focal is None else _film_camera(size_px, round(float(focal[0]), 2))


def open_video(found: Found, settings: Settings, offset_s: float | None) -> Recording:
    clip, gap_s = Video(found.images[0]), settings.max_telemetry_gap_s
    camera, size_px = fitting_camera(found.camera, clip.first_bgr), clip.first_bgr.shape[1::-1]
    lines = found.strays_lines()
    truth: Places | None = Truth(found.truth, gap_s, None, True) if found.truth else None
    log = _align(found.log, clip, camera, settings, offset_s) if found.log else None
    told: TelemetryLog | _Aligned | None = log
    if log and not truth and log.logged.places_deg:
        truth = log
    if log and log.offset_s:
        lines.append(f"the video starts {log.offset_s:.3f} s into its log (--log-offset)")
    if log and log.logged.focal_35mm and not camera:
        lines.append(
            "oblique frames need --camera: a video may be cropped from the lens that its "
            "subtitles state"
        )
    if log and not (log.logged.gimbal or log.logged.body):
        lines.append(
            "the subtitles do not say where the camera looks: it is taken to be "
            f"{settings.tilt_deg:g} degrees up from straight down (--set tilt_deg=...)"
        )
    if found.telemetry and not log:
        told = TelemetryLog(found.telemetry, gap_s, clip.duration_s, settings)
    sources = {
        "lens": found.camera or (log and log.logged.focal_35mm and found.log),
        "telemetry": found.log or found.telemetry,
        "positions": found.truth or (truth and found.log),
    }
    lines.insert(0, sources_line(**{k: isinstance(v, Path) and v.name for k, v in sources.items()}))

    def frames(pictures: Iterable[tuple[NDArray | None, float]]) -> Iterator[Frame]:
        for bgr, time_s in pictures:
            lens = camera or (log.camera(time_s, size_px) if log else None)
            yield Frame(bgr, time_s, lens, told.at(time_s) if told else Telemetry())

    def outline() -> Iterable[tuple[NDArray | None, float]]:
        if clip.count is None:
            return clip
        return ((None, index * clip.period_s) for index in range(clip.count))

    return Recording(
        frames=lambda: frames(clip),
        outline=lambda: frames(outline()),
        count=clip.count,
        size_px=size_px,
        timed=True,
        truth=truth,
        files=found.files,
        choices="\n".join(lines),
        settings=settings,
    )


def _align(
    path: Path, clip: Video, camera: Camera | None, settings: Settings, offset_s: float | None
) -> _Aligned:
    logged = read_log(path, settings.max_telemetry_gap_s)
    if offset_s is None and path.suffix.lower() != SUBTITLES:
        from uav_vloc.recordings.logs.sync import find_offset_s  # scipy.signal is slow to import

        try:
            offset_s = find_offset_s(clip, camera, logged, settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    offset_s = offset_s or 0.0
    first_s, last_s = (time_s - offset_s for time_s in logged.span_s)
    duration_s = clip.duration_s or math.inf
    if not (last_s >= -_SLACK_S and first_s <= duration_s + _SLACK_S):
        raise InputError(
            f"{path}: runs from {first_s:.1f} to {last_s:.1f} s of the video, which is outside it"
        )
    if not logged.is_empty and (first_s > _SLACK_S or last_s + _SLACK_S < duration_s < math.inf):
        _log.warning(
            "%s: is cut off or short: it covers %.0f to %.0f s of the video's %.0f s",
            *(path, max(first_s, 0), min(last_s, duration_s), duration_s),
        )
    return _Aligned(logged, offset_s, settings.yaw_offset_deg)


@lru_cache(maxsize=4)
def _film_camera(size_px: Size, focal_35mm: float) -> Camera | None:
    focal_px = focal_from_35mm_px(size_px, focal_35mm)
    return stated_camera(size_px, (focal_px, focal_px), focal_sigma=_CROPPED_SIGMA)
