"""A recording in, its track out."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from uav_vloc.api.common import Say, check_outputs, log_line, paths
from uav_vloc.api.inputs import open_input
from uav_vloc.errors import InputError
from uav_vloc.files import PICTURES, AnyPath, check_target, optional_path
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.maps.built import BuiltMap
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.photos import SUFFIXES as PHOTOS
from uav_vloc.recordings.results.track import writing_track
from uav_vloc.report.picture import draw_track, write_picture
from uav_vloc.report.score import Score, timed, with_truth
from uav_vloc.report.tally import Tally
from uav_vloc.settings import Settings

_NEAR_SIGMA_M = 20.0
_BESIDE_M = 100.0
_TRUE_TO_SCALE_M = 1e6  # farther out, the map's grid stretches distances
_ENOUGH_PX = 1200  # the longer side of a photo, of which a match uses a few hundred


def locate(
    source: AnyPath,
    map_path: AnyPath,
    out: AnyPath | Sequence[AnyPath],
    *,
    settings: Settings | None = None,
    near_deg: Sequence[float] | None = None,
    picture: AnyPath | None = None,
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
    say: Say = log_line,
) -> Score:
    """Finds each frame on a map and writes the track, as `uav-vloc locate` does.

    `near_deg` is the latitude and longitude where the flight starts.
    """
    source, map_path = Path(source), Path(map_path)
    outs, picture = paths(out), optional_path(picture)
    recording = open_input(source, settings, camera, log, log_offset_s, map_path, _ENOUGH_PX)
    settings = recording.settings
    joined = recording.timed and not settings.independent
    if near_deg is not None and not joined:
        raise InputError(
            f"{source}: --near starts a flight, but with --independent, or photos that "
            "telemetry.csv does not time, each frame is searched for on the whole map"
        )
    inputs = [map_path, *recording.files]
    check_outputs(outs, inputs)
    if picture:
        check_target(picture, PICTURES, [*outs, *inputs])
        first = recording.files[0]
        if (
            first != source
            and first.suffix.lower() in PHOTOS
            and picture.parent.samefile(first.parent)
        ):
            raise InputError(f"{picture}: would be read as a frame next time; name another folder")
    limit_threads(settings)
    tally = Tally()
    with writing_track(*outs, joined=joined) as write:
        navigator = Navigator.open(map_path, settings)
        localizer = navigator.localizer
        if near_deg is not None:
            navigator.start_at(near_deg[0], near_deg[1], _NEAR_SIGMA_M)
            if how_far := _off_the_map(localizer.map, [near_deg]):
                say(f"--near lies {how_far} off {map_path}; is it LAT,LON?")
        say(recording.choices)
        say(f"runner: {localizer.extractor.runner.name}")
        frames = tqdm(with_truth(recording), "locating", recording.count, False, disable=None)
        for index, (frame, truth) in enumerate(frames):
            row = timed(navigator.step, frame, truth)
            write(index, row.time_s, row.answer, row.latency_ms, row.coasting)
            tally.add(row)
    score = tally.score()
    say(f"{', '.join(map(str, outs))}: {score.summary()}")
    recorded_deg = [row.truth_lat_lon_deg for row in tally.sample if row.truth_lat_lon_deg]
    if not score.fixes and (how_far := _off_the_map(localizer.map, recorded_deg)):
        say(f"the recorded positions lie {how_far} off {map_path}; is it the right map?")
    if picture:
        write_picture(picture, draw_track(localizer.map, tally.sample, score))
        say(f"{picture}: the track on the map")
    return score


def _off_the_map(built: BuiltMap, places_deg: Sequence[Sequence[float]]) -> str | None:
    """How far out the nearest place lies, in words; None if it is on the map or beside it."""
    each_m = (built.off_by_m(*built.grid.to_east_north_m(*place)) for place in places_deg)
    off_m = min(each_m, default=0.0)
    if off_m < _BESIDE_M:
        return None
    return f"{off_m / 1000:.1f} km" if off_m < _TRUE_TO_SCALE_M else "far"
