"""`uav-vloc locate`."""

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


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--map", "map_path", required=True, type=PATH, metavar="MAP_OR_RASTER")
@click.option("--out", required=True, multiple=True, type=PATH, metavar="track.csv", help=OUT_HELP)
@click.option("--independent", is_flag=True, help="Treat each frame alone.")
@recording_options
@click.option("--picture", type=PATH, metavar="track.png", help="Draw the track on the map.")
@click.option("--near", metavar="LAT,LON", help="Where the flight starts, to within 60 m.")
@with_settings
def locate(
    source: Path,
    map_path: Path,
    out: tuple[Path, ...],
    independent: bool,
    camera: Path | None,
    log: Path | None,
    log_offset: float | None,
    picture: Path | None,
    near: str | None,
    settings: "Settings",
) -> None:
    """Find each frame of a flight folder, a folder of photos, a video or a bag on a map."""
    from uav_vloc.api import locating

    if independent:
        settings = settings.model_copy(update={"independent": True})
    near_deg = numbers("--near", near, "LAT,LON", "in degrees") if near else None
    for target in filter(None, (*out, picture)):
        check_output(target, (), ())  # against --config, which only the command knows of
    locating.locate(
        source,
        map_path,
        out,
        settings=settings,
        near_deg=near_deg,
        picture=picture,
        camera=camera,
        log=log,
        log_offset_s=log_offset,
        say=say,
    )
