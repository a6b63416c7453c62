"""The evidence behind localize/judge.py and the covariance, from training ground only.

    python benchmarks/calibrate.py $UAV_VLOC_DATA [--scale 0.2] [--features FILE] [--save FILE.csv]

Frames are rendered over the ground that training kept back, and over ground off the map.
"""

import argparse
import csv
import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from uav_vloc.bench.scene import Scene
from uav_vloc.localize.judge import Evidence
from uav_vloc.localize.localizer import Localizer
from uav_vloc.localize.types import Frame
from uav_vloc.recordings.places import read_places
from uav_vloc.report.score import Score, timed
from uav_vloc.settings import Settings
from uav_vloc.train.split import split

# Name, scene, height, frames on and off the map, and whether they come with nothing but pixels.
Case = tuple[str, Scene, float, int, int, bool]


def cases(data: Path) -> Iterator[Case]:
    trained, kept = split(read_places([data / "airchange/train", data / "naip/train"]))
    farms, towns = read_places([data / "airchange/train"]), kept[3:]
    others = [p.dates_bgra[-1][..., :3] for p in trained[3:] if not any(map(p.may_overlap, towns))]
    town = replace(Scene.of(towns, 36), elsewhere=others)
    for height_m in (45, 58, 70, 82):
        yield f"town {height_m} m", town, height_m, 100, 400, False
    later = replace(Scene.of(towns, 36, (-1, 1)), elsewhere=others)
    yield "town, other years", later, 70, 150, 400, False
    yield "town, small map", replace(Scene.of(towns, 1), elsewhere=others), 70, 30, 400, False
    holed = town.mapped.bgr.copy()
    for x, y in np.random.default_rng(0).integers(0, len(holed), (150, 2)):
        holed[y : y + 70, x : x + 70] = 0
    yield "town, holes", replace(town, mapped=replace(town.mapped, bgr=holed)), 70, 100, 400, False
    yield "town, bare frames", town, 80, 36, 60, True
    for order, dates in (("forward", (0, -1)), ("backward", (-1, 0))):
        farm = Scene.of(farms, 3, dates)
        right_quarters = farm.boxes_px + farm.boxes_px[:, 2:3] * np.array([0.75, 0, -0.75, 0])
        for height_m, off_count in ((150, 250), (200, 900)):
            kept_back = replace(farm, boxes_px=right_quarters)
            yield f"farm {order} {height_m} m", kept_back, height_m, 90, off_count, False
        yield f"farm {order}, all ground", farm, 200, 150, 0, False
    yield "farm, bare frames", farm, 200, 24, 24, True


def run(case: Case, settings: Settings, scale: float) -> Iterator[dict]:
    name, scene, height_m, on_count, off_count, bare = case
    with tempfile.TemporaryDirectory() as folder:
        scene.mapped.write(Path(folder) / "map.tif")
        finder = Localizer.open(Path(folder) / "map.tif", settings)
    seen: list[Evidence] = []

    weigh = Evidence.of

    def watch(*arguments: Any) -> Evidence:
        seen.append(weigh(*arguments))
        return seen[-1]

    on_map = scene.on_map(round(scale * on_count), height_m)
    off_map = ((frame, None) for frame in scene.off_map(round(scale * off_count), height_m))
    for kind, frames in (("on", on_map), ("off", off_map)):
        rows = []
        for index, (frame, truth) in enumerate(frames):
            seen.clear()
            with mock.patch.object(Evidence, "of", watch):
                rows.append(timed(finder.locate, Frame(frame.bgr) if bare else frame, truth))
            for evidence in seen:
                yield {"case": name, "map": kind, "frame": index, **asdict(evidence)}
        if rows:
            print(
                f"{name}, {kind} the map:", Score.of(rows).summary().replace("\n", "; "), flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of frames")
    parser.add_argument("--features", default="thin")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a row for each match that was judged")
    parser.add_argument("--only", default="", help="the cases whose name matches this pattern")
    options = parser.parse_args()
    settings = Settings(independent=True, features=options.features, threads=options.threads)
    chosen = (case for case in cases(options.data) if re.search(options.only, case[0]))
    rows = [row for case in chosen for row in run(case, settings, options.scale)]
    if options.save:
        with options.save.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
