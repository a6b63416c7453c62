"""A flight over the generated world, with a map of it from another year."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.localize.types import Frame
from uav_vloc.sim.blank import cloud
from uav_vloc.sim.render import Ground
from uav_vloc.sim.world import PIXEL_M, draw_world

_GRID = LocalGrid(47.3977, 8.5456)  # PX4's default home in simulation
_SIDE_PX = 1400
_RATE_HZ, _LAP_S = 2.0, 60.0
_CLOUD_S = (33.0, 35.0)


def demo_ground(year: int) -> Ground:
    half_m = _SIDE_PX * PIXEL_M / 2
    return Ground(_GRID, PixelGrid(-half_m, half_m, PIXEL_M), draw_world(_SIDE_PX, 1, year))


def demo_frames(count: int) -> Iterator[tuple[Frame, tuple[float, float]]]:
    """A figure of eight through a cloud; each frame with its true latitude and longitude."""
    ground, rng = demo_ground(year=1), np.random.default_rng(0)
    for index in range(count):
        time_s = index / _RATE_HZ
        phase = 2 * math.pi * time_s / _LAP_S
        east_m, north_m = 220 * math.sin(phase), 130 * math.sin(2 * phase)
        position_m = np.array([east_m, north_m, 110 + 15 * math.sin(3 * phase)])
        yaw_deg = math.degrees(math.atan2(220 * math.cos(phase), 260 * math.cos(2 * phase)))
        frame = ground.frame(position_m, (8 * math.sin(phase), -5.0, yaw_deg), time_s, rng)
        if _CLOUD_S[0] <= time_s < _CLOUD_S[1]:
            frame = replace(frame, bgr=cloud(rng))
        yield frame, _GRID.to_lat_lon_deg(east_m, north_m)
