"""A photo whose place is known."""

from dataclasses import dataclass
from pathlib import Path

from uav_vloc.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class View:
    path: Path
    pose: Pose  # in the site's frame
    weight: float = 1.0  # in the orthophoto, against other views of the same ground
