"""How well a log is aligned with its video, and whether another flight's log is refused.

python benchmarks/log_offset.py
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from uav_vloc.errors import InputError
from uav_vloc.recordings.logs.read import read_log
from uav_vloc.recordings.logs.sync import logged_turning, match_turning, seen_turning
from uav_vloc.recordings.video import Video

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from log_support import WRITERS, Gusty

FLIGHTS, VIDEO_S, RATE_HZ = 6, 45.0, 30.0
LOG_RATES_HZ = {".ulg": 20, ".bin": 10, ".tlog": 4}
STARTS_S = (-30.0, -11.3, 0.7, 30.0)  # of the log, in the video's time


def main() -> None:
    errors_ms: dict[str, list[float]] = {suffix: [] for suffix in WRITERS}
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        videos, logs = [], []
        for seed in range(FLIGHTS):
            flight = Gusty(
                seed=seed, gust_deg=(2.0, 0.5)[seed % 2], height_m=(110, 60, 40)[seed % 3]
            )
            clip = Video(flight.film(Path(folder, "video.mp4"), VIDEO_S, RATE_HZ))
            *_, seen = seen_turning(clip, None)
            videos.append(seen)
            for suffix, write in WRITERS.items():
                for start_s in np.add(STARTS_S, seed * 0.007):
                    path = Path(folder, f"log{suffix}")
                    path.write_bytes(write(flight.samples(start_s, 75, LOG_RATES_HZ[suffix])))
                    logs.append((seed, suffix, -start_s, logged_turning(read_log(path, 0.5).body)))
    for index, seen in enumerate(videos):
        for seed, suffix, offset_s, told in logs:
            whose = "own" if seed == index else "other"
            try:
                found_s = match_turning(seen, told)
            except InputError:
                counts[f"{whose} logs refused"] += 1
                continue
            counts[f"{whose} logs taken"] += 1
            if seed == index:
                errors_ms[suffix].append(1000 * abs(found_s - offset_s))
    print(dict(counts))
    for suffix, each in errors_ms.items():
        rate = f"{suffix} at {LOG_RATES_HZ[suffix]} Hz"
        print(
            f"{rate}: {len(each)} found, median {np.median(each):.1f} ms, worst {max(each):.1f} ms"
        )


if __name__ == "__main__":
    main()
