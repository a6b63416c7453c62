"""How well `uav-vloc calibrate` finds known faults, and whether its sigmas are honest.

    python benchmarks/mounting.py $UAV_VLOC_DATA [--part train] [--flights 4] [--only towns]

Each flight is a figure of eight of 60 s at 5 Hz, over one year's ground with a map of another. The
camera has no calibration, is turned by a quarter more each flight, and is up to 5 degrees off too.
"""

import argparse
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from uav_vloc.bench.scene import Scene
from uav_vloc.field.calibration.anchors import SEARCH_SETTINGS
from uav_vloc.field.calibration.fit import calibrate
from uav_vloc.field.calibration.result import FOCAL, Calibration, Unusable
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.heights import Datum
from uav_vloc.localize.localizer import Localizer
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.places import read_places
from uav_vloc.settings import Settings
from uav_vloc.sim.demo import demo_ground
from uav_vloc.sim.rigged import Eight, Rig

SETTINGS = Settings(threads=1)
LANDS = ("generated", "towns", "farmland")
COLUMNS = (
    *("tilt_deg", "mount_yaw_deg", "mount_roll_deg", "yaw_offset_deg"),
    *("camera_delay_s", FOCAL, "map_offset_east_m", "map_offset_north_m"),
)


def scene_of(land: str, data: Path, part: str) -> tuple[Scene, float]:
    if land == "generated":
        return Scene(demo_ground(0), demo_ground(1), np.array([[0, 0, 1400, 1400]]), []), 100.0
    if land == "farmland":
        return Scene.of(read_places([data / "airchange" / part]), 3), 200.0
    towns = Scene.of(read_places([data / "naip" / part]), 36)
    whole = np.array([[0, 0, *towns.flown.bgr.shape[1::-1]]])
    return Scene(towns.mapped, towns.flown, whole, []), 80.0


def flights(scene: Scene, height_m: float, count: int, seed: int) -> Iterator[tuple[Eight, Rig]]:
    rng, pixels = np.random.default_rng(seed), scene.flown.pixels
    for index in range(count):
        box, radii_m = scene.boxes_px[index % len(scene.boxes_px)], np.array([120.0, 60.0])
        rim_px = (radii_m + 1.2 * height_m) / pixels.pixel_m
        centre_m = pixels.to_east_north_m(rng.uniform(box[:2] + rim_px, box[:2] + box[2:] - rim_px))
        rig = Rig(
            tuple(rng.uniform(-5, 5, 3) + np.array([0, 90 * index, 0])),
            rng.uniform(-0.05, 0.2),
            rng.normal(0, 3),
            rng.normal(1, 0.04),
            Datum.TAKEOFF,
            tuple(rng.normal(0, 5, 2)),
            Camera.pinhole(480, 360, rng.uniform(55, 80)),
            None,
        )
        yield Eight(tuple(centre_m), tuple(radii_m), height_m), rig


def errors(result: Calibration, rig: Rig) -> np.ndarray:
    """(2, COLUMNS): the errors and their sigmas; the delay's in milliseconds."""
    found = np.array([(result.measures[n].value, result.measures[n].sigma) for n in COLUMNS]).T
    found[:, 5] *= result.camera.fx_px / rig.lens.fx_px * 100 / found[0, 5]
    found[0] -= (*rig.mounting_deg, rig.yaw_offset_deg, rig.delay_s, 100, *rig.map_offset_m)
    found[0, 1] = math.remainder(found[0, 1], 360)
    found[:, 4] *= 1000
    return found


def row(name: str, cells: Iterable[str]) -> None:
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["train", "test"], default="test")
    parser.add_argument("--flights", type=int, default=4, help="over each kind of land")
    parser.add_argument("--only", choices=LANDS)
    options = parser.parse_args()
    limit_threads(SETTINGS)
    row("error +- sigma", COLUMNS)
    done = []
    for land in [options.only] if options.only else LANDS:
        scene, height_m = scene_of(land, options.data, options.part)
        with tempfile.TemporaryDirectory() as folder:
            scene.mapped.write(Path(folder) / "map.tif")
            searching = SETTINGS.model_copy(update=SEARCH_SETTINGS)
            localizer = Localizer.open(Path(folder) / "map.tif", searching)
        first = len(done)
        seed = 100 * LANDS.index(land) + 1000 * (options.part == "test")
        for index, (path, rig) in enumerate(flights(scene, height_m, options.flights, seed)):
            frames = list(path.frames(scene.flown, rig, 5.0, seed + index))
            try:
                result = calibrate(frames.copy, localizer, SETTINGS, gnss_sigma_m=0.0)
            except Unusable as error:
                print(f"{land} {index}: refused: {error.args[0]}")
                continue
            done.append(errors(result, rig))
            name = f"{land} {index}, {result.anchors} on the map"
            row(name, (f"{error:.2f} +- {sigma:.2f}" for error, sigma in done[-1].T))
        if sizes := [np.abs(each[0]) for each in done[first:]]:
            row(f"{land}, worst", (f"{size:.2f}" for size in np.max(sizes, axis=0)))
    error, sigma = np.swapaxes(done, 0, 1)
    for name, values in (("error", error), ("sigma", sigma)):
        row(f"RMS {name}", (f"{size:.2f}" for size in np.sqrt((values**2).mean(0))))
    print(f"{(np.abs(error) < 2 * sigma).sum()} of {error.size} errors are within two sigmas")


if __name__ == "__main__":
    main()
