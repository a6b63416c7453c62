"""How well a tracked vehicle is placed, and how a hidden one is lost and found.

    python benchmarks/target_position.py "$UAV_VLOC_DATA/airchange/test"

Each place's later date is flown over from 200 m, with its earlier date as the map.
"""

import tempfile
from pathlib import Path

import click
import numpy as np

from uav_vloc.fuse.navigator import Navigator
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid, offset_east_north_m
from uav_vloc.nets.runner import limit_threads
from uav_vloc.recordings.places import read_places
from uav_vloc.report.score import ELLIPSE_95
from uav_vloc.settings import Settings
from uav_vloc.sim.chase import chase
from uav_vloc.sim.render import Ground
from uav_vloc.track.boxes import Box, overlap
from uav_vloc.track.ground_track import GroundTrack
from uav_vloc.track.tracker import Tracker

RATE_HZ, HIDDEN_S = 10, (6.0, 8.0)
COLOURS_BGR = ((50, 50, 200), (220, 220, 220), (70, 50, 40))


@click.command()
@click.argument("folder", type=Path)
@click.option("--seconds", default=15)
@click.option("--flights", default=2, help="Over each place.")
@click.option("--network", default="light")
def main(folder: Path, seconds: int, flights: int, network: str) -> None:
    settings = Settings(threads=1)
    limit_threads(settings)
    tracker, errors_m, inside, speeds_m_s = Tracker.open(settings, network), [], [], []
    times_s = np.arange(seconds * RATE_HZ) / RATE_HZ
    for number, place in enumerate(read_places([folder])):
        where = LocalGrid(47.0, 19.0), PixelGrid(0.0, 0.0, place.pixel_m)
        early, late = (Ground(*where, place.dates_bgra[i][..., :3].copy()) for i in (0, -1))
        with tempfile.TemporaryDirectory() as scratch:
            early.write(Path(scratch) / "map.tif")
            navigator = Navigator.open(Path(scratch) / "map.tif", settings)
        for seed in range(number * flights, (number + 1) * flights):
            navigator.reset()
            ground, late_boxes, back_s = GroundTrack(navigator.localizer.map, settings), 0, np.inf
            flight = chase(late, 200.0, times_s, HIDDEN_S, seed, COLOURS_BGR[seed % 3])
            for frame, _, truth, box_px in flight:
                first = frame.time_s == 0
                box = (tracker.mark(frame, Box(*box_px)) if first else tracker.step(frame)).box
                point = ground.step(frame, box, navigator.step(frame).estimate)
                if np.isnan(box_px[0]):
                    late_boxes += bool(box) and frame.time_s > HIDDEN_S[0] + 2.5 / RATE_HZ
                    continue
                if box and overlap(box, box_px) > 0.2 and frame.time_s >= HIDDEN_S[1]:
                    back_s = min(back_s, frame.time_s - HIDDEN_S[1])
                errors_m.append(np.inf)
                if point:
                    error_m = offset_east_north_m(truth, (point.lat_deg, point.lon_deg))
                    errors_m[-1] = np.hypot(*error_m)
                    inside.append(error_m @ np.linalg.solve(point.covariance_en_m2, error_m))
                    if point.velocity_en_m_s is not None:
                        speeds_m_s.append(np.hypot(*point.velocity_en_m_s))
            own_m = np.array(errors_m[-int(len(times_s) - RATE_HZ * np.ptp(HIDDEN_S)) :])
            print(
                f"flight {seed}: median {np.median(own_m):.2f} m, {np.isinf(own_m).sum()} empty; "
                f"{late_boxes} boxes after the third hidden frame, back in {back_s:.1f} s"
            )
    print(
        f"{len(errors_m)} visible frames: median {np.median(errors_m):.2f} m, "
        f"{np.mean(np.less(errors_m, 10)):.1%} within 10 m, "
        f"{np.mean(np.less(inside, ELLIPSE_95)):.1%} in the 95% ellipse; "
        f"speed off by a median {np.median(np.abs(np.subtract(speeds_m_s, 8))):.2f} m/s"
    )


if __name__ == "__main__":
    main()
