"""`uav-vloc bench`: its options, and which kind of comparison gets them."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_vloc.cli import bench_kinds as kinds
from uav_vloc.cli.bench_survey import SURVEY_PEERS, surveys, with_survey_options
from uav_vloc.cli.common import PATH, with_settings
from uav_vloc.cli.match import METHOD_NAMES
from uav_vloc.cli.misplaced import refuse_options
from uav_vloc.cli.track import NETWORK

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

# By flag. Each takes the sources and the settings, then the options that apply to it, by name.
_KINDS: dict[str, Callable[..., "kinds.Outcome"]] = {
    "tracks": kinds.trackers,
    "templates": kinds.matchers,
    "retrieval": kinds.place_indexes,
    "survey": surveys,
}
_SKIPPABLE = [*dict.fromkeys(kinds.PEERS + kinds.TRACKING_PEERS + METHOD_NAMES + SURVEY_PEERS)]
_POSITIVE = click.FloatRange(0, 1e5, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument(
    "sources", metavar="INPUT | RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH
)
@click.option("--tracks", is_flag=True, help="Compare trackers, on folders of labelled sequences.")
@click.option("--templates", is_flag=True, help="Compare the methods of `match`, on pairs.")
@click.option("--retrieval", is_flag=True, help="Compare ways to rank places.")
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="INPUT's map.")
@click.option("--frames", type=click.IntRange(1), help="Default: all of INPUT, or 200 rendered.")
@click.option("--height", default=70.0, type=_POSITIVE, metavar="METRES", help="To render from.")
@click.option("--places", default=36, type=click.IntRange(1), help="Rasters to lay in the map.")
@click.option("--off-map", default=50, type=click.IntRange(0), help="Frames to render elsewhere.")
@click.option("--within", default=10.0, type=_POSITIVE, metavar="METRES", help="A good fix.")
@click.option("--skip", multiple=True, type=click.Choice(_SKIPPABLE), help="A peer to leave out.")
@click.option(
    "--network", default="light", metavar=NETWORK, help="The tracker's or the index's weights."
)
@click.option("--plot", type=PATH, metavar="FILE.html", help="--templates: success by overlap.")
@with_survey_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@with_settings
def bench(sources: tuple[Path, ...], as_json: bool, settings: "Settings", **options: Any) -> None:
    """Compare the localiser with grey NCC, RootSIFT + RANSAC and published QATM.

    Give a flight and its --map, or rasters of the same ground on two dates. The date whose file
    name sorts first is then the map, and frames are rendered from the last.

    With --tracks, compare the tracker with its network alone and with OpenCV's CSRT and KCF.

    With --retrieval, give such rasters, or a folder laid out as University-1652.
    """
    flag = next((name for name in _KINDS if options[name]), "")
    compare = _KINDS.get(flag, kinds.localisers)
    taken = options.keys() & inspect.signature(compare).parameters.keys()
    refuse_options(options.keys() - taken - {flag}, f"--{flag}" if flag else "the localiser")
    by_method, table = compare(sources, settings, **{name: options[name] for name in taken})
    click.echo(json.dumps(by_method, indent=2) if as_json else table)
