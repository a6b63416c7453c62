"""`uav-vloc map fetch`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, Between, check_output, numbers, say, with_settings
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.maps.fetch.area import Route
    from uav_vloc.settings import Settings

_POSITIVE = Between(0, 1e5, min_open=True)
_BOX, _CENTRE = "LAT,LON,LAT,LON", "LAT,LON"


@click.command(context_settings={"show_default": True})
@click.argument("flight", metavar="[MISSION_OR_RECORDING]", required=False, type=PATH)
@click.option("--box", metavar=_BOX, help="Two opposite corners.")
@click.option("--centre", "--center", metavar=_CENTRE, help="With --radius.")
@click.option("--radius", type=_POSITIVE, metavar="METRES")
@click.option("--source", required=True, metavar="PRESET|URL", help="XYZ, WMTS or WMS.")
@click.option("--out", required=True, type=PATH, metavar="RASTER.tif", help="The file to write.")
@click.option("--layer", metavar="NAME", help="Of a WMTS or WMS that has several.")
@click.option("--height", type=_POSITIVE, metavar="METRES", help="Of the flight, above ground.")
@click.option("--zoom", type=int, help="Default: what suits the height.")
@click.option("--margin", type=Between(0, 1e5), metavar="METRES", help="Round the area.")
@click.option("--heights", type=click.Choice(["terrarium", "terrain-rgb"]), help="URL is terrain.")
@click.option("--attribution", metavar="TEXT", help="The credit that the source asks for.")
@click.option("--rate", default=8.0, type=_POSITIVE, help="Requests a second, at most.")
@click.option("--max-tiles", default=5000, help="Refuse to download more.")
@click.option("--skip-failed", is_flag=True, help="Leave holes where tiles fail to come.")
@click.option("--dry-run", is_flag=True, help="Say the size, and stop.")
@with_settings
def fetch(
    flight: Path | None,
    box: str | None,
    centre: str | None,
    radius: float | None,
    source: str,
    out: Path,
    layer: str | None,
    height: float | None,
    zoom: int | None,
    margin: float | None,
    heights: str | None,
    attribution: str | None,
    rate: float,
    max_tiles: int,
    skip_failed: bool,
    dry_run: bool,
    settings: "Settings",
) -> None:
    """Download a raster for a box, a circle, a mission or a recorded flight.

    Presets: usa, austria, france, netherlands and switzerland for imagery, and terrain for ground
    heights anywhere. With any other source, it is for you to check that its terms allow a copy.
    """
    from uav_vloc.maps.fetch.area import DEFAULT_HEIGHT_M, Area
    from uav_vloc.maps.fetch.order import Order, provider_of

    if sum(map(bool, (flight, box, centre))) != 1 or bool(centre) != bool(radius):
        raise InputError("give one area: a mission, a recording, --box, or --centre with --radius")
    provider = provider_of(source, attribution, heights)
    check_output(out, (".tif", ".tiff"), [flight])
    route = _route(flight, settings) if flight else None
    known_m = height or (route and route.height_m)
    height = known_m or DEFAULT_HEIGHT_M
    if route:
        area = Area.around(route.points_deg, route.margin_m(height) if margin is None else margin)
    elif box:
        one_deg, opposite_deg = _points_deg("--box", box, _BOX)
        area = Area.box(one_deg, opposite_deg, margin or 0)
    else:
        area = Area.around(_points_deg("--centre", centre, _CENTRE), (radius or 0) + (margin or 0))
    order = Order.of(provider, area, height, rate, layer, zoom)
    if not provider.heights:
        say(f"flying height: {height:.0f} m" + ("" if known_m else ", assumed; see --height"))
    say(order.summary(rate))
    say(f"attribution: {order.provider.attribution}")
    if dry_run:
        return
    if len(order.cache.lacking(order.tiles)) > max_tiles:
        raise InputError(f"that is over --max-tiles {max_tiles}; raise it, or give a lower --zoom")
    holes = order.fetch(out, skip_failed)
    say(f"{out}: {out.stat().st_size / 1e6:,.1f} MB; holes: {holes} of {len(order.tiles)} tiles")


def _points_deg(option: str, text: str | None, form: str) -> list[tuple[float, float]]:
    values = numbers(option, str(text), form, "in degrees")
    return list(zip(values[::2], values[1::2], strict=True))


def _route(path: Path, settings: "Settings") -> "Route":
    from uav_vloc.geometry.heights import Datums
    from uav_vloc.maps.fetch.area import Route, flying_height_m
    from uav_vloc.maps.mission import SUFFIXES, read_mission

    if path.suffix.lower() in SUFFIXES:
        return Route.of(read_mission(path))

    from uav_vloc.recordings.positions import recorded_positions

    flown = recorded_positions(path, settings)
    datums = Datums(settings.takeoff_amsl_m, settings.geoid_undulation_m)
    heights_m = (flying_height_m(*each, datums) for each in flown.heights_m)
    return Route(flown.lat_lon_deg, list(filter(None, heights_m)))
