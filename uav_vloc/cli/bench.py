"""`uav-vloc bench`."""

import json
import tempfile
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, say, with_settings
from uav_vloc.cli.track import NETWORK
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from uav_vloc.settings import Settings

_PEERS = ("ncc", "sift", "qatm")
_TRACKING_PEERS = ("alone", "csrt", "kcf")
_RENDERED_FRAMES = 200
_POSITIVE = click.FloatRange(0, 1e5, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument(
    "sources", metavar="INPUT | RASTER_OR_FOLDER...", nargs=-1, required=True, type=PATH
)
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="INPUT's map.")
@click.option("--frames", type=click.IntRange(1), help="Default: all of INPUT, or 200 rendered.")
@click.option("--height", default=70.0, type=_POSITIVE, metavar="METRES", help="To render from.")
@click.option("--places", default=36, type=click.IntRange(1), help="Rasters to lay in the map.")
@click.option("--off-map", default=50, type=click.IntRange(0), help="Frames to render elsewhere.")
@click.option("--within", default=10.0, type=_POSITIVE, metavar="METRES", help="A good fix.")
@click.option(
    "--skip",
    multiple=True,
    type=click.Choice(_PEERS + _TRACKING_PEERS),
    help="A peer to leave out.",
)
@click.option("--tracks", is_flag=True, help="Compare trackers, on folders of labelled sequences.")
@click.option("--network", default="light", metavar=NETWORK, help="The tracker's weights.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@with_settings
def bench(
    sources: tuple[Path, ...],
    map_path: Path | None,
    frames: int | None,
    height: float,
    places: int,
    off_map: int,
    within: float,
    skip: tuple[str, ...],
    tracks: bool,
    network: str,
    as_json: bool,
    settings: "Settings",
) -> None:
    """Compare the localiser with grey NCC, RootSIFT + RANSAC and published QATM.

    Give a flight and its --map, or rasters of the same ground on two dates. The date whose file
    name sorts first is then the map, and frames are rendered from the last.

    With --tracks, compare the tracker with its network alone and with OpenCV's CSRT and KCF.
    """
    if tracks:
        if map_path:
            raise InputError(f"{map_path}: --tracks compares boxes in pixels; leave out --map")
        peers = [peer for peer in _TRACKING_PEERS if peer not in skip]
        click.echo(_trackers(sources, peers, network, frames, as_json, settings))
        return

    from uav_vloc.bench.race import Trial, race
    from uav_vloc.bench.scene import Scene
    from uav_vloc.bench.table import figures, table
    from uav_vloc.recordings.open import open_recording
    from uav_vloc.recordings.places import list_rasters, read_places
    from uav_vloc.report.score import with_truth

    trials: Iterable[Trial]
    with tempfile.TemporaryDirectory() as scratch:
        if map_path:
            if len(sources) > 1:
                raise InputError(f"{sources[1]}: with --map, name one flight")
            recording = open_recording(sources[0], settings, None, map_path)
            trials = islice((Trial(*pair) for pair in with_truth(recording)), frames)
            count = min(filter(None, (frames, recording.count)), default=None)
        else:
            if not list_rasters(sources)[1:]:
                raise InputError(
                    f"{sources[0]}: give a flight with its --map, or two rasters or more"
                )
            scene = Scene.of(read_places(sources), places)
            say(f"map: {len(scene.boxes_px)} places, {scene.area_km2:.2f} km²")
            scene.mapped.write(map_path := Path(scratch) / "map.tif")
            settings = settings.model_copy(update={"independent": True})
            frames = frames or _RENDERED_FRAMES
            trials = chain(
                (Trial(*pair) for pair in scene.on_map(frames, height)),
                (Trial(frame, None, on_map=False) for frame in scene.off_map(off_map, height)),
            )
            count = frames + off_map
        results = race(trials, count, map_path, [p for p in _PEERS if p not in skip], settings)
    for name, result in results.items():
        if result.failure:
            say(f"{name} left out: {result.failure}")
    by_method = figures(results, within)
    click.echo(json.dumps(by_method, indent=2) if as_json else table(by_method, within))


def _trackers(
    folders: tuple[Path, ...],
    peers: list[str],
    network: str,
    frames: int | None,
    as_json: bool,
    settings: "Settings",
) -> str:
    from uav_vloc.bench.track_race import race
    from uav_vloc.bench.track_table import figures, table
    from uav_vloc.recordings.sequences import find_sequences

    results = race(find_sequences(folders), peers, network, frames, settings)
    for name, result in results.items():
        if result.failure:
            say(f"{name} left out: {result.failure}")
    return json.dumps(figures(results), indent=2) if as_json else table(figures(results))
