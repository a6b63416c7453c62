"""Photos as a recording. Files beside them take the place of what their own tags say."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.frames import ned_from_frd
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings.calibration import fitting_camera
from uav_vloc.recordings.exif import PhotoTags, read_photo_tags
from uav_vloc.recordings.find import Found
from uav_vloc.recordings.lens import binned_camera
from uav_vloc.recordings.photos import cheap_shrink, read_photo
from uav_vloc.recordings.pointing import pointing
from uav_vloc.recordings.recording import Places, Recording, sources_line
from uav_vloc.recordings.telemetry import Sample, read_telemetry
from uav_vloc.recordings.truth import Truth
from uav_vloc.settings import Settings

# Tags are often far off in heading. This tries the stated one first, and then nearly every other.
_GIMBAL_DOUBT = {"yaw_sigma_deg": 44.0, "tilt_sigma_deg": 1.0}
_FIXED_DOUBT = _GIMBAL_DOUBT | {"tilt_sigma_deg": 4.0}  # a wing's attitude lags the shutter
_log = logging.getLogger(__name__)


class _TaggedPlaces:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        return read_photo_tags(self._paths[frame_index]).lat_lon_deg


def open_photos(path: Path, found: Found, settings: Settings, enough_px: int | None) -> Recording:
    paths = found.images
    first_bgr = next((bgr for bgr in map(read_photo, paths) if bgr is not None), None)
    if first_bgr is None:
        raise InputError(f"{path}: has no readable photo")
    camera = fitting_camera(found.camera, first_bgr)
    samples = _row_a_photo(found.telemetry, len(paths), settings)
    timed = any(time_s is not None for time_s, _ in samples)

    lenses, placed, has_gimbal, is_fixed, has_height = set(), 0, False, False, False
    for tags in map(read_photo_tags, paths):
        lenses.add(tags.lens_source)
        placed += tags.lat_lon_deg is not None
        has_gimbal |= tags.gimbal_deg is not None
        is_fixed |= tags.fixed_down
        has_height |= tags.height_takeoff_m is not None
    truth: Places | None = _TaggedPlaces(paths) if placed else None
    if found.truth:
        truth = Truth(found.truth, settings.max_telemetry_gap_s, len(paths), timed)
    sources = sources_line(
        lens=found.camera.name if found.camera else " and ".join(sorted(lenses - {""})),
        telemetry=found.telemetry.name
        if found.telemetry
        else (has_gimbal or is_fixed or has_height) and "XMP",
        positions=found.truth.name if found.truth else placed and "EXIF",
    )
    lines = [sources, *found.strays_lines()]
    if not found.truth and placed < len(paths):
        lines.append(f"{len(paths) - placed} of {len(paths)} photos have no position to score by")
    if (has_gimbal or is_fixed) and not samples:
        doubt = _FIXED_DOUBT if is_fixed else _GIMBAL_DOUBT
        given = settings.model_fields_set
        settings = settings.model_copy(update={k: v for k, v in doubt.items() if k not in given})

    def frames(*, pixels: bool) -> Iterator[Frame]:
        for index, photo in enumerate(paths):
            tags = read_photo_tags(photo)
            time_s, told = samples[index] if samples else (None, _telemetry(tags, settings))
            lens, bgr, shrink = camera or tags.camera, None, 1
            if pixels:
                if enough_px and tags.size_px:
                    shrink = cheap_shrink(photo, max(tags.size_px), enough_px)
                if (bgr := read_photo(photo, shrink=shrink)) is None:
                    _log.warning("%s: is unreadable or cut off", photo)
            yield Frame(bgr, time_s, _shrunk(lens, shrink) if lens and shrink > 1 else lens, told)

    return Recording(
        frames=lambda: frames(pixels=True),
        outline=lambda: frames(pixels=False),
        count=len(paths),
        size_px=first_bgr.shape[1::-1],
        timed=timed,
        truth=truth,
        files=found.files,
        choices="\n".join(lines),
        settings=settings,
    )


@lru_cache(maxsize=4)  # a camera keeps its table of distortion
def _shrunk(camera: Camera, shrink: int) -> Camera:
    size_px = [math.ceil(side / shrink) for side in (camera.width_px, camera.height_px)]
    return binned_camera(camera, size_px, (shrink, shrink))


def _telemetry(tags: PhotoTags, settings: Settings) -> Telemetry:
    """EXIF's altitude is left out: its datum is unknown, and it can be off by a flight's height."""
    ned_from_gimbal = ned_from_frd(*tags.gimbal_deg) if tags.gimbal_deg else None
    # A gimbal that is silent leaves the body's attitude saying nothing of the camera's.
    body_deg = tags.body_deg if tags.gimbal_deg or tags.fixed_down else None
    return pointing(body_deg, ned_from_gimbal, tags.height_takeoff_m, settings.yaw_offset_deg)


def _row_a_photo(path: Path | None, count: int, settings: Settings) -> list[Sample]:
    samples = read_telemetry(path, settings) if path else []
    if path and len(samples) != count:
        raise InputError(
            f"{path}: has {len(samples)} rows for {count} photos; each photo needs one row that "
            "is not all empty"
        )
    return samples
