"""Logs an hour at 30 Hz, writes its report, and times Chromium opening it.

python benchmarks/report_open.py FOLDER
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from uav_vloc import write_report
from uav_vloc.fuse.navigator import Navigator
from uav_vloc.fuse.types import Answer, State
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.demo import MAP, demo_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.recordings.results import flight_log
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Target

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from browser import chromium, opened

_RATE_HZ, _ROWS, _START_S = 30, 108_000, 1.8e9


def log_an_hour(folder: Path) -> None:
    """Made-up answers of both nodes on the demo's map, all with one of its frames."""
    demo_flight(folder / "flight", 2)
    navigator = Navigator.open(folder / "flight" / MAP)
    frame = next(open_recording(folder / "flight", Settings()).frames())
    fix, grid = navigator.step(frame).estimate, navigator.localizer.map.grid
    assert fix is not None
    random, times_s = np.random.default_rng(0), np.arange(_ROWS) / _RATE_HZ
    true_m = np.stack([220 * np.sin(times_s / 45), times_s / 9 - 200], 1)
    found_m = true_m + random.normal(0, 0.5, true_m.shape)
    true, found, targets = (
        np.transpose(grid.to_lat_lon_deg(*places_m.T)).tolist()
        for places_m in (true_m, found_m, found_m / 4)
    )
    flight_log._COMMIT_S = 0.002  # an hour has to pass in seconds
    localizer = flight_log.FlightLog(folder / "logs", "localizer", folder / "flight" / MAP)
    tracker = flight_log.FlightLog(folder / "logs", "tracker")
    adding_s = 0.0
    for row, time_s in enumerate((_START_S + times_s).tolist()):
        blind_s = times_s[row] % 400 - 370
        covariance_m2 = fix.covariance_enu_m2 * (1 + 2 * max(blind_s, 0))
        pose = replace(
            fix, lat_deg=found[row][0], lon_deg=found[row][1], covariance_enu_m2=covariance_m2
        )
        answer = Answer(time_s, State.FIX, None, pose, pose)
        if blind_s > 20:
            answer = Answer(time_s, State.LOST, Refusal.OFF_MAP, None)
        elif blind_s > 0:
            answer = Answer(time_s, State.COAST, Refusal.NO_TEXTURE, pose, pose)
        reason, latency_ms = answer.reason.value if answer.reason else "", random.gamma(9, 2)
        began_s = time.thread_time()
        localizer.add_answer(answer, reason, latency_ms, true[row], frame.bgr)
        adding_s += time.thread_time() - began_s
        point = GroundPoint(*targets[row], 0, 0, None, np.eye(2))
        tracker.add_target(time_s, Target(Box(9, 9, 40, 20), 0.9), point, 20, lambda: frame.bgr)
        if row % 120 == 0:
            while any(int(log.status()[0]["log_rows"]) <= row for log in (localizer, tracker)):
                time.sleep(0.002)
    for log in (localizer, tracker):
        log.close()
        assert log.path is not None
        print(f"{log.path.name}: {log.path.stat().st_size / 1e6:.0f} MB, {log.status()[0]}")
    print(f"adding an answer: {1e6 * adding_s / _ROWS:.1f} µs of its caller's CPU time")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def main(folder: Path) -> None:
    if not (folder / "logs").exists():
        log_an_hour(folder)
    page, began_s = folder / "report.html", time.process_time()
    write_report(folder / "logs", page)
    spent_s = time.process_time() - began_s
    print(f"report: {page.stat().st_size / 1e6:.0f} MB, written in {spent_s:.1f} s of CPU time")
    with chromium() as browser:
        session = browser.new_browser_cdp_session()

        def cpu_s() -> float:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes)

        for _ in range(3):
            began_s = cpu_s()
            with opened(browser, page) as tab:
                times_ms = tab.evaluate("({...document.body.dataset})")
                drawn_s, ready_s = (float(times_ms[name]) / 1e3 for name in ("drawnMs", "readyMs"))
                print(
                    f"drawn after {drawn_s:.1f} s, with every picture after {ready_s:.1f} s; "
                    f"{cpu_s() - began_s:.1f} s of CPU time in all of Chromium's processes"
                )


if __name__ == "__main__":
    main()
