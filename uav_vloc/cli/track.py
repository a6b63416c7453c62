"""`uav-vloc track`."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_vloc.cli.common import (
    OUT_HELP,
    PATH,
    check_output,
    check_outputs,
    numbers,
    recording_options,
    say,
    with_settings,
)
from uav_vloc.errors import InputError

if TYPE_CHECKING:
    from uav_vloc.localize.types import Frame
    from uav_vloc.recordings.open import Recording
    from uav_vloc.settings import Settings
    from uav_vloc.track.boxes import Box

NETWORK = "light|FILE"


@click.command(context_settings={"show_default": True})
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--box", metavar="X,Y,W,H", help="In pixels. Left out, you draw it.")
@click.option("--out", required=True, multiple=True, type=PATH, metavar="target.csv", help=OUT_HELP)
@click.option("--start", default=0, type=click.IntRange(0, 10**9), help="The box's frame.")
@click.option("--map", "map_path", type=PATH, metavar="MAP_OR_RASTER", help="For coordinates.")
@recording_options
@click.option("--video", type=PATH, metavar="target.mp4", help="The frames with the answers.")
@click.option("--network", default="light", metavar=NETWORK, help="The tracker's weights.")
@with_settings
def track(
    source: Path,
    box: str | None,
    out: tuple[Path, ...],
    start: int,
    map_path: Path | None,
    camera: Path | None,
    log: Path | None,
    log_offset: float | None,
    video: Path | None,
    network: str,
    settings: "Settings",
) -> None:
    """Follow a marked target through a flight folder, a folder of photos, a video or a bag."""
    from uav_vloc.track.boxes import Box

    marked = (
        None if box is None else Box(*numbers("--box", box, "X,Y,W,H", "four numbers of pixels"))
    )
    run(source, marked, out, settings, start, map_path, camera, video, network, log, log_offset)


def run(
    source: Path,
    box: "Box | None",
    out: Path | Sequence[Path],
    settings: "Settings",
    start: int = 0,
    map_path: Path | None = None,
    camera: Path | None = None,
    video: Path | None = None,
    network: str = "light",
    log: Path | None = None,
    log_offset_s: float | None = None,
) -> None:
    from tqdm import tqdm

    from uav_vloc.cli.draw_box import draw_box
    from uav_vloc.nets.runner import limit_threads
    from uav_vloc.nets.tracker_graphs import weights_path
    from uav_vloc.recordings.clip import playing_rate_hz, writing_video
    from uav_vloc.recordings.export import is_geographic, writing_rows
    from uav_vloc.recordings.open import open_recording
    from uav_vloc.recordings.target import COLUMNS, target_row
    from uav_vloc.track.annotate import annotated
    from uav_vloc.track.ground_track import GroundTrack
    from uav_vloc.track.tracker import Tracker, checked_box

    outs = [out] if isinstance(out, Path) else out
    for each in outs:
        if is_geographic(each) and not map_path:
            raise InputError(f"{each}: holds coordinates, and those need --map")
    recording = open_recording(
        source, settings, camera, map_path, log_path=log, log_offset_s=log_offset_s
    )
    settings = recording.settings
    inputs = [map_path, weights_path(network), *recording.files]
    check_outputs(outs, inputs)
    if video:
        check_output(video, (".mp4",), [*outs, *inputs])
    first_bgr = _frame(recording, start, source).bgr
    if first_bgr is None:
        raise InputError(f"{source}: frame {start} cannot be read; choose another with --start")
    try:
        box = checked_box(box or draw_box(first_bgr), first_bgr)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    limit_threads(settings)
    tracker, navigator, counts = Tracker.open(settings, network), None, Counter[str]()
    if map_path:
        from uav_vloc.fuse.navigator import Navigator

        navigator = Navigator.open(map_path, settings)
        ground = GroundTrack(navigator.localizer.map, settings)
    say(f"runner: {tracker.network.embed.name}")
    say(recording.choices)
    with ExitStack() as stack:
        write = stack.enter_context(writing_rows(outs, COLUMNS, joined=True))
        if video:
            size_px, rate_hz = first_bgr.shape[1::-1], playing_rate_hz(recording.frames())
            show = stack.enter_context(writing_video(video, size_px, rate_hz))
        frames = tqdm(recording.frames(), "tracking", recording.count, False, disable=None)
        for index, frame in enumerate(frames):
            began_s = time.perf_counter()
            target = tracker.mark(frame, box) if index == start else tracker.step(frame)
            point = None
            if navigator:
                point = ground.step(frame, target.box, navigator.step(frame).estimate)
            latency_ms = 1e3 * (time.perf_counter() - began_s)
            write(target_row(index, frame.time_s, target, point, latency_ms))
            counts[target.loss.value if target.loss else "tracking"] += 1
            counts["with coordinates"] += point is not None
            if video and frame.bgr is not None:
                show(annotated(frame.bgr, target, point))
    tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    say(f"{', '.join(map(str, outs))}: {tally}")


def _frame(recording: "Recording", index: int, source: Path) -> "Frame":
    for frame in islice(recording.frames(), index, None):
        return frame
    raise InputError(f"{source}: has no frame {index} to start at; frames count from 0")
