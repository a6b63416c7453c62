"""What the functions share: their output files, and their lines for people."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, check_target


def log_line(line: str) -> None:
    logging.getLogger("uav_vloc").info("%s", line)


def paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(each) for each in given]


def check_outputs(targets: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    for index, target in enumerate(targets):
        if target.resolve() in [earlier.resolve() for earlier in targets[:index]]:
            raise InputError(f"{target}: is named twice")
        check_target(target, (), inputs)
