import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from cli_support import errors_m, rows, run

import uav_vloc
from uav_vloc.sim.demo import demo_ground

COLUMNS = (
    "frame,time_s,status,reason,lat_deg,lon_deg,height_agl_m,yaw_deg,"
    "cov_ee_m2,cov_en_m2,cov_nn_m2,latency_ms"
)


def test_demo_leaves_a_track_a_picture_a_target_and_its_error(tmp_path):
    done = run("demo", "--out", tmp_path, python=("-X", "importtime"))
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stderr
    assert "error against truth" in done.stderr
    assert " torch\n" not in done.stderr
    assert (tmp_path / "track.csv").read_text().startswith(COLUMNS)
    errors = errors_m(rows(tmp_path / "track.csv"), rows(tmp_path / "flight" / "truth.csv"))
    assert np.isinf(errors[66:70]).all()  # the cloud
    assert (errors < 5).mean() > 0.9
    assert errors[np.isfinite(errors)].max() < 10
    assert cv2.imread(str(tmp_path / "track.png")).std() > 10
    target = rows(tmp_path / "target.csv")
    assert {row["status"] for row in target[23:30]} == {"lost"}  # the car is hidden
    assert all(row["lat_deg"] for row in target[:20] + target[35:])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'id="localizer-map-119"' in page
    assert 'id="tracker-frame-49"' in page


def test_demo_leaves_a_track_that_is_not_its_own(tmp_path):
    (tmp_path / "track.csv").write_text("mine")
    (tmp_path / "flight").mkdir()
    assert run("demo", "--out", tmp_path).returncode == 1
    assert (tmp_path / "track.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("place_deg", "how_far"),
    [((47.3977, 8.5456), None), ((47.4977, 8.5456), "10.8 km"), ((8.5456, 47.3977), "far")],
)
def test_a_start_or_a_failed_flight_off_the_map_is_named(flight, tmp_path, place_deg, how_far):
    folder, site, said = tmp_path / "flight", flight / "map.tif", []
    (folder / "frames").mkdir(parents=True)
    cv2.imwrite(str(folder / "frames" / "0.png"), np.zeros((48, 64, 3), np.uint8))
    (folder / "telemetry.csv").write_text("time_s,height_agl_m\n0,100\n")
    (folder / "truth.csv").write_text("time_s,lat_deg,lon_deg\n0,{},{}\n".format(*place_deg))
    uav_vloc.locate(folder, site, tmp_path / "track.csv", near_deg=place_deg, say=said.append)
    expected = [
        f"--near lies {how_far} off {site}; is it LAT,LON?",
        f"the recorded positions lie {how_far} off {site}; is it the right map?",
    ]
    assert [line for line in said if line.endswith("?")] == (expected if how_far else [])


