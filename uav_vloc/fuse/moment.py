"""What the filter keeps of a frame: enough to go through it again after a late fix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.odometry import Flow
from uav_vloc.localize.prior import Prior
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.types import Telemetry
from uav_vloc.maps.terrain import Terrain
from uav_vloc.settings import Settings


@dataclass(frozen=True)
class Moment:
    time_s: float
    prior: Prior  # of the last frame that had one
    told: Telemetry | None  # None if it is stale, or the frame unreadable
    flow: Flow | None
    is_key: bool
    solid: bool  # it seems to show ground, and not cloud or waves that flow cannot follow
    settings: Settings
    terrain: Terrain | None

    @property
    def view_per_height(self) -> float:
        return max(0.05, self.prior.view_per_height)

    def terrain_m(self, east_north_m: NDArray) -> NDArray:
        """Maps (..., 2) to (...); 0 with no terrain."""
        return on_ground_m(np.asarray(east_north_m), self.terrain)[..., 2]
