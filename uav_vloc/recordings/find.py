"""Which files a recording is made of."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.recordings import photos, video
from uav_vloc.recordings.bags.files import METADATA, storage_files
from uav_vloc.recordings.flight import CAMERA, FRAMES, TELEMETRY, TRUTH
from uav_vloc.recordings.logs.read import AUTOPILOT_SUFFIXES, SUBTITLES, is_log

_CARD_FOLDER = re.compile(r"[1-9]\d\d\w{5}|dji_\d+\w*")  # 100MEDIA, DJI_001
_NAMED_STRAYS = 4
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Found:
    """A bag has no images."""

    images: tuple[Path, ...] = ()  # photos, or one video
    camera: Path | None = None
    telemetry: Path | None = None
    truth: Path | None = None
    log: Path | None = None  # subtitles or an autopilot's, for a video
    strays: tuple[Path, ...] = ()

    @property
    def are_photos(self) -> bool:
        return bool(self.images) and self.images[0].suffix.lower() in photos.SUFFIXES

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.images, *filter(None, (self.camera, self.telemetry, self.truth, self.log)))

    def strays_lines(self) -> list[str]:
        names = [path.name for path in self.strays]
        more = f" and {len(names) - _NAMED_STRAYS} more" if len(names) > _NAMED_STRAYS else ""
        listed = ", ".join(names[:_NAMED_STRAYS]) + more
        return [f"left out, as no part of this recording: {listed}"] if names else []


def find_files(path: Path, map_path: Path | None = None, log: Path | None = None) -> Found:
    """The map is no frame, even if it lies among the photos. `log` takes any other's place."""
    try:
        return _of_file(path, log) if path.is_file() else _of_folder(path, map_path, log)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error


def _of_file(path: Path, log: Path | None) -> Found:
    if storage_files(path):
        return Found()
    if path.name == METADATA:
        raise InputError(f"{path}: name the bag's folder instead")
    if is_log(path):
        raise InputError(f"{path}: has no frames; name the video, and give this with --log")
    if (path.parent / TELEMETRY).exists():
        _log.warning("%s: %s is read only if you name the folder", path, TELEMETRY)
    found = Found((path,))
    return found if found.are_photos else replace(found, log=log or _subtitles(path))


def _of_folder(path: Path, map_path: Path | None, log: Path | None) -> Found:
    if (path / METADATA).is_file() and storage_files(path):  # whatever pictures lie beside it
        return Found()
    entries = _entries(path)
    folders = [path, *_card_folders(entries)]
    files = [each for folder in folders for each in _entries(folder).values() if each.is_file()]
    videos = [each for each in files if each.suffix.lower() in video.SUFFIXES]
    images = (
        (photos.list_photos(entries[FRAMES], map_path) if FRAMES in entries else [])
        or [each for each in videos if each.stem.lower() == "video"][:1]
        or photos.list_photos(path, map_path)
        or [photo for folder in folders[1:] for photo in photos.list_photos(folder, map_path)]
    )
    if not images and len(videos) > 1:
        raise InputError(f"{path}: holds {len(videos)} videos; name one of them, as {videos[0]}")
    if not (images or videos):
        if storage_files(path):
            return Found()
        kinds = sorted({each.suffix.lower() for each in files} - {""})
        raise InputError(
            f"{path}: holds no photos, no {FRAMES}/ with photos, no video and no bag"
            + (f"; it has {', '.join(kinds[:_NAMED_STRAYS])} files" if kinds else "")
        )
    camera, telemetry, truth = map(entries.get, (CAMERA, TELEMETRY, TRUTH))
    found = Found(tuple(images or videos), camera, telemetry, truth)
    if not found.are_photos and (log or not found.telemetry):
        found = replace(found, log=log or _only_log(path, files) or _subtitles(found.images[0]))
    used = {each.resolve() for each in (*found.files, map_path) if each}
    strays = (each for each in files if each.resolve() not in used and each.stem.lower() != "map")
    return replace(found, strays=tuple(strays))


def _entries(folder: Path) -> dict[str, Path]:
    return {e.name.lower(): e for e in sorted(folder.iterdir()) if not e.name.startswith(".")}


def _card_folders(entries: dict[str, Path]) -> list[Path]:
    """Where a camera puts its files, seen from its card or from DCIM."""
    if "dcim" in entries and entries["dcim"].is_dir():
        return [entries["dcim"], *_card_folders(_entries(entries["dcim"]))]
    return [e for name, e in entries.items() if _CARD_FOLDER.fullmatch(name) and e.is_dir()]


def _subtitles(clip: Path) -> Path | None:
    named = (clip.with_suffix(suffix) for suffix in (SUBTITLES.upper(), SUBTITLES))
    return next(filter(Path.is_file, named), None)


def _only_log(folder: Path, files: list[Path]) -> Path | None:
    logs = [each for each in files if each.suffix.lower() in AUTOPILOT_SUFFIXES]
    if len(logs) > 1:
        raise InputError(f"{folder}: holds {len(logs)} logs; name the video's with --log")
    return logs[0] if logs else None
