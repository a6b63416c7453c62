"""Subtitles or a log, by the file's suffix."""

import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.recordings.logs.dji import read_subtitles
from uav_vloc.recordings.logs.logged import Logged
from uav_vloc.recordings.quiet import quiet_decoders

SUBTITLES = ".srt"
AUTOPILOT_SUFFIXES = (".ulg", ".bin", ".tlog")
MAX_BYTES = 2**31


def is_log(path: Path) -> bool:
    return path.suffix.lower() in (SUBTITLES, *AUTOPILOT_SUFFIXES)


def read_log(path: Path, max_gap_s: float) -> Logged:
    """An autopilot's time counts from its first attitude, and that of subtitles from the video."""
    suffix = path.suffix.lower()
    try:
        if not is_log(path):
            raise InputError(f"name a {SUBTITLES}, {', '.join(AUTOPILOT_SUFFIXES)} file")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"is larger than the limit of {MAX_BYTES >> 30} GB")
        if suffix == SUBTITLES:
            return read_subtitles(path, max_gap_s)
        return _read_autopilot(path, suffix, max_gap_s)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_autopilot(path: Path, suffix: str, max_gap_s: float) -> Logged:
    from uav_vloc.recordings.logs import ardupilot, px4  # their libraries are slow to import

    read = {".ulg": px4.read_ulog, ".bin": ardupilot.read_bin, ".tlog": ardupilot.read_tlog}[suffix]
    try:
        # Both libraries print what they think of damage, and raise whatever it leads them to.
        with (
            quiet_decoders(),
            Path(os.devnull).open("w") as nowhere,
            redirect_stdout(nowhere),
            redirect_stderr(nowhere),
        ):
            rows = read(path)
    except PermissionError:
        raise
    except Exception as error:
        raise InputError(f"is damaged, or no {suffix} log: {error}") from error
    return rows.logged(max_gap_s)
