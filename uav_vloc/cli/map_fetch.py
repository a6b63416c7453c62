"""`uav-vloc map fetch`."""

from typing import Any

import click

import uav_vloc
from uav_vloc.cli.common import PATH, check_output, numbers, say, with_settings

_BOX, _CENTRE = "LAT,LON,LAT,LON", "LAT,LON"


@click.command(context_settings={"show_default": True})
@click.argument("flight", metavar="[MISSION_OR_RECORDING]", required=False, type=PATH)
@click.option("--box", metavar=_BOX, help="Two opposite corners.")
@click.option("--centre", "--center", metavar=_CENTRE, help="With --radius.")
@click.option("--radius", "radius_m", type=float, metavar="METRES")
@click.option("--source", required=True, metavar="PRESET|URL", help="XYZ, WMTS or WMS.")
@click.option("--out", required=True, type=PATH, metavar="RASTER.tif", help="The file to write.")
@click.option("--layer", metavar="NAME", help="Of a WMTS or WMS that has several.")
@click.option(
    "--height", "height_m", type=float, metavar="METRES", help="Of the flight, above ground."
)
@click.option("--zoom", type=int, help="Default: what suits the height.")
@click.option("--margin", "margin_m", type=float, metavar="METRES", help="Round the area.")
@click.option("--heights", type=click.Choice(["terrarium", "terrain-rgb"]), help="URL is terrain.")
@click.option("--attribution", metavar="TEXT", help="The credit that the source asks for.")
@click.option("--rate", "rate_hz", default=8.0, help="Requests a second, at most.")
@click.option("--max-tiles", default=5000, help="Refuse to download more.")
@click.option("--skip-failed", is_flag=True, help="Leave holes where tiles fail to come.")
@click.option("--dry-run", is_flag=True, help="Say the size, and stop.")
@with_settings
def fetch(box: str | None, centre: str | None, **options: Any) -> None:
    """Download a raster for a box, a circle, a mission or a recorded flight.

    Presets: usa, austria, france, netherlands and switzerland for imagery, and terrain for ground
    heights anywhere. With any other source, it is for you to check that its terms allow a copy.
    """
    box_deg = numbers("--box", box, _BOX, "in degrees") if box else None
    centre_deg = numbers("--centre", centre, _CENTRE, "in degrees") if centre else None
    check_output(options["out"], (), ())
    uav_vloc.fetch_map(**options, box_deg=box_deg, centre_deg=centre_deg, say=say)
