"""Fits, or tests, the chance of a fix that `uav-vloc check` reads from a map.

    python benchmarks/fix_chance.py $UAV_VLOC_DATA --fit    # on train/; rewrites chance_weights.py
    python benchmarks/fix_chance.py $UAV_VLOC_DATA          # on test/

Each frame is rendered from one year, and searched for on the whole map of another, on its own.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.stats import mannwhitneyu

from uav_vloc.bench.scene import Scene
from uav_vloc.field import chance_weights
from uav_vloc.field.chance import LIKELY, SIGNS, Spot
from uav_vloc.field.outlook import Outlook
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Fix
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.places import read_places
from uav_vloc.settings import Settings
from uav_vloc.sim.render import CAMERA
from uav_vloc.train.split import split

HEIGHTS_M = {"farmland": (120, 160, 200), "towns": (45, 58, 70)}
SETTINGS = Settings(independent=True, threads=1)
Trial = tuple[str, float, Spot, bool]  # land, height, what the map says, and whether it was fixed


def scenes(data: Path, part: str) -> Iterator[tuple[str, Scene]]:
    farms, towns = (read_places([data / name / part]) for name in ("airchange", "naip"))
    for dates in ((0, -1), (-1, 0)):
        farm = Scene.of(farms, 3, dates)
        if part == "train":  # the descriptor knows the rest of this ground by heart
            boxes_px = farm.boxes_px
            farm = replace(
                farm, boxes_px=boxes_px + boxes_px[:, 2:3] * np.array([0.75, 0, -0.75, 0])
            )
        yield "farmland", farm
        yield "towns", Scene.of(split(towns)[1] if part == "train" else towns, 36, dates)


def trials(data: Path, part: str, count: int) -> Iterator[Trial]:
    for land, scene in scenes(data, part):
        with tempfile.TemporaryDirectory() as folder:
            scene.mapped.write(Path(folder) / "map.tif")
            localizer = Localizer.open(Path(folder) / "map.tif", SETTINGS)
        outlook = Outlook(localizer.map, CAMERA, SETTINGS)
        for height_m in HEIGHTS_M[land]:
            for frame, truth in scene.on_map(count, height_m):
                spot = outlook.spot(np.array(localizer.map.grid.to_east_north_m(*truth)), height_m)
                yield land, height_m, spot, isinstance(localizer.locate(frame), Fix)


def fit(signs: NDArray, fixed: NDArray) -> tuple[float, NDArray]:
    """Logistic, and held back: neighbouring frames show the same ground, so they say less."""
    mean, spread = signs.mean(0), signs.std(0)
    scaled, sign = (signs - mean) / spread, np.where(fixed, 1, -1)

    def loss(weights: NDArray) -> float:
        odds = weights[0] + scaled @ weights[1:]
        return np.logaddexp(0, -sign * odds).mean() + 0.005 * weights[1:] @ weights[1:]

    bias, *weights = minimize(loss, np.zeros(1 + len(SIGNS))).x
    return bias - np.dot(weights, mean / spread), weights / spread


def write_weights(done: list[Trial]) -> None:
    usable = [(spot.signs, fixed) for _, _, spot, fixed in done if spot.signs]
    bias, weights = fit(*map(np.array, zip(*usable, strict=True)))
    lines = "".join(f"    {w:.4f},  # {name}\n" for w, name in zip(weights, SIGNS, strict=True))
    text = f'"""{chance_weights.__doc__}"""\n\nBIAS = {bias:.4f}\nWEIGHTS = (\n{lines})\n'
    Path(chance_weights.__file__).write_text(text)
    print(text)


def show(done: list[Trial]) -> None:
    lands, heights_m, spots, fixed = map(np.array, zip(*done, strict=True))
    chances = np.array([spot.chance for spot in spots])
    groups = {"all": fixed | True} | {land: lands == land for land in HEIGHTS_M}
    for land, heights in HEIGHTS_M.items():
        groups |= {f"{land} from {h} m": (lands == land) & (heights_m == h) for h in heights}
    print("| Frames | Number | Predicted | Fixed | Where likely | Where not | AUC |")
    for name, group in groups.items():
        chance, hit = chances[group], fixed[group]
        pairs = hit.sum() * (~hit).sum()
        auc = f"{mannwhitneyu(chance[hit], chance[~hit])[0] / pairs:.2f}" if pairs else ""
        halves = (f"{hit[c].sum()} of {c.sum()}" for c in (chance >= LIKELY, chance < LIKELY))
        cells = (name, len(hit), f"{chance.mean():.0%}", f"{hit.mean():.0%}", *halves, auc)
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--frames", type=int, default=60, help="for each of 12 cases")
    options = parser.parse_args()
    limit_threads(SETTINGS)
    done = list(trials(options.data, "train" if options.fit else "test", options.frames))
    (write_weights if options.fit else show)(done)


if __name__ == "__main__":
    main()
