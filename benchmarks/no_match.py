"""Frames that should not match, through the localiser: any fix is a false one.

    python benchmarks/no_match.py $UAV_VLOC_DATA --land towns [--frames 5000]

The maps are those of `uav-vloc bench` on the test sets. Glare, darkness and blur are laid over
other land. For the farmland that is the training areas, since the map holds all of the test's.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.bench.scene import Scene
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix, Frame
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.places import read_places
from uav_vloc.settings import Settings
from uav_vloc.sim import blank

LANDS = {"towns": ("naip", 70.0), "farmland": ("airchange", 200.0)}


def glare(bgr: NDArray, rng: Generator) -> NDArray:
    rows, columns = (np.linspace(0, 1, side, dtype="f") - rng.random() for side in bgr.shape[:2])
    spread = rng.uniform(0.15, 0.6)
    bloom = 400 * np.outer(np.exp(-((rows / spread) ** 2)), np.exp(-((columns / spread) ** 2)))
    return cv2.add(bgr, cv2.cvtColor(cv2.convertScaleAbs(bloom), cv2.COLOR_GRAY2BGR))


def darkness(bgr: NDArray, rng: Generator) -> NDArray:
    return cv2.addWeighted(bgr, rng.uniform(0.01, 0.15), blank.covered_lens(rng), 1, 0)


def blur(bgr: NDArray, rng: Generator) -> NDArray:
    return cv2.blur(bgr, rng.integers(5, 90, 2).tolist())


SPOILERS: dict[str, Callable[[NDArray, Generator], NDArray]] = {
    "glare": glare,
    "darkness": darkness,
    "blur": blur,
    "cloud": lambda _, rng: blank.cloud(rng),
    "water": lambda _, rng: blank.water(rng),
}


def frames(scene: Scene, count: int, height_m: float) -> Iterator[tuple[str, Frame]]:
    """A quarter of other land, a quarter of mirror images, and a tenth for each spoiler."""
    rng, mapped = np.random.default_rng(3), len(scene.boxes_px)
    others = replace(scene, elsewhere=scene.elsewhere[:-mapped])
    mirrors = replace(scene, elsewhere=scene.elsewhere[-mapped:])
    land = others.other_ground(height_m, rng)
    mirrored = mirrors.other_ground(height_m, rng)
    for index in range(count):
        if index % 4 < 2:
            yield ("mirrored", next(mirrored)) if index % 4 else ("other land", next(land))
        else:
            kind, frame = list(SPOILERS)[index // 4 % len(SPOILERS)], next(land)
            assert frame.bgr is not None
            yield kind, replace(frame, bgr=SPOILERS[kind](frame.bgr, rng))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--land", choices=LANDS, required=True)
    parser.add_argument("--frames", type=int, default=5000)
    options = parser.parse_args()
    name, height_m = LANDS[options.land]
    scene = Scene.of(read_places([options.data / name / "test"]), 36)
    if options.land == "farmland":
        dates = (d for p in read_places([options.data / name / "train"]) for d in p.dates_bgra)
        scene = replace(scene, elsewhere=[*(bgra[..., :3] for bgra in dates), *scene.elsewhere])
    settings = Settings(independent=True, threads=1)
    limit_threads(settings)
    with tempfile.TemporaryDirectory() as folder:
        scene.mapped.write(Path(folder) / "map.tif")
        localizer = Localizer.open(Path(folder) / "map.tif", settings)
    tried, fixed = Counter[str](), Counter[str]()
    trials = frames(scene, options.frames, height_m)
    for kind, frame in tqdm(trials, total=options.frames, mininterval=30):
        tried[kind] += 1
        if isinstance(localizer.locate(frame), Fix):
            fixed[kind] += 1
            tqdm.write(f"frame {tried.total() - 1} ({kind}) got a fix")
    for kind, count in tried.items():
        print(f"{kind}: {fixed[kind]} fixes in {count} frames")
    if not fixed:
        print(f"the rate is under {1 - 0.05 ** (1 / options.frames):.3%}, with 95% confidence")


if __name__ == "__main__":
    main()
