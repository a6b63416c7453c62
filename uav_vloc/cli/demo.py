"""`uav-vloc demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, say, with_settings
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

_FRAMES = 120


@click.command()
@click.option("--out", default="demo", show_default=True, type=PATH, metavar="DIR")
@click.option("--bag", is_flag=True, help="Write the flight as a ROS 2 bag too, and locate that.")
@with_settings
def demo(out: Path, bag: bool, settings: "Settings") -> None:
    """Fly over a synthetic world, locate the flight on another year's map, and follow a car."""
    from uav_vloc import follow, locate, write_report
    from uav_vloc.recordings.demo import MAP, demo_bag, demo_chase, demo_flight
    from uav_vloc.recordings.flight import MARK

    flight, track, picture = out / "flight", out / "track.csv", out / "track.png"
    chase, target, page = out / "chase", out / "target.csv", out / "report.html"
    for result, source in ((track, flight), (picture, flight), (page, flight), (target, chase)):
        if result.exists() and not (source / MARK).exists():
            raise InputError(f"{result}: is not an earlier demo's; name another folder with --out")
    say("This world is synthetic: its figures say nothing of accuracy over real ground.")
    if bag:
        demo_bag(out / "bag", _FRAMES)
    demo_flight(flight, _FRAMES)
    recording = out / "bag" if bag else flight
    locate(recording, flight / MAP, track, settings=settings, picture=picture, say=say)
    follow(chase, demo_chase(chase), target, map_path=flight / MAP, settings=settings, say=say)
    write_report(
        track,
        page,
        map_path=flight / MAP,
        recording=recording,
        target=target,
        target_recording=chase,
        title="Demo flight over a synthetic world",
        settings=settings,
    )
    say(f"{page}: open it in a browser")
