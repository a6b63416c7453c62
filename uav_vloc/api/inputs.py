"""Opening what the commands call INPUT."""

from collections.abc import Iterator
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, optional_path
from uav_vloc.localize.types import Frame
from uav_vloc.recordings import facts
from uav_vloc.recordings.logs.read import is_log, read_log
from uav_vloc.recordings.open import Recording, open_recording
from uav_vloc.settings import Settings


def open_input(
    source: AnyPath,
    settings: Settings | None,
    camera: AnyPath | None,
    log: AnyPath | None,
    log_offset_s: float | None,
    map_path: AnyPath | None = None,
    enough_px: int | None = None,
) -> Recording:
    return open_recording(
        Path(source),
        settings or Settings(),
        optional_path(camera),
        optional_path(map_path),
        log_path=optional_path(log),
        log_offset_s=log_offset_s,
        enough_px=enough_px,
    )


def read_frames(
    source: AnyPath,
    *,
    settings: Settings | None = None,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
) -> Iterator[Frame]:
    """The frames of any INPUT of the commands, each with its time, camera and telemetry."""
    return open_input(source, settings, camera, log, log_offset_s).frames()


def describe(
    source: AnyPath,
    *,
    settings: Settings | None = None,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
) -> list[str]:
    """What a recording, a log or a map holds and lacks, as `uav-vloc info` says it."""
    source, settings = Path(source), settings or Settings()
    if not (is_log(source) or facts.is_map(source)):
        return list(facts.recording_facts(open_input(source, settings, camera, log, log_offset_s)))
    for option, value in (("--camera", camera), ("--log", log), ("--log-offset", log_offset_s)):
        if value is not None:
            raise InputError(f"{option} does not apply to a log or a map; leave it out")
    if is_log(source):
        return list(facts.log_facts(read_log(source, settings.max_telemetry_gap_s)))
    return list(facts.map_facts(source))
