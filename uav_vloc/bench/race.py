"""Runs every method on the same frames, turn about, each in a process of its own.

Turns make the latencies comparable on a busy machine; processes keep the memory figures apart.
"""

import multiprocessing
import resource
import signal
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from uav_vloc.bench.peers import GreyNcc, Peer, PublishedQatm, RootSift
from uav_vloc.errors import InputError
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Frame, Position, Refusal
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.cache import open_map
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.layers import CONV3_3
from uav_vloc.nets.runner import limit_threads
from uav_vloc.nets.weights import vgg_graph
from uav_vloc.report.score import Row, timed
from uav_vloc.settings import Settings

OURS = "uav_vloc"
_PEERS: dict[str, Callable[[BuiltMap, Settings], Peer]] = {
    "ncc": GreyNcc,
    "sift": RootSift,
    "qatm": PublishedQatm,
}
_QATM_FRAMES = 25  # it takes seconds a frame


@dataclass(frozen=True)
class Trial:
    frame: Frame
    truth_lat_lon_deg: tuple[float, float] | None
    on_map: bool = True


@dataclass
class Result:
    on_map: list[Row[Position]] = field(default_factory=list)
    off_map: list[Row[Position]] = field(default_factory=list)
    peak_mb: float = 0.0
    failure: str = ""  # why the method could not run


def race(
    trials: Iterable[Trial],
    count: int | None,
    map_path: Path,
    peers: Sequence[str],
    settings: Settings,
) -> dict[str, Result]:
    open_map(map_path, Extractor.open(settings))  # so that no method's process has to build it
    results = {name: Result() for name in (OURS, *peers)}
    with ExitStack() as stack:
        workers = {}
        for name, result in results.items():
            # A process that is spawned from this one would start with this one's peak memory.
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
            stack.enter_context(worker)
            try:
                if name == "qatm":
                    vgg_graph(CONV3_3, settings)
                worker.submit(_start, name, map_path, settings).result()
                workers[name] = worker
            except InputError as error:
                if name == OURS:
                    raise
                result.failure = str(error)
        qatm_every = max(1, (count or 1000) // _QATM_FRAMES)
        for index, trial in enumerate(tqdm(trials, "bench", count, False, disable=None)):
            for name, worker in workers.items():
                if name != "qatm" or index % qatm_every == 0:
                    result = results[name]
                    row, result.peak_mb = worker.submit(_run, trial, index == 0).result()
                    (result.on_map if trial.on_map else result.off_map).append(row)
    return results


_locate: Callable[[Frame], Position | Refusal]  # of this worker process


def _start(name: str, map_path: Path, settings: Settings) -> None:
    global _locate
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it, and ends the race
    limit_threads(settings)
    localizer = Localizer.open(map_path, settings)
    _locate = localizer.locate if name == OURS else _PEERS[name](localizer.map, settings).locate


def _run(trial: Trial, first: bool) -> tuple[Row[Position], float]:
    if first:
        _locate(trial.frame)  # fills the method's cache of the map
    row = timed(_locate, trial.frame, trial.truth_lat_lon_deg)
    return row, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
