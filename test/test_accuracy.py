"""The figures that the project aims for, on real imagery."""

import json

import numpy as np
import pytest
from cli_support import errors_m, rows, run


def locate(source, map_path, tmp_path, *options):
    done = run("locate", source, "--map", map_path, "--out", tmp_path / "track.csv", *options)
    assert done.returncode == 0, done.stderr
    return rows(tmp_path / "track.csv")


def test_real_video_with_no_telemetry(data, tmp_path):
    track = locate(data / "nust/video.mp4", data / "nust/map.tif", tmp_path)
    reference = rows(data / "nust/reference.csv")
    track = [track[int(row["frame"])] for row in reference]
    errors = errors_m(track, reference, "centre_lat_deg", "centre_lon_deg")
    assert (errors < 5).mean() >= 0.98
    assert np.median(errors) <= 1.5
    assert errors[np.isfinite(errors)].max() < 25


def test_a_circuit_over_changed_fields_has_a_pose_throughout(data, tmp_path):
    flight = data / "flights/fields-circuit"
    track = locate(flight, flight / "map.tif", tmp_path)
    errors = errors_m(track, rows(flight / "truth.csv"), states=("fix", "coast"))
    assert np.isfinite(errors).mean() >= 0.99
    rmse_m = np.sqrt(np.mean(errors[np.isfinite(errors)] ** 2))
    assert rmse_m <= 2.5
    variances_m2 = [float(r["cov_ee_m2"]) + float(r["cov_nn_m2"]) for r in track if r["lat_deg"]]
    assert 0.8 * rmse_m < np.sqrt(np.mean(variances_m2)) < 2.5 * rmse_m


@pytest.mark.parametrize(
    "setting", ["features=thin", "features=vgg16", "method=qatm", "method=places"]
)
def test_real_oblique_photo(data, tmp_path, setting):
    flight = data / "flights/oblique-photo"
    track = locate(flight, flight / "map.tif", tmp_path, "--set", setting)
    assert errors_m(track, rows(flight / "truth.csv"))[0] < 3


def rendered(folder, height_m, within_m):
    options = ("--height", height_m, "--within", within_m, "--off-map", 100, "--json")
    done = run("bench", folder, *options, "--skip", "qatm", "--skip", "ncc", "--skip", "sift")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["uav_vloc"]


@pytest.fixture(scope="module")
def towns(data):
    return rendered(data / "naip/test", 70, 10)


@pytest.fixture(scope="module")
def farmland(data):
    return rendered(data / "airchange/test", 200, 15)


@pytest.mark.parametrize(("ground", "median_m"), [("towns", 1.2), ("farmland", 3.0)])
def test_fixes_on_another_years_map_are_true(request, ground, median_m):
    ours = request.getfixturevalue(ground)
    assert ours["median_error_m"] <= median_m
    assert ours["false_fixes"] == ours["off_map_fixes"] == 0
    assert 0.9 <= ours["in_ellipse"] <= 0.99


def test_towns_are_fixed_as_often_as_aimed_for(towns):
    assert towns["within"] >= 0.92


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="not reached: docs/benchmarks.md")
def test_farmland_is_fixed_as_often_as_aimed_for(farmland):
    assert farmland["within"] >= 0.88


def test_farmland_is_fixed_no_less_often_than_documented(farmland):
    assert farmland["within"] >= 0.69
