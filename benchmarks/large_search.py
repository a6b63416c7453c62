"""The same frames on a small map and on large ones that large_map.py padded it to, turn about.

    python benchmarks/large_search.py $UAV_VLOC_DATA/naip/test LARGE.map... [--off-map 200]

Then a flight over each map, from the moment that it is open, with matching in the background.
"""

import argparse
import math
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from uav_vloc.bench.scene import Scene
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.places import read_places
from uav_vloc.report.score import Score, timed
from uav_vloc.settings import Settings
from uav_vloc.sim.circuit import Circuit

HEIGHT_M = 70.0
CIRCUIT, TIMES_S = Circuit((0, 0), (60, 45), HEIGHT_M), np.arange(150) / 5


def fly(scene: Scene, path: Path, settings: Settings) -> str:
    frames = list(CIRCUIT.frames(scene.flown, TIMES_S))
    start_s = time.monotonic()
    navigator = Navigator.open(path, settings, background=True)
    opened_s = time.monotonic()
    rows, busy_s = [], []
    for (frame, truth), due_s in zip(frames, opened_s + TIMES_S, strict=True):
        time.sleep(max(0.0, due_s - time.monotonic()))
        rows.append(timed(navigator.step, frame, truth))
        busy_s.append(time.process_time())
    navigator.close()
    first = next((index for index, row in enumerate(rows) if isinstance(row.answer, Fix)), None)
    if first is None:
        return "no fix"
    settled, score = len(rows) // 3, Score.of(rows)
    following_ms = 1000 * (busy_s[-1] - busy_s[settled]) / (len(rows) - 1 - settled)
    return (
        f"opens in {opened_s - start_s:.1f} s; first fix at {TIMES_S[first]:.1f} s of flight; "
        f"following takes {following_ms:.0f} ms of processor a frame; "
        f"slowest pose {score.latencies_ms.max():.0f} ms; RMSE {score.rmse_m:.2f} m"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", type=Path)
    parser.add_argument("maps", type=Path, nargs="+")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--off-map", type=int, default=0)
    options = parser.parse_args()
    scene, settings = Scene.of(read_places([options.places]), 36), Settings(threads=1)
    limit_threads(settings)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / "small.tif", *options.maps]
        scene.mapped.write(paths[0])
        alone = settings.model_copy(update={"independent": True})
        finders = [Localizer.open(path, alone).locate for path in paths]
        trials = scene.on_map(options.frames, HEIGHT_M)
        rows = [[timed(find, frame, truth) for find in finders] for frame, truth in trials]
        elsewhere = scene.off_map(options.off_map, HEIGHT_M)
        false = [[isinstance(find(frame), Fix) for find in finders[1:]] for frame in elsewhere]
        scores = [Score.of(column) for column in zip(*rows, strict=True)]
        for path, score in zip(paths, scores, strict=True):
            median_ms = np.median(score.latencies_ms)
            print(
                f"{path.name}: {np.sum(score.errors_m < 10) / score.frames:.1%} within 10 m, "
                f"{score.false_fixes} false, median {median_ms:.0f} ms, "
                f"{median_ms / np.median(scores[0].latencies_ms):.1f} times the first"
            )
        print(f"fixes of {options.off_map} frames off the large maps: {np.sum(false, 0)}")
        del finders
        for path in paths:
            print(f"{path.name}: {fly(scene, path, settings)}")
    print(f"peak memory {math.ceil(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)} MB")


if __name__ == "__main__":
    main()
