"""Where things are cached, and how files are read, and written whole or not at all.

Even `uav-vloc --help` imports this, so libraries are imported where they are used.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uav_vloc.errors import InputError

AnyPath = str | os.PathLike[str]
PICTURES = (".png", ".jpg", ".jpeg")


def optional_path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)


def cache_dir(kind: str) -> Path:
    """The user's cache folder for one kind of thing, created on demand."""
    import platformdirs

    root = os.environ.get("UAV_VLOC_CACHE") or platformdirs.user_cache_dir("uav_vloc")
    folder = Path(root) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def draft_for(path: Path) -> Path:
    """A new, empty, hidden file beside `path`, with the same suffix."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a plain file; name a file to write")
    target = path.resolve()
    draft = target.with_name(f".{target.stem}.{os.urandom(4).hex()}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    return draft


def check_target(target: Path, suffixes: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work, a file that could not be written or that is to be read."""
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError(f"{target}: name a {' or '.join(suffixes)} file to write")
    for path in filter(None, inputs):
        if target.resolve() == path.resolve() or (
            target.exists() and path.exists() and target.samefile(path)
        ):
            raise InputError(f"{target}: is one of the inputs; name another file to write")
    draft_for(target).unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft file that takes the place of `path` on success."""
    draft = draft_for(path)
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    """The names and values at the top of a YAML file."""
    import yaml

    try:
        with path.open("rb") as file:
            content = yaml.safe_load(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: should hold lines of `name: value`")
    return content or {}
