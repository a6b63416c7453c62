"""The flight log, written as the nodes do and read as `report` does."""

import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from report_support import answer_at, lost_at

from uav_vloc.errors import InputError
from uav_vloc.recordings.results import flight_log
from uav_vloc.recordings.results.flight_log import FlightLog
from uav_vloc.report import logs
from uav_vloc.report.logs import LogReader, last_flight
from uav_vloc.track.boxes import Box
from uav_vloc.track.types import Target

NOISE = np.random.default_rng(0).integers(0, 255, (300, 400, 3), np.uint8)


@pytest.fixture(autouse=True)
def quick_commits(monkeypatch):
    monkeypatch.setattr(flight_log, "_COMMIT_S", 0.002)


def settle(log, rows):
    deadline_s = time.monotonic() + 60
    while sum(int(log.status()[0][name]) for name in ("log_rows", "log_missed")) < rows:
        assert time.monotonic() < deadline_s
        time.sleep(0.002)


def fly(log, times_s, bgr=None):
    before = sum(int(log.status()[0][name]) for name in ("log_rows", "log_missed"))
    for time_s in times_s:
        log.add_answer(answer_at(time_s), "", 5.0, (47.0, 8.0), bgr)
    settle(log, before + len(times_s))


def flown(folder, times_s):
    with closing(FlightLog(folder, "localizer")) as log:
        fly(log, times_s)
    return log.path


def test_rows_come_back_with_a_picture_now_and_then(tmp_path):
    with closing(FlightLog(tmp_path / "new", "localizer", tmp_path / "site.map")) as log:
        fly(log, np.arange(30) / 10, NOISE)
        log.add_answer(lost_at(3.0), "no_texture", np.float32(2), None, NOISE)
    reader = LogReader(log.path)
    series = reader.series()
    assert reader.map_path == tmp_path / "site.map"
    assert reader.pictured == [0, 20, 30]  # every 2 s, and at a change of state
    assert series.states.tolist() == [0] * 30 + [2]
    assert series.reasons == ["", "no_texture"]
    assert series["latency_ms"][[0, 30]].tolist() == [5, 2]
    assert series.covariances_en_m2[0].tolist() == [[4, 0], [0, 1]]
    bgr, outline_m = reader.picture(20)
    assert bgr.shape == (288, 384, 3)
    assert outline_m[1].tolist() == [9, 9]


def test_a_frame_that_cannot_be_drawn_keeps_its_row(tmp_path):
    with closing(FlightLog(tmp_path, "tracker")) as log:
        log.add_target(1.0, Target(Box(1, 2, 30, 40), 0.5), None, 3.0, lambda: 1 / 0)
    reader = LogReader(log.path)
    assert reader.series()["w"].tolist() == [30]
    assert not reader.pictured


def test_the_oldest_rows_make_way_at_the_limit(tmp_path):
    with closing(FlightLog(tmp_path, "localizer", limit_mb=0.4)) as log:
        for start in range(0, 2000, 100):
            fly(log, np.arange(start, start + 100) / 100, NOISE)
    frames = LogReader(log.path).series()["frame"]
    assert 0.3e6 < log.path.stat().st_size <= 0.4e6
    assert frames[0] > 0
    assert frames.tolist() == list(range(int(frames[0]), 2000))


def test_a_restart_leaves_earlier_flights_and_a_folder_gives_the_last(tmp_path):
    first = flown(tmp_path, [10.0, 20.0])
    before = first.read_bytes()
    second = flown(tmp_path, [110.0, 120.0])
    for time_s in (115.0, 15.0):
        with closing(FlightLog(tmp_path, "tracker")) as log:
            log.add_target(time_s, Target(None), None, 1.0)
    FlightLog(tmp_path, "localizer").close()  # no frame came, so no file
    (tmp_path / "localizer-0003.sqlite").touch()  # the power went before its first commit
    assert first.read_bytes() == before
    assert last_flight(tmp_path) == [second, tmp_path / "tracker-0001.sqlite"]


def test_a_full_disk_is_reported_and_outlived(tmp_path, monkeypatch):
    connect = sqlite3.connect

    def small_disk(path):
        database = connect(path)
        database.execute("PRAGMA max_page_count = 8")
        return database

    with monkeypatch.context() as patch, closing(FlightLog(tmp_path, "localizer")) as log:
        patch.setattr(sqlite3, "connect", small_disk)
        fly(log, [0.0])
        fly(log, [5.0], NOISE)
        assert log.status()[1] == ["flight log: not written: database or disk is full"]
        fly(log, [6.0])
        assert log.status() == ({"log": str(log.path), "log_rows": "2", "log_missed": "1"}, [])
    assert LogReader(log.path).series()["time_s"].tolist() == [0, 6]


def test_a_log_stops_growing_on_a_nearly_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**7))
    with closing(FlightLog(tmp_path, "localizer")) as log:
        for time_s in range(0, 90, 3):
            fly(log, [time_s], NOISE)
    assert log.path.stat().st_size < 1.1e6
    assert "nearly full" in log.status()[1][0]


def test_a_folder_that_cannot_be_made_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    with closing(FlightLog(tmp_path / "file", "localizer")) as log:
        fly(log, [0.0])
    assert "not written" in log.status()[1][0]


def test_a_stalled_disk_holds_up_no_caller_and_fills_no_memory(tmp_path):
    stalled, freed = threading.Event(), threading.Event()
    with closing(FlightLog(tmp_path, "tracker")) as log:
        log.add_target(0.0, Target(None), None, 1.0, lambda: (stalled.set(), freed.wait(60)))
        assert stalled.wait(60)
        for time_s in range(5000):
            log.add_target(time_s, Target(None), None, 1.0, lambda: NOISE)
        freed.set()
    reader = LogReader(log.path)
    assert (len(reader.series()), len(reader.pictured)) == (4097, 4)
    assert log.status()[0]["log_missed"] == "904"


def test_a_commit_that_was_broken_off_is_undone(tmp_path):
    path = flown(tmp_path, np.arange(2000.0))
    before = path.read_bytes()
    dying = (
        "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]); "
        "d.execute('PRAGMA cache_size = 2'); d.execute('UPDATE rows SET lat_deg = 0'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, path], check=True)
    assert path.read_bytes() != before
    assert LogReader(path).series()["lat_deg"].tolist() == [47] * 2000


def test_a_cut_off_log_gives_the_rows_that_are_left(tmp_path, caplog):
    path = flown(tmp_path, np.arange(2000.0))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 700 < len(LogReader(path).series()) < 1100
    assert "is damaged after" in caplog.text
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="no readable flight log"):
        LogReader(path)


def test_of_too_long_a_log_the_end_is_shown(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logs, "MOST_ROWS", 3)
    assert LogReader(flown(tmp_path, range(9))).series()["time_s"].tolist() == [6, 7, 8]
    assert "only its last 3 rows" in caplog.text