def test_one_bad_frame_does_not_end_the_run(flight, tmp_path):
    copy = shutil.copytree(flight, tmp_path / "flight")
    (copy / "frames" / "000003.jpg").write_bytes(b"not a picture")
    done = run("locate", copy, "--map", flight / "map.tif", "--out", tmp_path / "track.csv")
    assert done.returncode == 0, done.stderr
    track = rows(tmp_path / "track.csv")
    assert (track[3]["status"], track[3]["reason"]) == ("coast", "unreadable_frame")
    assert errors_m(track, rows(flight / "truth.csv"), states=("coast",))[3] < 5
    assert (errors_m(track, rows(flight / "truth.csv")) < 5).sum() == 11


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing map", "no such file"),
        ("cut-off map", "cut.tif"),
        ("unreferenced map", "not georeferenced"),
        ("other calibration", "calibration for 640 x 720"),
        ("unknown setting", "unknown setting 'heigth'"),
        ("starting point", "no place near the map"),
        ("picture", "name a .png"),
        ("picture is a folder", "not a plain file"),
    ],
)
def test_bad_input_gets_one_line_and_earlier_output_stays(flight, tmp_path, fault, cause):
    raster = (flight / "map.tif").read_bytes()
    (tmp_path / "cut.tif").write_bytes(raster[: len(raster) // 2])
    (tmp_path / "camera.yaml").write_text(
        (flight / "camera.yaml").read_text().replace("960", "640")
    )
    (tmp_path / "folder.png").mkdir()
    options = {
        "missing map": ("--map", tmp_path / "none.tif"),
        "cut-off map": ("--map", tmp_path / "cut.tif"),
        "unreferenced map": ("--map", shutil.copy(flight / "frames" / "000000.jpg", tmp_path)),
        "other calibration": ("--camera", tmp_path / "camera.yaml"),
        "unknown setting": ("--set", "heigth=3"),
        "picture is a folder": ("--picture", tmp_path / "folder.png"),
        "starting point": ("--near", "95,8"),
        "picture": ("--picture", tmp_path / "track.pdf"),
    }[fault]
    out = tmp_path / "track.csv"
    out.write_text("earlier")
    done = run("locate", flight, "--map", flight / "map.tif", "--out", out, *options)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert cause in done.stderr
    assert out.read_text() == "earlier"


def test_will_not_write_over_its_input(flight):
    before = (flight / "truth.csv").read_bytes()
    done = run("locate", flight, "--map", flight / "map.tif", "--out", flight / "truth.csv")
    assert "is one of the inputs" in done.stderr
    assert (flight / "truth.csv").read_bytes() == before


def test_will_not_write_over_its_settings(flight, tmp_path):
    (config := tmp_path / "settings.yaml").write_text("threads: 1")
    done = run("locate", flight, "--map", flight / "map.tif", "--out", config, "--config", config)
    assert "is one of the inputs" in done.stderr
    assert config.read_text() == "threads: 1"


def test_neither_the_map_nor_the_picture_becomes_a_frame(flight, tmp_path):
    shutil.copy(flight / "map.tif", tmp_path / "site.tif")
    shutil.copy(flight / "frames" / "000000.jpg", tmp_path)
    command = ("locate", tmp_path, "--map", tmp_path / "site.tif", "--out", tmp_path / "track.csv")
    assert "read as a frame" in run(*command, "--picture", tmp_path / "track.png").stderr
    assert run(*command).returncode == 0
    assert len(rows(tmp_path / "track.csv")) == 1


@pytest.fixture(scope="module")
def two_dates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dates")
    for year in (0, 1):
        ground = demo_ground(year)
        replace(ground, bgr=ground.bgr[250:700, 200:700]).write(folder / f"{year}.tif")
    return folder


def test_bench_on_a_pair_of_rasters(two_dates):
    done = run("bench", two_dates, "--frames", 6, "--off-map", 3, "--skip", "qatm", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert list(found) == ["uav_vloc", "ncc", "sift"]
    assert found["uav_vloc"]["within"] == 1
    assert found["uav_vloc"]["off_map_fixes"] == 0
    assert found["ncc"]["off_map_fixes"] == 3  # it cannot refuse
    for method in found.values():
        assert method["median_error_m"] < 5
        assert method["p95_ms"] >= method["median_ms"] > 0
        assert method["peak_mb"] > 50


def test_bench_on_a_flight_goes_on_without_a_peer_that_cannot_run(flight, tmp_path, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(tmp_path / "cache"))
    no_weights = f"weights_dir={tmp_path}"
    done = run("bench", flight, "--map", flight / "map.tif", "--frames", 3, "--set", no_weights)
    assert done.returncode == 0, done.stderr
    assert "qatm left out" in done.stderr
    assert [cell.strip() for cell in done.stdout.splitlines()[2].split("|")[1:-1]] == [
        "frames",
        *"333",
    ]


def test_training_will_not_write_over_a_raster(two_dates):
    before = (two_dates / "0.tif").read_bytes()
    done = run("train", "features", two_dates, "--out", two_dates / "0.tif", "--steps", 2)
    assert "name a .onnx file" in done.stderr
    assert (two_dates / "0.tif").read_bytes() == before


def test_trains_a_descriptor_that_locate_takes(two_dates, flight, tmp_path):
    graph = tmp_path / "mine.onnx"
    done = run("train", "features", two_dates, "--out", graph, "--steps", 2, "--pairs", 4)
    assert done.returncode == 0, done.stderr
    photo, out = flight / "frames" / "000000.jpg", tmp_path / "track.csv"
    done = run(
        "locate", photo, "--map", two_dates / "0.tif", "--out", out, "--set", f"features={graph}"
    )
    assert done.returncode == 0, done.stderr
    assert len(rows(out)) == 1
