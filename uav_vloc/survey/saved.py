"""Finished work, as named arrays in a file that is whole or absent."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors import numpy as safe

from uav_vloc.files import replacing


def save(path: Path, **arrays: NDArray) -> None:
    with replacing(path) as draft:
        draft.write_bytes(safe.save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def load(path: Path) -> dict[str, NDArray]:
    """Empty if the file is absent or damaged, so that the work is done again."""
    try:
        return safe.load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return {}
