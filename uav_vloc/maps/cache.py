"""Opening a map, by way of the user's cache when it has to be built first."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from uav_vloc import __version__
from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir
from uav_vloc.maps.build import build_map, rebuild_map
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.dataset import source_files
from uav_vloc.maps.draft import unfinished_folder
from uav_vloc.maps.mapfile import FORMAT_VERSION, is_map_file, map_checksum, read_map
from uav_vloc.nets.extractor import Extractor

_log = logging.getLogger(__name__)


def open_map(path: Path, extractor: Extractor, dem: Path | None = None) -> BuiltMap:
    """Opens a built map or a raster, with this extractor's descriptors.

    `dem` replaces any terrain that a built map has.
    """
    dem_files = source_files(dem) if dem else []
    if not is_map_file(path):

        def build(entry: Path) -> None:
            _log.info("%s: building its map, once", path)
            build_map([path], entry, extractor, dem)

        return _cached(path, dem, _key([*source_files(path), *dem_files], extractor), build)

    built = read_map(path, recall=True)
    if built.weights_identity == extractor.identity and not dem:
        return built

    def rebuild(entry: Path) -> None:
        if built.weights_identity != extractor.identity:
            _log.warning("%s: built with other weights; recomputing its descriptors, once", path)
        rebuild_map(path, entry, extractor, dem)

    return _cached(path, dem, _key(dem_files, extractor, map_checksum(path)), rebuild)


def _key(files: list[Path], extractor: Extractor, checksum: bytes = b"") -> str:
    """By content: sizes and time stamps survive too many ways of replacing a file."""
    key = hashlib.sha256(f"{FORMAT_VERSION} {__version__} {extractor.identity}".encode() + checksum)
    for path in files:
        key.update(f" {path.suffix!r} {path.stat().st_size} ".encode())
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                key.update(chunk)
    return key.hexdigest()[:32]


def _cached(path: Path, dem: Path | None, key: str, build: Callable[[Path], None]) -> BuiltMap:
    """Each source has a folder, which holds its newest map and a link back to it."""
    names = b"\0".join(os.fsencode(file.resolve()) for file in (path, dem) if file)
    folder = cache_dir("maps") / hashlib.sha256(names).hexdigest()[:16]
    entry, link, lock = folder / f"{key}.map", folder / "source", folder / "lock"
    folder.mkdir(exist_ok=True)
    with FileLock(lock):  # a second process waits for the first one's map
        if entry.exists():
            try:
                return read_map(entry, recall=True)
            except InputError:
                _log.warning("%s: its cached map is damaged; building it again", path)
        for superseded in set(folder.iterdir()) - {lock, folder / unfinished_folder(entry).name}:
            if superseded.is_dir() and not superseded.is_symlink():
                shutil.rmtree(superseded)
            else:
                superseded.unlink()
        link.symlink_to(path.resolve())
        for other in folder.parent.iterdir():
            if (other / link.name).is_symlink() and not os.access(other / link.name, os.F_OK):
                shutil.rmtree(other, ignore_errors=True)  # its source is gone
        build(entry)
        return read_map(entry)
