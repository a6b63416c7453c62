"""An area and a tile server in, a raster out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from uav_vloc.api.common import Say, check_range, log_line
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, check_target, optional_path
from uav_vloc.geometry.heights import Datums
from uav_vloc.maps.fetch.area import DEFAULT_HEIGHT_M, Area, Route, flying_height_m
from uav_vloc.maps.fetch.order import Order, provider_of
from uav_vloc.maps.mission import SUFFIXES, read_mission
from uav_vloc.settings import Settings

_MOST = 100_000


def fetch_map(
    source: str,
    out: AnyPath,
    *,
    flight: AnyPath | None = None,
    box_deg: Sequence[float] | None = None,
    centre_deg: Sequence[float] | None = None,
    radius_m: float | None = None,
    margin_m: float | None = None,
    height_m: float | None = None,
    layer: str | None = None,
    zoom: int | None = None,
    heights: Literal["terrarium", "terrain-rgb"] | None = None,
    attribution: str | None = None,
    rate_hz: float = 8.0,
    max_tiles: int = 5000,
    skip_failed: bool = False,
    dry_run: bool = False,
    settings: Settings | None = None,
    say: Say = log_line,
) -> None:
    """Downloads a raster from a preset or a URL, as `uav-vloc map fetch` does.

    The area is that of `flight`, a mission or a recording; or `box_deg`, the latitude and
    longitude of two opposite corners; or `radius_m` about `centre_deg`.
    """
    out, flight = Path(out), optional_path(flight)
    check_range("--radius", radius_m, _MOST)
    check_range("--margin", margin_m, _MOST, least=0)
    check_range("--height", height_m, _MOST)
    check_range("--rate", rate_hz, _MOST)
    areas = sum(each is not None for each in (flight, box_deg, centre_deg))
    if areas != 1 or (centre_deg is None) != (radius_m is None):
        raise InputError("give one area: a mission, a recording, --box, or --centre with --radius")
    provider = provider_of(source, attribution, heights)
    check_target(out, (".tif", ".tiff"), [flight])
    route = _route(flight, settings or Settings()) if flight else None
    known_m = height_m or (route and route.height_m)
    height_m = known_m or DEFAULT_HEIGHT_M
    if route:
        margin_m = route.margin_m(height_m) if margin_m is None else margin_m
        area = Area.around(route.points_deg, margin_m)
    elif box_deg is not None:
        area = Area.box((box_deg[0], box_deg[1]), (box_deg[2], box_deg[3]), margin_m or 0)
    elif centre_deg is not None:
        area = Area.around([(centre_deg[0], centre_deg[1])], (radius_m or 0) + (margin_m or 0))
    order = Order.of(provider, area, height_m, rate_hz, layer, zoom)
    if not provider.heights:
        say(f"flying height: {height_m:.0f} m" + ("" if known_m else ", assumed; see --height"))
    say(order.summary(rate_hz))
    say(f"attribution: {order.provider.attribution}")
    if dry_run:
        return
    if len(order.cache.lacking(order.tiles)) > max_tiles:
        raise InputError(f"that is over --max-tiles {max_tiles}; raise it, or give a lower --zoom")
    holes = order.fetch(out, skip_failed)
    say(f"{out}: {out.stat().st_size / 1e6:,.1f} MB; holes: {holes} of {len(order.tiles)} tiles")


def _route(path: Path, settings: Settings) -> Route:
    if path.suffix.lower() in SUFFIXES:
        return Route.of(read_mission(path))

    from uav_vloc.recordings.positions import recorded_positions

    flown = recorded_positions(path, settings)
    datums = Datums(settings.takeoff_amsl_m, settings.geoid_undulation_m)
    heights_m = (flying_height_m(*each, datums) for each in flown.heights_m)
    return Route(flown.lat_lon_deg, list(filter(None, heights_m)))
