"""Runs every tracker over the same sequences, turn about, each in a process of its own."""

import multiprocessing
import resource
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.bench.track_score import TrackScore
from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame
from uav_vloc.nets.runner import limit_threads
from uav_vloc.nets.tracker_graphs import backbone_of, tracker_graphs, weights_path
from uav_vloc.recordings.sequences import LabelledSequence
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.network import Network
from uav_vloc.track.published import PublishedTracker
from uav_vloc.track.tracker import Tracker, checked_box

OURS, ALONE = "uav_vloc", "alone"
Step = Callable[[NDArray, float], Box | None]  # takes pixels and seconds
Start = Callable[[NDArray, float, Box], Step]


@dataclass
class Result:
    scores: dict[str, TrackScore] = field(default_factory=dict)  # by sequence
    steps: int = 0
    seconds: float = 0.0  # in those steps, decoding aside
    peak_mb: float = 0.0
    failure: str = ""  # why the method could not run


def race(
    sequences: Sequence[LabelledSequence],
    peers: Sequence[str],
    network: str,
    most_frames: int | None,
    settings: Settings,
) -> dict[str, Result]:
    backbone_of(weights_path(network))
    tracker_graphs(network, settings)  # so that no method's process has to import torch
    results = {name: Result() for name in (OURS, *peers)}
    with ExitStack() as stack:
        workers = {}
        for name, result in results.items():
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
            try:
                stack.enter_context(worker).submit(_prepare, name, network, settings).result()
                workers[name] = worker
            except InputError as error:
                if name == OURS:
                    raise
                result.failure = str(error)
        for sequence in tqdm(sequences, "bench", leave=False, disable=None):
            for name, worker in workers.items():
                result = results[name]
                score, seconds, result.peak_mb = worker.submit(_run, sequence, most_frames).result()
                key = str(sequence.source) if sequence.name in result.scores else sequence.name
                result.scores[key] = score
                result.steps += len(seconds)
                result.seconds += sum(seconds)
    return results


_start: Start  # of this worker process


def _prepare(name: str, network: str, settings: Settings) -> None:
    global _start
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it, and ends the race
    limit_threads(settings)
    if name in (OURS, ALONE):
        _start = partial(_ours if name == OURS else _alone, Network.open(network, settings))
    elif kind := getattr(cv2, f"Tracker{name.upper()}", None):
        _start = partial(_opencv, kind.create)
    else:
        raise InputError(
            "it needs opencv-contrib-python-headless in place of opencv-python-headless"
        )


def _ours(network: Network, bgr: NDArray, time_s: float, box: Box) -> Step:
    tracker = Tracker(network)
    tracker.mark(Frame(bgr, time_s), box)
    return lambda bgr, time_s: tracker.step(Frame(bgr, time_s)).box


def _alone(network: Network, bgr: NDArray, _: float, box: Box) -> Step:
    tracker = PublishedTracker(network, bgr, box)
    return lambda bgr, _: tracker.step(bgr)


def _opencv(create: Callable, bgr: NDArray, _: float, box: Box) -> Step:
    tracker = create()
    tracker.init(bgr, [int(value) for value in box])

    def step(bgr: NDArray, _: float) -> Box | None:
        try:
            found, box = tracker.update(bgr)
        except cv2.error:  # for a box that has left the image
            return None
        return Box(*box) if found else None

    return step


def _run(sequence: LabelledSequence, most: int | None) -> tuple[TrackScore, list[float], float]:
    """One pass, from the first frame that has a box."""
    first = int(np.isfinite(sequence.boxes[:, 0]).argmax())
    truth = sequence.boxes[first:][:most]
    frames = islice(sequence.frames(), first, first + len(truth))
    bgr, time_s = next(frames)
    try:
        step = _start(bgr, time_s, checked_box(Box(*truth[0]), bgr))
    except InputError as error:
        raise InputError(f"{sequence.source}: its first {error}") from None
    found, seconds = [truth[0]], []
    for bgr, time_s in frames:
        began_s = time.perf_counter()
        box = step(bgr, time_s)
        seconds.append(time.perf_counter() - began_s)
        found.append(np.array(box or [np.nan] * 4))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return TrackScore.of(np.array(found), truth), seconds, peak_mb
