"""The comparisons that `uav-vloc bench` makes, a function each."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_vloc.cli.common import check_output, say
from uav_vloc.cli.misplaced import refuse_options
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.bench.scene import Scene
    from uav_vloc.settings import Settings

Outcome = tuple[Mapping[str, Any], str]  # each method's figures, and their table
PEERS = ("ncc", "sift", "qatm")
TRACKING_PEERS = ("alone", "csrt", "kcf")
_RENDERED_FRAMES = 200


def localisers(
    sources: tuple[Path, ...],
    settings: "Settings",
    map_path: Path | None,
    frames: int | None,
    height: float,
    places: int,
    off_map: int,
    within: float,
    skip: tuple[str, ...],
) -> Outcome:
    from uav_vloc.bench.race import Trial, race
    from uav_vloc.bench.table import figures, table
    from uav_vloc.recordings.open import open_recording
    from uav_vloc.report.score import with_truth

    peers = [peer for peer in PEERS if peer not in skip]
    trials: Iterable[Trial]
    if map_path:
        if len(sources) > 1:
            raise InputError(f"{sources[1]}: with --map, name one flight")
        recording = open_recording(sources[0], settings, None, map_path)
        trials = islice((Trial(*pair) for pair in with_truth(recording)), frames)
        count = min(filter(None, (frames, recording.count)), default=None)
        results = race(trials, count, map_path, peers, settings)
    else:
        with _scene(sources, places, "a flight with its --map") as (scene, map_path):
            settings = settings.model_copy(update={"independent": True})
            frames = frames or _RENDERED_FRAMES
            trials = chain(
                (Trial(*pair) for pair in scene.on_map(frames, height)),
                (Trial(frame, None, on_map=False) for frame in scene.off_map(off_map, height)),
            )
            results = race(trials, frames + off_map, map_path, peers, settings)
    _say_failures(results)
    by_method = figures(results, within)
    return by_method, table(by_method, within)


def trackers(
    folders: tuple[Path, ...],
    settings: "Settings",
    frames: int | None,
    network: str,
    skip: tuple[str, ...],
) -> Outcome:
    from uav_vloc.bench.track_race import race
    from uav_vloc.bench.track_table import figures, table
    from uav_vloc.recordings.sequences import find_sequences

    peers = [peer for peer in TRACKING_PEERS if peer not in skip]
    results = race(find_sequences(folders), peers, network, frames, settings)
    _say_failures(results)
    by_method = figures(results)
    return by_method, table(by_method)


def matchers(
    folders: tuple[Path, ...],
    settings: "Settings",
    frames: int | None,
    skip: tuple[str, ...],
    plot: Path | None,
) -> Outcome:
    from uav_vloc.bench.template_pairs import find_pairs
    from uav_vloc.bench.template_race import figures, race, table, write_plot
    from uav_vloc.matching.finder import METHODS

    if plot:
        check_output(plot, (".html",), folders)
    if not (methods := [method for method in METHODS if method not in skip]):
        raise InputError("--skip leaves no method to run")
    pairs = [pair for folder in folders for pair in find_pairs(folder)]
    results = race(pairs[:frames], methods, settings)
    if plot:
        write_plot(results, plot)
    by_method = figures(results)
    return by_method, table(by_method)


def place_indexes(
    sources: tuple[Path, ...],
    settings: "Settings",
    frames: int | None,
    height: float,
    places: int,
    network: str,
) -> Outcome:
    from uav_vloc.bench.place_race import on_layout, on_map
    from uav_vloc.bench.place_score import table
    from uav_vloc.recordings.university import is_layout

    weights = None if network == "light" else Path(network)
    if any(map(is_layout, sources)):
        refuse_options(("frames", "height", "places"), "University-1652's layout")
        if len(sources) > 1:
            raise InputError(f"{sources[1]}: name one folder in University-1652's layout, alone")
        by_method = on_layout(sources[0], weights, settings)
    else:
        with _scene(sources, places, "a folder in University-1652's layout") as (scene, map_path):
            rendered = scene.on_map(frames or _RENDERED_FRAMES, height)
            by_method = on_map(rendered, map_path, weights, settings)
    return by_method, table(by_method)


@contextmanager
def _scene(sources: tuple[Path, ...], places: int, or_else: str) -> Iterator[tuple["Scene", Path]]:
    """Rasters on two dates, and the map that is made of the first."""
    from uav_vloc.bench.scene import Scene
    from uav_vloc.recordings.places import list_rasters, read_places

    if not list_rasters(sources)[1:]:
        raise InputError(f"{sources[0]}: give {or_else}, or two rasters or more")
    scene = Scene.of(read_places(sources), places)
    say(f"map: {len(scene.boxes_px)} places, {scene.area_km2:.2f} km²")
    with tempfile.TemporaryDirectory() as scratch:
        scene.mapped.write(map_path := Path(scratch) / "map.tif")
        yield scene, map_path


def _say_failures(results: Mapping[str, Any]) -> None:
    for name, result in results.items():
        if result.failure:
            say(f"{name} left out: {result.failure}")
