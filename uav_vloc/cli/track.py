"""`uav-vloc track`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import (
    OUT_HELP,
    PATH,
    check_output,
    numbers,
    recording_options,
    say,
    with_settings,
)

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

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
def track(
    source: Path,
    box: str | None,
    out: tuple[Path, ...],
    start: int,
    map_path: Path | None,
    camera: Path | None,
    log: Path | None,
    log_offset: float | None,
    video: Path | None,
    network: str,
    settings: "Settings",
) -> None:
    """Follow a marked target through a flight folder, a folder of photos, a video or a bag."""
    from uav_vloc.api.following import follow
    from uav_vloc.cli.draw_box import draw_box

    marked = None if box is None else numbers("--box", box, "X,Y,W,H", "in pixels")
    for target in filter(None, (*out, video)):
        check_output(target, (), ())  # against --config, which only the command knows of
    follow(
        source,
        marked or draw_box,
        out,
        map_path=map_path,
        settings=settings,
        start=start,
        video=video,
        network=network,
        camera=camera,
        log=log,
        log_offset_s=log_offset,
        say=say,
    )
