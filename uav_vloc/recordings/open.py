"""Whatever the user names as INPUT, as one stream of frames."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings import photos, video
from uav_vloc.recordings.bags.files import METADATA, storage_files
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.recordings.flight import CAMERA, FRAMES, TELEMETRY, TRUTH
from uav_vloc.recordings.telemetry import Sample, TelemetryLog, read_telemetry
from uav_vloc.recordings.topics import BagSettings
from uav_vloc.recordings.truth import Truth
from uav_vloc.settings import Settings

_log = logging.getLogger(__name__)


class Places(Protocol):
    def lat_lon_deg(self, frame_index: int, time_s: float | None) -> tuple[float, float] | None:
        """Where the vehicle really was at a frame that has been read, if that is known."""


@dataclass(frozen=True)
class Recording:
    frames: Callable[[], Iterator[Frame]]  # each call starts again, decoding a frame at a time
    count: int | None  # a video's is what its header states
    truth: Places | None
    files: tuple[Path, ...]  # every file that is read
    choices: str = ""  # a line for the user: which of a bag's topics are read


def open_recording(
    path: Path, settings: Settings, camera_path: Path | None = None, map_path: Path | None = None
) -> Recording:
    """Opens a flight folder, a folder of photos, a photo, a video or a bag, and checks what it can.

    The map is no frame, even if it lies among the photos.
    """
    if not camera_path and (camera_file := getattr(settings, "camera_file", "")):
        camera_path = Path(camera_file).expanduser()
    try:
        images, beside = _find_files(path, map_path)
        if not images:
            return _open_bag(path, settings, camera_path)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    if stray := settings.model_fields_set - {*Settings.model_fields, "camera_file"}:
        raise InputError(f"{path}: is no bag, so {', '.join(sorted(stray))} cannot apply")
    if camera_path:
        beside[CAMERA] = camera_path
    gap_s = settings.max_telemetry_gap_s
    files = (*images, *beside.values())

    if images[0].suffix.lower() in photos.SUFFIXES:
        first_bgr = next((bgr for bgr in map(photos.read_photo, images) if bgr is not None), None)
        if first_bgr is None:
            raise InputError(f"{path}: has no readable photo")
        camera = _fitting_camera(beside.get(CAMERA), first_bgr)
        samples = _row_a_photo(beside.get(TELEMETRY), len(images), settings)
        timed = any(time_s is not None for time_s, _ in samples)
        truth = Truth(beside[TRUTH], gap_s, len(images), timed) if TRUTH in beside else None
        return Recording(lambda: _photo_frames(images, camera, samples), len(images), truth, files)

    clip = video.Video(images[0])
    camera = _fitting_camera(beside.get(CAMERA), clip.first_bgr)
    table = beside.get(TELEMETRY)
    log = TelemetryLog(table, gap_s, clip.duration_s, settings) if table else None
    truth = Truth(beside[TRUTH], gap_s, None, True) if TRUTH in beside else None
    return Recording(lambda: _video_frames(clip, camera, log), clip.count, truth, files)


def _find_files(path: Path, map_path: Path | None) -> tuple[list[Path], dict[str, Path]]:
    """The photos or the one video, and the flight folder's other files by their usual names.

    A bag has neither.
    """
    if path.is_file():
        if storage_files(path):
            return [], {}
        if path.name == METADATA:
            raise InputError(f"{path}: name the bag's folder instead")
        if (path.parent / TELEMETRY).exists():
            _log.warning("%s: %s is read only if you name the folder", path, TELEMETRY)
        return [path], {}
    if (path / METADATA).is_file() and storage_files(path):  # whatever pictures lie beside it
        return [], {}
    entries = {e.name.lower(): e for e in sorted(path.iterdir()) if not e.name.startswith(".")}
    beside = {name: entries[name] for name in (CAMERA, TELEMETRY, TRUTH) if name in entries}
    videos = [entry for entry in entries.values() if entry.suffix.lower() in video.SUFFIXES]
    images = (
        (photos.list_photos(entries[FRAMES], map_path) if FRAMES in entries else [])
        or [entry for entry in videos if entry.stem.lower() == "video"][:1]
        or photos.list_photos(path, map_path)
    )
    if not images and len(videos) > 1:
        raise InputError(f"{path}: holds {len(videos)} videos; name one of them")
    if not (images or videos or storage_files(path)):
        raise InputError(f"{path}: holds no photos, no {FRAMES}/ with photos, no video and no bag")
    return images or videos, beside


def _open_bag(path: Path, settings: Settings, camera_path: Path | None) -> Recording:
    from uav_vloc.recordings.bags.read import BagFlight  # rosbags is slow to import

    values = {name: value for name, value in settings if name in BagSettings.model_fields}
    values["camera_file"] = str(camera_path or "")
    flight = BagFlight(path, BagSettings.parse(values, "settings"))
    _fitting_camera(camera_path, flight.first_bgr)
    files = (*flight.files, camera_path) if camera_path else flight.files
    truth = flight if "gnss" in flight.chosen else None
    return Recording(flight.frames, flight.count, truth, files, flight.describe())


def _fitting_camera(path: Path | None, bgr: NDArray) -> Camera | None:
    if path is None:
        return None
    camera = read_camera(path)
    height_px, width_px = bgr.shape[:2]
    if (camera.width_px, camera.height_px) != (width_px, height_px):
        raise InputError(
            f"{path}: is a calibration for {camera.width_px} x {camera.height_px} images, "
            f"but the frames are {width_px} x {height_px}"
        )
    return camera


def _row_a_photo(path: Path | None, count: int, settings: Settings) -> list[Sample]:
    if path is None:
        return [(None, Telemetry())] * count
    samples = read_telemetry(path, settings)
    if len(samples) != count:
        raise InputError(
            f"{path}: has {len(samples)} rows for {count} photos; each photo needs one row that "
            "is not all empty"
        )
    return samples


def _photo_frames(
    paths: list[Path], camera: Camera | None, samples: list[Sample]
) -> Iterator[Frame]:
    for path, (time_s, telemetry) in zip(paths, samples, strict=True):
        bgr = photos.read_photo(path)
        if bgr is None:
            _log.warning("%s: is unreadable or cut off", path)
        yield Frame(bgr, time_s, camera, telemetry)


def _video_frames(
    clip: video.Video, camera: Camera | None, log: TelemetryLog | None
) -> Iterator[Frame]:
    for bgr, time_s in clip:
        yield Frame(bgr, time_s, camera, log.at(time_s) if log else Telemetry())
