"""Fits the weights of localize/judge.py to the evidence that calibrate.py saved.

python benchmarks/fit_judge.py FILE.csv...
"""

import argparse
import csv
from dataclasses import fields
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from uav_vloc.localize.judge import LEAST_STRENGTH, WEIGHTS, Evidence

FALSE_FIX_COST = 5.0
LOST_CAUSE = 0.02  # some frames on the map match a wrong place: they must not steer the fit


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
    signs, frame_of, on_map = read(parser.parse_args().files)

    def strengths(weights: np.ndarray) -> np.ndarray:
        best = np.full(len(on_map), -np.inf)
        np.maximum.at(best, frame_of, signs @ weights)
        return best

    def loss(values: np.ndarray) -> float:
        odds = strengths(values[1:]) - values[0]
        missed = -np.log(LOST_CAUSE + np.exp(-np.logaddexp(0, -odds[on_map]))).sum()
        return missed + FALSE_FIX_COST * np.logaddexp(0, odds[~on_map]).sum()

    fitted = minimize(loss, [LEAST_STRENGTH, *WEIGHTS]).x[1:]
    print(f"judged: {on_map.sum()} frames on the map, {(~on_map).sum()} off it")
    for name, weights in (("in use", np.array(WEIGHTS)), ("fitted", fitted)):
        strength = strengths(weights)
        strongest_off = np.sort(strength[~on_map])[::-1][:5]
        print(
            f"{name}: weights {weights.round(3)}; strongest off the map {strongest_off.round(1)}; "
            f"{(strength[on_map] > strongest_off[0]).mean():.1%} on the map are above those"
        )


if __name__ == "__main__":
    main()
