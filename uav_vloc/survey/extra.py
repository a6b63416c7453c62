"""The libraries that only a survey needs."""

from importlib.util import find_spec

from uav_vloc.errors import InputError


def require(library: str) -> None:
    if find_spec(library) is None:
        raise InputError(
            f"{library} is not installed; in uav_vloc's clone: pip install '.[survey]'"
        )
