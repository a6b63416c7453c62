import csv
import json
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from track_support import drive, scene, write_sequence

from uav_vloc.bench import track_race
from uav_vloc.cli.main import main
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.flight import write_flight
from uav_vloc.report.score import ELLIPSE_95
from uav_vloc.sim.chase import chase
from uav_vloc.sim.demo import demo_ground
from uav_vloc.track.boxes import Box, overlap

CONTRACT = (
    "frame,time_s,status,x,y,w,h,score,lat_deg,lon_deg,cov_ee_m2,cov_en_m2,cov_nn_m2,latency_ms"
)
FRAMES = [*drive(8), *(scene(index, []) for index in range(8, 12))]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_sequence(tmp_path_factory.mktemp("tracks") / "drive", FRAMES)


def run(*arguments, python=()):
    command = [sys.executable, *python, "-m", "uav_vloc", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-1000:]
    return done


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_track_from_a_later_frame_with_a_video_and_without_torch(clip, tmp_path):
    out, video = tmp_path / "target.csv", tmp_path / "target.mp4"
    options = ("--box", "112,150,34,18", "--start", 2, "--out", out, "--video", video)
    done = run("track", clip / "video.mp4", *options, python=("-X", "importtime"))
    assert " torch\n" not in done.stderr
    assert out.read_text().startswith(CONTRACT)
    table = rows(out)
    assert [row["reason"] for row in table[:8]] == ["not_marked"] * 2 + [""] * 6
    for row, (_, truth) in zip(table[2:8], FRAMES[2:8], strict=True):
        assert (row["status"], row["lat_deg"]) == ("tracking", "")
        assert overlap([float(row[name]) for name in "xywh"], truth) > 0.6
    assert [(row["status"], row["x"]) for row in table[10:]] == [("lost", "")] * 2
    capture = cv2.VideoCapture(str(video))
    assert (capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)) == (12, 10)
    blue, green, _ = [capture.read()[1] for _ in range(3)][2][150, 118:140].mean(0)
    assert green > blue + 50  # the box's top edge; on the car itself the two are equal


def test_with_a_map_the_target_gets_coordinates(tmp_path):
    flown = list(chase(demo_ground(year=1), 110.0, np.arange(6) / 5, hidden_s=(0, 0)))
    write_flight(tmp_path, (each[:2] for each in flown))
    demo_ground(year=0).write(tmp_path / "map.tif")
    box, out = ",".join(map(str, flown[0].box_px)), tmp_path / "target.csv"
    run("track", tmp_path, "--box", box, "--map", tmp_path / "map.tif", "--out", out)
    for row, each in zip(rows(out), flown, strict=True):
        place = float(row["lat_deg"]), float(row["lon_deg"])
        error_m = offset_east_north_m(each.target_lat_lon_deg, place)
        ee, en, nn = (float(row[f"cov_{axes}_m2"]) for axes in ("ee", "en", "nn"))
        assert np.hypot(*error_m) < 2
        assert error_m @ np.linalg.solve([[ee, en], [en, nn]], error_m) < ELLIPSE_95
    velocity_m_s = float(row["velocity_east_m_s"]), float(row["velocity_north_m_s"])
    ends = flown[0].target_lat_lon_deg, flown[-1].target_lat_lon_deg  # a second apart
    assert velocity_m_s == pytest.approx(offset_east_north_m(*ends), abs=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--box 1,2,3", "write it as X,Y,W,H"),
        ("--box 900,2,30,30", "video.mp4: box 900,2,30,30: lies outside the 480 x 320 image"),
        ("--box 1,2,30,30 --start 12", "has no frame 12"),
        ("--box 1,2,30,30 --video out.gif", "name a .mp4 file"),
        ("--box 1,2,30,30 --network vgg", "name light, or a file"),
        ("", "give the target as --box"),
    ],
)
def test_bad_input_is_one_line_and_spares_earlier_output(
    clip, tmp_path, monkeypatch, capsys, options, cause
):
    monkeypatch.delenv("DISPLAY", raising=False)
    (out := tmp_path / "target.csv").write_text("earlier")
    with pytest.raises(SystemExit, match="1"):
        main(["track", str(clip / "video.mp4"), "--out", str(out), *options.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert out.read_text() == "earlier"


def test_bench_shows_what_the_network_alone_lacks(clip):
    done = run("bench", "--tracks", clip.parent, "--skip", "kcf", "--json")
    figures = json.loads(done.stdout)
    assert figures["uav_vloc"]["auc"] > 0.7
    assert figures["uav_vloc"]["hidden_tracked"] <= 0.5
    assert figures["alone"]["hidden_tracked"] == 1
    assert ("csrt" in figures) != ("csrt left out: it needs opencv-contrib" in done.stderr)


def test_an_opencv_tracker_that_gives_up_has_no_box():
    answers = iter([(True, (1, 2, 3, 4)), (False, (0, 0, 0, 0))])
    peer = SimpleNamespace(init=lambda *_: None, update=lambda _: next(answers))
    step = track_race._opencv(lambda: peer, None, 0.0, Box(1, 2, 3, 4))
    assert [step(None, 0.1), step(None, 0.2)] == [Box(1, 2, 3, 4), None]
