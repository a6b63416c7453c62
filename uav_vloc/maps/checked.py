"""Which files have been read through and found whole, so that a large one need not be again."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from uav_vloc.files import cache_dir

LARGE_BYTES = 200_000_000  # a smaller file is checked in a fraction of a second


def is_whole(file: IO[bytes], vital: bytes, check: Callable[[], bool], *, recall: bool) -> bool:
    """What `check` says; or with `recall`, what it said before of this same large file.

    Any write or copy gives a file a new time of change. A failing disk does not, so the `vital`
    part of its content must be the same too.
    """
    stat = os.fstat(file.fileno())
    if stat.st_size < LARGE_BYTES:
        return check()
    state = repr((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode()
    mark = hashlib.sha256(state + vital).digest()
    with suppress(OSError):  # no record yet
        if recall and _record(file).read_bytes() == mark:
            return True
    whole = check()
    with suppress(OSError):  # a vehicle's disk may be read-only
        _record(file).write_bytes(mark if whole else b"")
    return whole


def _record(file: IO[bytes]) -> Path:
    name = os.fsencode(Path(file.name).resolve())
    return cache_dir("checked") / hashlib.sha256(name).hexdigest()[:16]
