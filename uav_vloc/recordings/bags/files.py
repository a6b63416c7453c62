"""Which files make a bag. Nothing here imports rosbags, which takes a while."""

import logging
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import read_yaml_mapping

METADATA = "metadata.yaml"
_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")
_log = logging.getLogger(__name__)


def storage_files(path: Path) -> list[Path]:
    """The files that hold messages: this one, or those in this folder."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [f for f in files if f.name.endswith(_SUFFIXES) and not f.name.startswith(".")]


def files_to_read(path: Path) -> list[Path]:
    """Those that a folder's metadata lists, or else all. It warns of what seems to be missing."""
    # A recorder that was stopped while compressing leaves a file in both forms.
    files = [f for f in storage_files(path) if f == path or not _has_plain_twin(f)]
    if path.is_dir():
        names = [file.name.removesuffix(".zstd") for file in files]
        listed = _listed_names(path / METADATA)
        if not set(listed) & set(names):
            _log.warning("%s: has no %s that lists its files; it may be cut off", path, METADATA)
        else:
            files = [file for file, name in zip(files, names, strict=True) if name in listed]
            if missing := [name for name in listed if name not in names]:
                _log.warning("%s: lacks %s; its other files are read", path, ", ".join(missing))
    for file in files:
        if file.suffix == ".bag":
            raise InputError(f"{file}: is a ROS 1 bag; `rosbags-convert` makes a ROS 2 bag of it")
        if file.suffix == ".db3":
            check_sqlite_path(file)
    return files


def check_sqlite_path(path: Path) -> None:
    """rosbags hands SQLite the path as a URI, in which these would lead to another file."""
    if set(str(path)) & set("?#%"):
        raise InputError(f"{path}: the path of a SQLite bag cannot hold ?, # or %")


def _has_plain_twin(file: Path) -> bool:
    return file.suffix == ".zstd" and file.with_suffix("").exists()


def _listed_names(metadata: Path) -> list[str]:
    try:
        paths = read_yaml_mapping(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name.removesuffix(".zstd") for path in paths]
    except (InputError, KeyError, TypeError):
        return []
