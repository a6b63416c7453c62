"""`uav-vloc locate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import PATH, PICTURES, check_output, say, with_settings
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.settings import Settings

_NEAR_SIGMA_M = 20.0


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--map", "map_path", required=True, type=PATH, metavar="MAP_OR_RASTER")
@click.option("--out", required=True, type=PATH, metavar="track.csv", help="A row a frame.")
@click.option("--independent", is_flag=True, help="Treat each frame alone.")
@click.option("--camera", type=PATH, metavar="camera.yaml", help="A ROS calibration.")
@click.option("--picture", type=PATH, metavar="track.png", help="Draw the track on the map.")
@click.option("--near", metavar="LAT,LON", help="Where the flight starts, to within 60 m.")
@with_settings
def locate(
    source: Path,
    map_path: Path,
    out: Path,
    independent: bool,
    camera: Path | None,
    picture: Path | None,
    near: str | None,
    settings: "Settings",
) -> None:
    """Find each frame of a flight folder, a folder of photos, a video or a bag on a map."""
    if independent:
        settings = settings.model_copy(update={"independent": True})
    run(source, map_path, out, settings, camera, picture, _parse(near) if near else None)


def _parse(text: str) -> tuple[float, float]:
    try:
        lat_deg, lon_deg = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--near {text}: write it as LAT,LON in degrees") from None
    return lat_deg, lon_deg


def run(
    source: Path,
    map_path: Path,
    out: Path,
    settings: "Settings",
    camera: Path | None = None,
    picture: Path | None = None,
    near_deg: tuple[float, float] | None = None,
) -> None:
    from tqdm import tqdm

    from uav_vloc.fuse.navigator import Navigator
    from uav_vloc.nets.runner import limit_threads
    from uav_vloc.recordings.open import open_recording
    from uav_vloc.recordings.photos import SUFFIXES as PHOTOS
    from uav_vloc.recordings.track import writing_track
    from uav_vloc.report.picture import draw_track, write_picture
    from uav_vloc.report.score import Score, timed, with_truth

    recording = open_recording(source, settings, camera, map_path)
    inputs = [map_path, *recording.files]
    check_output(out, (), inputs)
    if picture:
        check_output(picture, PICTURES, [out, *inputs])
        first = recording.files[0]
        if (
            first != source
            and first.suffix.lower() in PHOTOS
            and picture.parent.samefile(first.parent)
        ):
            raise InputError(f"{picture}: would be read as a frame next time; name another folder")
    limit_threads(settings)
    rows = []
    with writing_track(out) as write:
        navigator = Navigator.open(map_path, settings)
        localizer = navigator.localizer
        if near_deg:
            navigator.start_at(*near_deg, _NEAR_SIGMA_M)
        if recording.choices:
            say(recording.choices)
        say(f"runner: {localizer.extractor.runner.name}")
        frames = tqdm(with_truth(recording), "locating", recording.count, False, disable=None)
        for index, (frame, truth) in enumerate(frames):
            row = timed(navigator.step, frame, truth)
            write(index, row.time_s, row.answer, row.latency_ms, row.coasting)
            rows.append(row)
    say(f"{out}: {Score.of(rows).summary()}")
    if picture:
        write_picture(picture, draw_track(localizer.map, rows))
        say(f"{picture}: the track on the map")
