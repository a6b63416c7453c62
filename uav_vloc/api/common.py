"""What the functions share: their arguments' checks, and their lines for people."""

import logging
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, check_target

Say = Callable[[str], None]


def log_line(line: str) -> None:
    logging.getLogger("uav_vloc").info("%s", line)


def paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(each) for each in given]


def check_outputs(targets: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    for index, target in enumerate(targets):
        if target.resolve() in [earlier.resolve() for earlier in targets[:index]]:
            raise InputError(f"{target}: is named twice")
        check_target(target, (), inputs)


def check_range(option: str, value: float | None, most: float, least: float | None = None) -> None:
    """With no `least`, anything over 0 will do."""
    if value is not None and not (0 < value <= most if least is None else least <= value <= most):
        span = f"over 0, up to {most:,g}" if least is None else f"{least:g} to {most:,g}"
        raise InputError(f"{option}: takes {span}, not " + str(value).replace("nan", "NaN"))
