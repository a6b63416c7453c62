"""Whole flights through the navigator, over one year's imagery with a map of another.

    python benchmarks/flights.py $UAV_VLOC_DATA [--part train] [--flights 2]

Each circuit is flown at 5 Hz for 50 s: once clear, and once with 3 s of cloud and then a jump.
With --off-map it is flown at 1 Hz for 100 s over mirrored ground, where any pose is false.
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_vloc.bench.scene import Scene
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.recordings.places import read_places
from uav_vloc.report.score import Row, Score, timed
from uav_vloc.settings import Settings
from uav_vloc.sim.circuit import Circuit
from uav_vloc.train.split import split

TIMES_S = np.arange(250) / 5
OFF_MAP_TIMES_S = np.arange(100.0)
CLOUD_S, JUMP_S = (15.0, 18.0), 32.0


def scenes(data: Path, part: str) -> Iterator[tuple[str, Scene, float]]:
    farms, towns = (read_places([data / name / part]) for name in ("airchange", "naip"))
    yield "farmland", Scene.of(farms, 3), 200.0
    yield "towns", Scene.of(split(towns)[1] if part == "train" else towns, 36), 70.0


def circuits(scene: Scene, height_m: float, count: int) -> Iterator[tuple[Circuit, Circuit]]:
    """Pairs of a clear flight and the same with trouble. Each farm has its turn."""
    rng, pixels = np.random.default_rng(0), scene.flown.pixels
    whole = np.array([[0, 0, *scene.flown.bgr.shape[1::-1]]])
    boxes = scene.boxes_px if len(scene.boxes_px) < 10 else whole
    for index in range(count):
        box = boxes[index % len(boxes)]
        radii_m = rng.uniform(0.5, 0.8, 2) * height_m
        rim_px = (radii_m + 0.85 * height_m) / pixels.pixel_m
        low, high = box[:2] + rim_px, box[:2] + box[2:] - rim_px
        places_m = pixels.to_east_north_m(rng.uniform(low, high, (200, 2)))
        clear = Circuit(tuple(places_m[0]), tuple(radii_m), height_m, 10, rng.uniform(0, math.tau))
        jumps_m = places_m - places_m[0]
        jump_m = jumps_m[np.abs(np.hypot(*jumps_m.T) - 800).argmin()]
        yield clear, replace(clear, cloud_s=CLOUD_S, jump_s=JUMP_S, jump_m=tuple(jump_m))


def found_after_s(rows: list[Row], since_s: float) -> float:
    fixes = (r for r in rows if r.error_east_north_m is not None and not r.coasting)
    times_s = (row.time_s for row in fixes if row.time_s is not None and row.time_s >= since_s)
    return next(times_s, math.inf) - since_s


def line(name: str, rows: list[Row], cloud_s: tuple[float, float]) -> str:
    score = Score.of(rows)
    if not len(score.errors_m):
        return f"{name}: no pose"
    clear = [row for row in rows if not cloud_s[0] <= (row.time_s or 0) < cloud_s[1]]
    posed = np.mean([row.error_east_north_m is not None for row in clear])
    return (
        f"{name}: pose on {posed:.1%} of clear frames, fix on {score.fixes / len(clear):.1%}, "
        f"RMSE {score.rmse_m:.2f} m, sigma {score.sigma_m:.2f} m, "
        f"{score.in_ellipse.mean():.1%} in the ellipse, {score.false_fixes} false fixes"
    )


def recovery(rows: list[Row], circuit: Circuit) -> str:
    return (
        f"; found {found_after_s(rows, CLOUD_S[1]):.1f} s after the cloud and "
        f"{found_after_s(rows, JUMP_S):.1f} s after {math.hypot(*circuit.jump_m):.0f} m"
    )


def off_map(navigator: Navigator, scene: Scene, height_m: float, count: int) -> str:
    poses, rng = 0, np.random.default_rng(0)
    for index, (circuit, _) in enumerate(circuits(scene, height_m, count)):
        navigator.reset()
        mirrored = replace(scene.flown, bgr=np.flip(scene.flown.bgr, rng.integers(2)).copy())
        frames = circuit.frames(mirrored, OFF_MAP_TIMES_S, index)
        poses += sum(navigator.step(frame).estimate is not None for frame, _ in frames)
    return f"a pose on {poses} of {count * len(OFF_MAP_TIMES_S)} frames off the map"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["train", "test"], default="test")
    parser.add_argument("--flights", type=int, default=6, help="over each kind of land")
    parser.add_argument("--near", action="store_true", help="give a starting point, 20 m off")
    parser.add_argument("--off-map", action="store_true")
    parser.add_argument("--land", choices=["farmland", "towns"], help="default: both")
    options = parser.parse_args()
    for land, scene, height_m in scenes(options.data, options.part):
        if options.land not in (None, land):
            continue
        with tempfile.TemporaryDirectory() as folder:
            scene.mapped.write(Path(folder) / "map.tif")
            navigator = Navigator.open(Path(folder) / "map.tif", Settings(threads=1))
        if options.off_map:
            print(f"{land}: {off_map(navigator, scene, height_m, options.flights)}", flush=True)
            continue
        pooled: dict[str, list[Row]] = {"clear": [], "troubled": []}
        for index, pair in enumerate(circuits(scene, height_m, options.flights)):
            for (kind, all_rows), circuit in zip(pooled.items(), pair, strict=True):
                navigator.reset()
                if options.near:
                    east_m, north_m = circuit.position_m(0)[:2]
                    navigator.start_at(*scene.flown.grid.to_lat_lon_deg(east_m + 20, north_m), 20)
                frames = circuit.frames(scene.flown, TIMES_S, index)
                rows = [timed(navigator.step, frame, truth) for frame, truth in frames]
                all_rows += rows
                more = recovery(rows, circuit) if kind == "troubled" else ""
                print(line(f"  {land} {index}, {kind}", rows, circuit.cloud_s) + more, flush=True)
        for (kind, all_rows), circuit in zip(pooled.items(), pair, strict=True):
            print(line(f"{land}, all {kind}", all_rows, circuit.cloud_s), flush=True)


if __name__ == "__main__":
    main()
