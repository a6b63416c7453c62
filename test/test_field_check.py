from dataclasses import replace

import cv2
import numpy as np
import pytest
from field_support import GRID, command, ground
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.field import computer, latency
from uav_vloc.field.finding import Finding, Level
from uav_vloc.field.route import lay_route, longest_run
from uav_vloc.geometry.geodesy import PixelGrid
from uav_vloc.geometry.heights import Datum
from uav_vloc.maps.built import BuiltMap
from uav_vloc.maps.mission import Mission, Waypoint
from uav_vloc.maps.terrain import Terrain
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.runner import INT8_NOTE
from uav_vloc.recordings.calibration import write_camera
from uav_vloc.ros import inspect
from uav_vloc.settings import Settings
from uav_vloc.sim.rigged import LENS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The map, with a lake from 10 m west eastward and from 20 m south southward; and a camera."""
    folder = tmp_path_factory.mktemp("site")
    bgr = ground(0).bgr.copy()
    bgr[360:, 300:] = (105, 80, 45)
    replace(ground(0), bgr=bgr).write(folder / "map.tif")
    write_camera(folder / "camera.yaml", LENS)
    return folder


def check_mission(capsys, site, tmp_path, places_m, height_m, *more):
    lines = ["QGC WPL 110"]
    for index, place_m in enumerate(places_m):
        lat_deg, lon_deg = GRID.to_lat_lon_deg(*place_m)
        lines.append(f"{index} 0 {3 * (index > 0)} 16 0 0 0 0 {lat_deg} {lon_deg} {height_m} 1")
    (mission := tmp_path / "route.waypoints").write_text("\n".join(lines))
    files = ("--map", site / "map.tif", "--camera", site / "camera.yaml", "--mission", mission)
    return command(capsys, "check", *files, *more)


def test_a_route_over_good_ground_passes(capsys, site, tmp_path):
    status, found, _ = check_mission(capsys, site, tmp_path, [(-90, 70), (90, 70)], 70, "--strict")
    assert status == 0, found
    assert "all of the 180 m route" in found["coverage"]


def test_a_route_over_a_lake_fails_and_the_picture_shows_it(capsys, site, tmp_path):
    picture, route_m = tmp_path / "chance.png", [(-110, -90), (120, -90)]
    status, found, _ = check_mission(capsys, site, tmp_path, route_m, 60, "--picture", picture)
    assert status == 3
    blank = found["coasting"].splitlines()[-1]
    assert blank.startswith("FAIL")
    # The view is 60 m wide, so it holds only water from 20 m east on.
    assert float(blank.partition(" for ")[2].split()[0]) == pytest.approx(100, abs=20)
    bgr = cv2.imread(str(picture)).astype(int)
    tinted = bgr[..., ::2].min(-1) - bgr[..., 1] > 60
    height, width = tinted.shape
    assert tinted[height // 3, width * 6 // 10 : width * 8 // 10].all()
    assert tinted[height // 3, width * 2 // 10 : width * 3 // 10].mean() < 0.1  # an outline at most


def test_a_route_off_the_map_or_too_low_fails(capsys, site, tmp_path):
    status, found, _ = check_mission(capsys, site, tmp_path, [(0, 70), (400, 70)], 70)
    assert (status, found["coverage"][:4]) == (3, "FAIL")
    status, found, _ = check_mission(capsys, site, tmp_path, [(0, 70), (50, 70)], 15)
    assert (status, found["resolution"][:4]) == (3, "FAIL")
    assert "no fix below 24 m" in found["resolution"]  # 48 px of 0.5 m, in a view 1 height across


def test_a_map_is_checked_with_no_mission_too(capsys, site):
    arguments = ("check", "--map", site / "map.tif", "--height", 90)
    status, found, _ = command(capsys, *arguments)
    assert status == 0
    assert 70 < int(found["fixes"].partition("%")[0][-3:]) < 95  # a quarter of it is the lake
    status, found, _ = command(capsys, *arguments, "--set", "tilt_deg=80")
    assert (status, list(found)) == (3, ["mounting"])


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("--height 80", "name a map"),
        ("--map m.tif", "a map is checked against"),
        ("--map m.tif --height nan", "--height: takes over 0, up to 10,000, not NaN"),
        ("--map m.tif --height 80 --picture p.pdf", "name a .png"),
        ("--map m.tif --mission none.plan", "none.plan: No such file"),
    ],
)
def test_bad_input_is_one_line(capsys, arguments, why):
    status, found, said = command(capsys, "check", *arguments.split())
    assert (status, found, said.count("\n")) == (1, {}, 1)
    assert why in said


@pytest.mark.parametrize(("datum", "lowest_m"), [(Datum.TAKEOFF, 30), (Datum.GROUND, 80)])
def test_a_hill_between_waypoints_lowers_a_straight_leg(datum, lowest_m):
    hill = Terrain(PixelGrid(-150, 50, 100), np.float32([[400, 450, 400]]))
    ends = tuple(Waypoint(*GRID.to_lat_lon_deg(east, 0), 80, datum) for east in (-100, 100))
    route = lay_route(Mission(ends, None), BuiltMap(GRID, (), hill, ""), None, None)
    assert route.height_agl_m[[0, -1]] == pytest.approx(80, abs=0.01)
    assert route.height_agl_m.min() == pytest.approx(lowest_m, abs=5)
    assert route.course_deg == pytest.approx(90, abs=0.01)


@pytest.mark.parametrize(
    ("east_m", "why"), [((2e6, 2e6 + 100), "the right map"), ((-6e5, 6e5), "1000 km long")]
)
def test_a_far_mission_is_told_from_a_long_one(east_m, why):
    ends = tuple(Waypoint(*GRID.to_lat_lon_deg(east, 0), 80, Datum.GROUND) for east in east_m)
    with pytest.raises(InputError, match=why):
        lay_route(Mission(ends, None), BuiltMap(GRID, (), None, ""), None, None)


@given(st.lists(st.booleans(), min_size=1))
def test_the_longest_run(flags):
    runs = "".join("1" if flag else " " for flag in flags).split()
    assert flags[longest_run(np.array(flags))] == [True] * max(map(len, runs), default=0)


def test_this_computer_agrees_with_torch_and_is_timed(capsys, site, monkeypatch):
    monkeypatch.setattr(latency, "_POSES", 3)
    _, found, _ = command(capsys, "check", "--camera", site / "camera.yaml", "--runner", "cpu")
    assert [found[name][:2] for name in ("runner", "descriptor", "tracker")] == ["OK"] * 3
    assert "95% of 480 x 360 frames take under" in found["latency"]


@pytest.mark.parametrize(("factor", "name"), [(1.1, "cpu"), (np.nan, "cpu"), (1.2, INT8_NOTE)])
def test_a_runner_that_computes_otherwise_fails(factor, name):
    def runner(images):
        return factor * images

    runner.name = name
    assert computer.agreement("net", runner, lambda x: x, np.ones((3, 4, 4))).level is Level.FAIL


def test_the_descriptor_is_checked_in_the_form_that_flies():
    runner, descriptor, tracker = computer._networks(Settings(runner="cpu"), "light")
    assert Extractor.open(Settings(runner="cpu")).runner.name in str(runner)
    assert descriptor.level is tracker.level is Level.OK


def test_a_cv_bridge_that_crashes_is_a_finding(tmp_path, monkeypatch):
    (tmp_path / "cv_bridge.py").write_text("import os; os._exit(139)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    finding = computer.check_cv_bridge()
    assert (finding.level, "numpy<2" in finding.remedy) == (Level.FAIL, True)


@pytest.mark.parametrize(
    ("pose_ms", "delay_s", "level"),
    [(20, 0.05, Level.OK), (120, 0.0, Level.WARN), (120, 0.1, Level.FAIL)],
)
def test_latency_is_set_against_the_autopilots_limit(pose_ms, delay_s, level):
    link = AutopilotSettings(autopilot="px4")
    assert latency.judge_latency([pose_ms] * 99, (640, 480), delay_s, link).level is level


def test_the_running_node_is_asked_and_a_warning_fails_only_when_strict(capsys, monkeypatch):
    def inspect_running(config, seconds):
        return [Finding(Level.WARN, "imu", f"silent\nfor {seconds:g} s", "start it")]

    monkeypatch.setattr(inspect, "inspect_running", inspect_running)
    status, found, said = command(capsys, "check", "--running", "--seconds", 2)
    assert said == "1 finding: 0 FAIL, 1 WARN\n"
    assert (status, found) == (0, {"imu": "WARN  imu: silent for 2 s -> start it"})
    assert command(capsys, "check", "--running", "--strict")[0] == 3
