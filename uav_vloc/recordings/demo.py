"""The demo's flight and map, as files."""

from pathlib import Path

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.recordings.flight import MARK, write_flight
from uav_vloc.sim.chase import chase
from uav_vloc.sim.demo import demo_frames, demo_ground

MAP = "map.tif"


def demo_flight(folder: Path, frames: int) -> None:
    """Writes a flight folder, with its map inside."""
    if (folder / MAP).exists() and not (folder / MARK).exists():
        raise InputError(f"{folder}: already holds a {MAP}; name another folder")
    write_flight(folder, demo_frames(frames))
    demo_ground(year=0).write(folder / MAP)


def demo_chase(folder: Path) -> list[float]:
    """Writes a short flight after a car, which is hidden for a second. Returns its first box."""
    times_s = np.arange(50) / 10
    seen = list(chase(demo_ground(year=1), 110.0, times_s, hidden_s=(2.0, 3.0)))
    write_flight(folder, ((each.frame, each.vehicle_lat_lon_deg) for each in seen))
    return seen[0].box_px.tolist()


def demo_bag(folder: Path, frames: int) -> None:
    from uav_vloc.recordings.bags.write import write_bag  # rosbags is slow to import

    write_bag(folder, demo_frames(frames))
