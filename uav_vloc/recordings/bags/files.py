"""Which files make a bag. Nothing here imports rosbags, which takes a while."""

from pathlib import Path

from uav_vloc.errors import InputError

METADATA = "metadata.yaml"
_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")


def storage_files(path: Path) -> list[Path]:
    """The files that hold messages: this one, or those in this folder."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [f for f in files if f.name.endswith(_SUFFIXES) and not f.name.startswith(".")]


def check_sqlite_path(path: Path) -> None:
    """rosbags hands SQLite the path as a URI, in which these would lead to another file."""
    if set(str(path)) & set("?#%"):
        raise InputError(f"{path}: the path of a SQLite bag cannot hold ?, # or %")
