"""A map being built: a hidden folder beside it, from which an interrupted build goes on."""

import errno
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from uav_vloc import __version__
from uav_vloc.errors import InputError
from uav_vloc.files import draft_for
from uav_vloc.maps.mapfile import FORMAT_VERSION, Arrays, Header, begin_map, seal_map
from uav_vloc.maps.work import Work

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    arrays: Arrays
    scratch: IO[bytes]  # beside the map, since /tmp is often in memory
    work: Work


def unfinished_folder(out: Path) -> Path:
    return out.resolve().with_name(f".{out.resolve().name}.unfinished")


@contextmanager
def drafting(
    out: Path, header: Header, inputs: Sequence[Path], threads: int, scratch_bytes: int = 0
) -> Iterator[Draft]:
    """Yields what to fill in. The map appears at `out` whole, or not at all."""
    with _own_folder(out) as folder, ExitStack() as stack:
        progress = folder / "progress"
        key = _key(header, inputs)
        done_px = _saved_px(folder, key)
        if done_px:
            _log.warning("%s: going on with an interrupted build", out)
        else:
            progress.unlink(missing_ok=True)
        file, scratch = (
            stack.enter_context((folder / name).open("r+b" if done_px else "w+b"))
            for name in ("draft", "scratch")
        )
        arrays = begin_map(file, header)
        _check_room(out, folder, arrays.file_bytes + scratch_bytes)

        def save(done_px: int) -> None:
            for written in (file, scratch):
                os.fsync(written.fileno())
            (folder / "next").write_text(f"{key} {done_px}\n")
            (folder / "next").replace(progress)

        try:
            yield Draft(arrays, scratch, Work(threads, done_px, save))
        except InputError:  # an input has to change, and then none of this is of use
            progress.unlink(missing_ok=True)
            raise
        except KeyboardInterrupt:
            if progress.exists():
                _log.warning("%s: the same command goes on from here, in %s", out, folder.name)
            raise
        seal_map(file, header)
        os.fsync(file.fileno())
        (folder / "draft").replace(out.resolve())
        progress.unlink(missing_ok=True)


@contextmanager
def _own_folder(out: Path) -> Iterator[Path]:
    """It stays only if it has progress to go on from."""
    draft_for(out).unlink()
    folder = unfinished_folder(out)
    folder.mkdir(exist_ok=True)
    try:
        held = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{out}: another process is building it") from None
    with held:
        try:
            yield folder
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"{out}: {error.strerror}; make room, and the same command goes on from here"
            ) from error
        finally:
            if not (folder / "progress").exists():
                shutil.rmtree(folder)


def _key(header: Header, inputs: Sequence[Path]) -> str:
    """A copy can keep a file's size and time of writing, but not its time of change."""
    stats = [(path, path.stat().st_size, path.stat().st_ctime_ns) for path in inputs]
    text = f"{FORMAT_VERSION} {__version__} {header!r} {stats!r}"
    return hashlib.sha256(text.encode()).hexdigest()


def _saved_px(folder: Path, key: str) -> int:
    if not all((folder / name).is_file() for name in ("progress", "draft", "scratch")):
        return 0
    saved_key, _, count = (folder / "progress").read_text("ascii", "replace").strip().partition(" ")
    return int(count) if saved_key == key and count.isdigit() else 0


def _check_room(out: Path, folder: Path, total_bytes: int) -> None:
    needed = total_bytes - sum(512 * path.stat().st_blocks for path in folder.iterdir())
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{out}: building it needs {needed / 1e6:,.0f} MB of disk, "
            f"and {free / 1e6:,.0f} MB are free"
        )
