"""A recording and a box in, the target's track out."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.api.common import Say, check_outputs, log_line, paths
from uav_vloc.api.inputs import open_input
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath, check_target, optional_path
from uav_vloc.nets.runner import limit_threads
from uav_vloc.nets.tracker_graphs import weights_path
from uav_vloc.recordings.open import Recording
from uav_vloc.recordings.results.clip import playing_rate_hz, writing_video
from uav_vloc.recordings.results.export import is_geographic, writing_rows
from uav_vloc.recordings.results.target import COLUMNS, target_row
from uav_vloc.settings import Settings
from uav_vloc.track.annotate import annotated
from uav_vloc.track.boxes import Box
from uav_vloc.track.ground_track import GroundTrack
from uav_vloc.track.tracker import Tracker, checked_box


def follow(
    source: AnyPath,
    box: Sequence[float] | Callable[[NDArray], Sequence[float]],
    out: AnyPath | Sequence[AnyPath],
    *,
    map_path: AnyPath | None = None,
    settings: Settings | None = None,
    start: int = 0,
    video: AnyPath | None = None,
    network: str = "light",
    camera: AnyPath | None = None,
    log: AnyPath | None = None,
    log_offset_s: float | None = None,
    say: Say = log_line,
) -> Counter[str]:
    """Follows a target and writes where it is in each frame, as `uav-vloc track` does.

    `box` is x, y, w, h in the pixels of frame `start`, or a function that finds those in that
    frame's BGR array. Returns how many frames were "tracking", "with coordinates", or lost for
    each reason.
    """
    source, outs = Path(source), paths(out)
    map_path, video = optional_path(map_path), optional_path(video)
    for each in outs:
        if is_geographic(each) and not map_path:
            raise InputError(f"{each}: holds coordinates, and those need --map")
    recording = open_input(source, settings, camera, log, log_offset_s, map_path)
    settings = recording.settings
    inputs = [map_path, weights_path(network), *recording.files]
    check_outputs(outs, inputs)
    if video:
        check_target(video, (".mp4",), [*outs, *inputs])
    try:
        first_bgr = _marked_frame(recording, start)
        marked = checked_box(Box(*(box(first_bgr) if callable(box) else box)), first_bgr)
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
            target = tracker.mark(frame, marked) if index == start else tracker.step(frame)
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
    return counts


def _marked_frame(recording: Recording, index: int) -> NDArray:
    for frame in islice(recording.frames(), index, None) if index >= 0 else ():
        if frame.bgr is None:
            raise InputError(f"frame {index} cannot be read; choose another with --start")
        return frame.bgr
    raise InputError(f"has no frame {index} to start at; frames count from 0")
