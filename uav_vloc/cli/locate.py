"""`uav-vloc locate`."""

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


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--map", "map_path", required=True, type=PATH, metavar="MAP_OR_RASTER")
@click.option("--out", required=True, multiple=True, type=PATH, metavar="track.csv", help=OUT_HELP)
@click.option("--independent", is_flag=True, help="Treat each frame alone.")
@recording_options
@click.option("--picture", type=PATH, metavar="track.png", help="Draw the track on the map.")
@click.option("--near", metavar="LAT,LON", help="Where the flight starts, to within 60 m.")
@with_settings
def locate(independent: bool, near: str | None, **options: Any) -> None:
    """Find each frame of a flight folder, a folder of photos, a video or a bag on a map."""
    if independent:
        options["settings"] = options["settings"].model_copy(update={"independent": True})
    near_deg = numbers("--near", near, "LAT,LON", "in degrees") if near else None
    for target in filter(None, (*options["out"], options["picture"])):
        check_output(target, (), ())  # against --config, which only the command knows of
    uav_vloc.locate(**options, near_deg=near_deg, say=say)
