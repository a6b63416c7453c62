"""A photo whose place is known."""

from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from uav_vloc.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    path: Path
    camera: Camera
    enu_from_optical: NDArray
    centre_m: NDArray
