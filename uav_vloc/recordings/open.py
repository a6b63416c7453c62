"""Whatever the user names as INPUT, as one stream of frames."""

from dataclasses import replace
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.recordings.calibration import fitting_camera
from uav_vloc.recordings.find import find_files
from uav_vloc.recordings.photo_flight import open_photos
from uav_vloc.recordings.recording import Recording
from uav_vloc.recordings.topics import BagSettings
from uav_vloc.recordings.video_flight import open_video
from uav_vloc.settings import Settings


def open_recording(
    path: Path,
    settings: Settings,
    camera_path: Path | None = None,
    map_path: Path | None = None,
    *,
    log_path: Path | None = None,
    log_offset_s: float | None = None,
    enough_px: int | None = None,
) -> Recording:
    """Opens a flight folder, a folder of photos, a photo, a video or a bag, and checks what it can.

    `log_offset_s` is a log's time at the video's first frame. With `enough_px`, photos may come
    smaller than they are stored, but no smaller than that on their longer side.
    """
    if not camera_path and (camera_file := getattr(settings, "camera_file", "")):
        camera_path = Path(camera_file).expanduser()
    found = find_files(path, map_path, log_path)
    if not found.log and (log_path or log_offset_s is not None):
        raise InputError(f"{path}: --log and --log-offset are for a video with its log")
    if not found.images:
        return _open_bag(path, settings, camera_path)
    if stray := settings.model_fields_set - {*Settings.model_fields, "camera_file"}:
        raise InputError(f"{path}: is no bag, so {', '.join(sorted(stray))} cannot apply")
    found = replace(found, camera=camera_path or found.camera)
    if found.are_photos:
        return open_photos(path, found, settings, enough_px)
    return open_video(found, settings, log_offset_s)


def _open_bag(path: Path, settings: Settings, camera_path: Path | None) -> Recording:
    from uav_vloc.recordings.bags.read import BagFlight  # rosbags is slow to import

    values = {name: value for name, value in settings if name in BagSettings.model_fields}
    values["camera_file"] = str(camera_path or "")
    try:
        flight = BagFlight(path, BagSettings.parse(values, "settings"))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    fitting_camera(camera_path, flight.first_bgr)
    return Recording(
        frames=flight.frames,
        outline=flight.frames,
        count=flight.count,
        size_px=flight.first_bgr.shape[1::-1],
        timed=True,
        truth=flight if "gnss" in flight.chosen else None,
        files=(*flight.files, camera_path) if camera_path else flight.files,
        choices=flight.describe(),
        settings=settings,
    )
