"""Scores each method of `uav-vloc match` on the template pairs of Dekel et al. (docs/match.md)."""

import time
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.matching.finder import METHODS, Finder
from uav_vloc.recordings.pictures import read_picture
from uav_vloc.settings import Settings


def overlap(first: NDArray, second: NDArray) -> float:
    """Intersection over union of two boxes x, y, w, h."""
    far = np.minimum(first[:2] + first[2:], second[:2] + second[2:])
    shared = (far - np.maximum(first[:2], second[:2])).clip(0).prod()
    return shared / (first[2:].prod() + second[2:].prod() - shared)


def read_pair(folder: Path, name: str) -> tuple[NDArray, NDArray, NDArray]:
    """The template, the searched image, and the true box in it."""
    source, image = map(read_picture, sorted(folder.glob(f"{name}_*.jpg")))
    # Both box files are named frm1; the frame's number tells them apart.
    marked, true = (np.loadtxt(p, delimiter=",") for p in sorted(folder.glob(f"{name}_*.txt")))
    x, y, w, h = np.rint(marked).astype(int)
    return source[max(y, 0) : y + h, max(x, 0) : x + w], image, true


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    finder = Finder(Settings.parse({"runner": "cpu", "threads": 1}, "benchmark"))
    names = sorted({path.name.split("_")[0] for path in folder.glob("pair*.jpg")})
    if not names:
        raise click.ClickException(f"{folder}: holds no pair*.jpg")
    results: dict[str, list[tuple[float, float]]] = {method: [] for method in METHODS}
    for name in tqdm(names, disable=None):
        template, image, true = read_pair(folder, name)
        for method in METHODS:
            start_s = time.process_time()
            found = finder.find(template, image, method)
            spent_s = time.process_time() - start_s
            box = np.array([found.x, found.y, found.w, found.h])
            results[method].append((overlap(box, true), spent_s))
    print(f"{len(names)} pairs\n")
    print("| Method | Mean IoU | Standard error | IoU over 0.5 | Median processor time |")
    print("|---|---|---|---|---|")
    for method, rows in results.items():
        overlaps, times_s = np.transpose(rows)
        print(
            f"| `{method}` | {overlaps.mean():.3f} | {overlaps.std() / len(rows) ** 0.5:.3f} "
            f"| {np.mean(overlaps > 0.5):.0%} | {np.median(times_s) * 1000:.0f} ms |"
        )


if __name__ == "__main__":
    main()
