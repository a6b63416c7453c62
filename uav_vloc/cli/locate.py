"""`uav-vloc locate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import (
    OUT_HELP,
    PATH,
    PICTURES,
    check_output,
    check_outputs,
    numbers,
    recording_options,
    say,
    with_settings,
)
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

_NEAR_SIGMA_M = 20.0
_ENOUGH_PX = 1200  # the longer side of a photo, of which a match uses a few hundred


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
    if independent:
        settings = settings.model_copy(update={"independent": True})
    near_deg = numbers("--near", near, "LAT,LON", "in degrees") if near else None
    run(source, map_path, out, settings, camera, picture, near_deg, log, log_offset)


def run(
    source: Path,
    map_path: Path,
    out: Path | Sequence[Path],
    settings: "Settings",
    camera: Path | None = None,
    picture: Path | None = None,
    near_deg: Sequence[float] | None = None,
    log: Path | None = None,
    log_offset_s: float | None = None,
) -> None:
    from tqdm import tqdm

    from uav_vloc.fuse.navigator import Navigator
    from uav_vloc.nets.runner import limit_threads
    from uav_vloc.recordings.open import open_recording
    from uav_vloc.recordings.photos import SUFFIXES as PHOTOS
    from uav_vloc.recordings.track import writing_track
    from uav_vloc.report.picture import draw_track, write_picture
    from uav_vloc.report.score import timed, with_truth
    from uav_vloc.report.tally import Tally

    recording = open_recording(
        source,
        settings,
        camera,
        map_path,
        log_path=log,
        log_offset_s=log_offset_s,
        enough_px=_ENOUGH_PX,
    )
    settings, outs = recording.settings, [out] if isinstance(out, Path) else out
    joined = recording.timed and not settings.independent
    if near_deg and not joined:
        raise InputError(
            f"{source}: --near starts a flight, but with --independent, or photos that "
            "telemetry.csv does not time, each frame is searched for on the whole map"
        )
    inputs = [map_path, *recording.files]
    check_outputs(outs, inputs)
    if picture:
        check_output(picture, PICTURES, [*outs, *inputs])
        first = recording.files[0]
        if (
            first != source
            and first.suffix.lower() in PHOTOS
            and picture.parent.samefile(first.parent)
        ):
            raise InputError(f"{picture}: would be read as a frame next time; name another folder")
    limit_threads(settings)
    tally, drawn = Tally(), []
    with writing_track(*outs, joined=joined) as write:
        navigator = Navigator.open(map_path, settings)
        localizer = navigator.localizer
        if near_deg:
            navigator.start_at(near_deg[0], near_deg[1], _NEAR_SIGMA_M)
        say(recording.choices)
        say(f"runner: {localizer.extractor.runner.name}")
        frames = tqdm(with_truth(recording), "locating", recording.count, False, disable=None)
        for index, (frame, truth) in enumerate(frames):
            row = timed(navigator.step, frame, truth)
            write(index, row.time_s, row.answer, row.latency_ms, row.coasting)
            tally.add(row)
            if picture:
                drawn.append(row)
    say(f"{', '.join(map(str, outs))}: {tally.score().summary()}")
    if picture:
        write_picture(picture, draw_track(localizer.map, drawn))
        say(f"{picture}: the track on the map")
