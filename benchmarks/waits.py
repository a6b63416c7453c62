"""What a user waits for: commands to start, and small and large frames to be located.

    python benchmarks/waits.py

All on the demo's generated map of 0.5 km², with one thread.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from node_latency import FLIGHT, resized

from uav_vloc import Frame, Localizer, Navigator, Settings
from uav_vloc.nets.runner import limit_threads
from uav_vloc.sim.demo import demo_ground

SIZES_PX = {"VGA": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160), "20 MP": (5472, 3648)}
SETTINGS = Settings(threads=1)


def seconds(work: Callable, *arguments: object) -> float:
    start_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_s


def command_s(*words: object) -> float:
    line = [sys.executable, "-m", "uav_vloc", *map(str, words)]
    run = partial(subprocess.run, line, check=True, capture_output=True)
    return float(np.median([seconds(run) for _ in range(3)]))


def main() -> None:
    limit_threads(SETTINGS)
    frames = [frame for frame, _ in FLIGHT.frames(demo_ground(year=1), np.arange(60) / 30)]
    with tempfile.TemporaryDirectory() as name:
        raster, built, photo, out = (
            Path(name) / each for each in ("map.tif", "site.map", "photo.jpg", "track.csv")
        )
        demo_ground(year=0).write(raster)
        cv2.imwrite(str(photo), resized(frames[0], *SIZES_PX["20 MP"]).bgr)
        one = ("--set", "threads=1")
        for title, words in {
            "--help": ("--help",),
            "map build": ("map", "build", raster, "--out", built, *one),
            "info": ("info", photo),
            "locate, one bare 20 MP photo": ("locate", photo, "--map", built, "--out", out, *one),
        }.items():
            print(f"{title}: {command_s(*words):.2f} s", flush=True)
        localizer = Localizer.open(built, SETTINGS)
        for title, size_px in SIZES_PX.items():
            navigator, poses_s, fixes_s = Navigator(localizer, SETTINGS), [], []
            for index, frame in enumerate(frames):
                large = resized(frame, *size_px)
                poses_s.append(seconds(navigator.step, large))
                if index % 4 == 0:
                    fixes_s.append(seconds(localizer.locate, large))
            localizer.reset()
            bare_s = seconds(localizer.locate, Frame(large.bgr))
            print(
                f"{title}: a fix {1000 * np.median(fixes_s):.0f} ms, a frame of a flight "
                f"{1000 * np.mean(poses_s[15:]):.0f} ms, a bare first frame {bare_s:.1f} s"
            )


if __name__ == "__main__":
    main()
