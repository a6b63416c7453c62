"""The demo's flight and map, as files."""

from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.recordings.flight import MARK, write_flight
from uav_vloc.sim.demo import demo_frames, demo_ground

MAP = "map.tif"


def demo_flight(folder: Path, frames: int) -> None:
    """Writes a flight folder, with its map inside."""
    if (folder / MAP).exists() and not (folder / MARK).exists():
        raise InputError(f"{folder}: already holds a {MAP}; name another folder")
    write_flight(folder, demo_frames(frames))
    demo_ground(year=0).write(folder / MAP)


def demo_bag(folder: Path, frames: int) -> None:
    from uav_vloc.recordings.bags.write import write_bag  # rosbags is slow to import

    write_bag(folder, demo_frames(frames))
