"""`uav-vloc track`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import (
    OUT_HELP,
    PATH,
    check_output,
    numbers,
    recording_options,
    say,
    with_settings,
)

NETWORK = "light|FILE"


@click.command(context_settings={"show_default": True})
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--box", metavar="X,Y,W,H", help="In pixels. Left out, you draw it.")
@click.option("--out", required=True, multiple=True, type=PATH, metavar="target.csv", help=OUT_HELP)
@click.option("--start", default=0, type=click.IntRange(0, 10**9), help="The box's frame.")
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="For coordinates.")
@recording_options
@click.option("--video", type=PATH, metavar="target.mp4", help="The frames with the answers.")
@click.option("--network", default="light", metavar=NETWORK, help="The tracker's weights.")
@with_settings
def track(box: str | None, **options: Any) -> None:
    """Follow a marked target through a flight folder, a folder of photos, a video or a bag."""
    from uav_vloc.cli.draw_box import draw_box

    marked = None if box is None else numbers("--box", box, "X,Y,W,H", "in pixels")
    for target in filter(None, (*options["out"], options["video"])):
        check_output(target, (), ())  # against --config, which only the command knows of
    uav_vloc.follow(**options, box=marked or draw_box, say=say)
