"""Fits a bar of localize/judge.py to the evidence that calibrate.py saved.

python benchmarks/fit_judge.py FILE.csv... [--weights-of thin|vgg16]
"""

import argparse
import csv
from dataclasses import fields
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from uav_vloc.localize.judge import Evidence, bar_for

FALSE_FIX_COST = 5.0
LOST_CAUSE = 0.02  # some frames on the map match a wrong place: they must not steer the fit
RIDGE = 0.03
TAIL_FRAMES = 20  # the strongest off the map, whose fall-off is extrapolated
RARER = 100  # the bar is where this many times more frames off the map would give one false fix


def read(paths: list[Path]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each judged match's signs and frame number, and whether each frame is on the map."""
    rows = [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]
    signs = [Evidence(*(float(row[f.name]) for f in fields(Evidence))).signs for row in rows]
    keys = [(row["case"], row["frame"], row["map"]) for row in rows]
    frames, frame_of = np.unique(keys, axis=0, return_inverse=True)
    return np.array(signs), frame_of.ravel(), frames[:, 2] == "on"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--weights-of", metavar="FEATURES", help="keep these, and fit only the bar")
    options = parser.parse_args()
    signs, frame_of, on_map = read(options.files)

    def strengths(weights: np.ndarray) -> np.ndarray:
        best = np.full(len(on_map), -np.inf)
        np.maximum.at(best, frame_of, signs @ weights)
        return best

    def loss(values: np.ndarray) -> float:
        odds = strengths(values[1:]) - values[0]
        missed = -np.log(LOST_CAUSE + np.exp(-np.logaddexp(0, -odds[on_map]))).sum()
        false = FALSE_FIX_COST * np.logaddexp(0, odds[~on_map]).sum()
        return missed + false + RIDGE * np.square(values[1:] * signs.std(0)).sum()

    if options.weights_of:
        weights = np.array(bar_for(options.weights_of).weights)
    else:
        weights = minimize(loss, [5, 1 / signs[:, 0].std(), *np.zeros(signs.shape[1] - 1)]).x[1:]
    strength = strengths(weights)
    off = np.sort(strength[~on_map])[::-1]
    decay = (off[:TAIL_FRAMES] - off[TAIL_FRAMES]).mean()
    least = off[TAIL_FRAMES] + decay * np.log(TAIL_FRAMES * RARER)
    print(f"Bar({tuple(weights.round(2).tolist())}, {least:.1f})")
    print(f"on the map: {on_map.sum()} judged, {(strength[on_map] >= least).mean():.1%} pass")
    print(f"off the map: {len(off)} judged, the strongest {off[:5].round(1)}")


if __name__ == "__main__":
    main()
