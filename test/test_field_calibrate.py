from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import yaml
from cli_support import errors_m, rows
from field_support import command, ground

from uav_vloc import read_settings
from uav_vloc.field.calibration import anchors
from uav_vloc.field.calibration.least_squares import Linearised, Term
from uav_vloc.geometry.heights import Datum
from uav_vloc.recordings.bags.write import write_bag
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.recordings.flight import write_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.ros.parameters import read_parameter_file, settings_from
from uav_vloc.ros.tracking.parameters import tracker_settings_from
from uav_vloc.settings import Settings
from uav_vloc.sim.rigged import LENS, Eight, Rig

EIGHT = Eight((0, 0), (50, 25), 90, lap_s=30)
LINE = Eight((0, 0), (50, 0), 90, lap_s=10)
LONG_LENS = replace(LENS, fx_px=1.3 * LENS.fx_px, fy_px=1.3 * LENS.fy_px)
GIVEN = """
/**: {ros__parameters: {autopilot: px4, use_sim_time: true}}
uav:
  localizer_node: {ros__parameters: {map: '1', camera_delay_s: 0.3, max_sigma_m: 6}}
/uav/tracker_node: {ros__parameters: {history_s: 5, camera_delay_s: 0.3, mount_roll_deg: 20}}
camera: {ros__parameters: {camera_delay_s: 0.3, modes: ["y", "1"], size: {px: [640, 480]}}}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "map.tif"
    ground(0).write(path)
    return path


@pytest.fixture(autouse=True)
def few_anchors(monkeypatch):
    monkeypatch.setattr(anchors, "MOST_ANCHORS", 6)


def told(frames, **changes):
    return (
        (replace(frame, telemetry=replace(frame.telemetry, **changes)), place)
        for frame, place in frames
    )


def test_a_flight_is_calibrated_and_then_located_with_the_file(tmp_path, site, capsys):
    rig = Rig((5, 92, -3), 0.12, 4, map_offset_m=(9, -7), stated=None)
    flight, out, given = tmp_path / "flight", tmp_path / "vehicle.yaml", tmp_path / "given.yaml"
    write_flight(flight, told(EIGHT.frames(ground(1), rig, 4), tilt_deg=0.0))
    given.write_text(GIVEN)
    arguments = ("calibrate", flight, "--map", site, "--out", out, "--config", given)
    status, found, _ = command(capsys, *arguments, "--set", "max_sigma_m=7")
    assert status == 0
    assert all(line.startswith("OK") for line in found.values()), found

    node = settings_from(read_parameter_file(out))
    assert (node.map, node.autopilot, node.max_sigma_m) == ("1", "px4", 7)
    tracker = tracker_settings_from(read_parameter_file(out, "tracker_node"))
    assert (tracker.map, tracker.history_s, tracker.mount_roll_deg) == ("", 5, 20)
    assert tracker.camera_delay_s == node.camera_delay_s == read_settings(out).camera_delay_s
    written = yaml.safe_load(out.read_text())
    assert written["/**"]["ros__parameters"]["use_sim_time"] is True
    assert written["camera"] == yaml.safe_load(GIVEN)["camera"]
    mounting_deg = (node.tilt_offset_deg, node.mount_yaw_deg, node.mount_roll_deg)
    assert mounting_deg == pytest.approx(rig.mounting_deg, abs=0.5)
    assert node.yaw_offset_deg == pytest.approx(4, abs=1.5)
    assert node.camera_delay_s == pytest.approx(0.12, abs=0.01)
    assert (node.map_offset_east_m, node.map_offset_north_m) == pytest.approx((9, -7), abs=1.5)
    assert node.camera_file == str(tmp_path / "vehicle.camera.yaml")
    lens = read_camera(tmp_path / "vehicle.camera.yaml")
    assert lens.fx_px == pytest.approx(LENS.fx_px, rel=0.02)
    assert out.read_text().count("+-") == 9

    later = replace(LINE, lap_s=4, radii_m=(20, 0)).frames(ground(1), rig, 4, seed=1)
    write_flight(flight, told(later, tilt_deg=0.0))
    track = tmp_path / "track.csv"
    assert command(capsys, "locate", flight, "--map", site, "--out", track, "--config", out)[0] == 0
    assert np.median(errors_m(rows(track), rows(flight / "truth.csv"))) < 3  # the offset is 11


def test_a_straight_steady_flight_says_what_it_cannot_tell(tmp_path, site, capsys):
    rig = Rig((2, 180, 0), 0.1, height_datum=Datum.TAKEOFF, stated=None)
    write_flight(tmp_path, replace(LINE, sway_deg=0).frames(ground(1), rig, 4))
    (tmp_path / "truth.csv").unlink()
    out = tmp_path / "vehicle.yaml"
    status, found, _ = command(capsys, "calibrate", tmp_path, "--map", site, "--out", out)
    assert status == 0
    assert {name for name, line in found.items() if "cannot tell" not in line} == {
        "recording",
        "mount_yaw_deg",
    }
    assert "if yaw_offset_deg is right" in found["mount_yaw_deg"]
    written = yaml.safe_load(out.read_text())["/**"]["ros__parameters"]
    assert abs(written.pop("mount_yaw_deg")) == pytest.approx(180, abs=2)
    assert set(written.values()) == {0.0}


def test_check_names_a_wrong_focal_length_and_a_wrong_heading_in_a_bag(tmp_path, site, capsys):
    rig = Rig(yaw_offset_deg=90, height_datum=Datum.TAKEOFF, stated=LONG_LENS)
    write_bag(tmp_path / "bag", replace(LINE, lap_s=15).frames(ground(1), rig, 4), jpeg=True)
    status, found, _ = command(capsys, "check", "--recording", tmp_path / "bag", "--map", site)
    assert status == 3
    failed = {name: float(line.split()[2]) for name, line in found.items() if line[:4] == "FAIL"}
    assert failed == pytest.approx({"yaw_offset_deg": 90, "focal_length": LENS.fx_px}, rel=0.03)


def test_without_sway_a_wrong_focal_length_shows_against_the_height(tmp_path, site, capsys):
    rig = Rig(height_datum=Datum.TAKEOFF, stated=LONG_LENS)
    write_flight(tmp_path, replace(LINE, sway_deg=0).frames(ground(1), rig, 2))
    status, found, _ = command(capsys, "check", "--recording", tmp_path, "--map", site)
    assert status == 3
    assert found["height"].startswith("FAIL")
    assert "focal length is wrong" in found["height"]


def upside_down(frame):
    angles = {name: -getattr(frame.telemetry, name) for name in ("roll_deg", "yaw_deg")}
    return replace(frame, telemetry=replace(frame.telemetry, **angles))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (upside_down, "attitude does not follow its images"),
        (lambda frame: replace(frame, bgr=frame.bgr * 0), "0 of 6 frames tried are on the map"),
        (lambda frame: replace(frame, telemetry=replace(frame.telemetry, height_m=1)), "has 0"),
    ],
)
def test_a_recording_that_shows_nothing_leaves_the_file_alone(tmp_path, site, capsys, spoil, why):
    turn = islice(replace(EIGHT, lap_s=60).frames(ground(1), Rig(), 3), 50)
    write_flight(tmp_path, ((spoil(frame), place) for frame, place in turn))
    (out := tmp_path / "vehicle.yaml").write_text("earlier")
    status, _, said = command(capsys, "calibrate", tmp_path, "--map", site, "--out", out)
    assert (status, out.read_text()) == (1, "earlier")
    assert why in said.splitlines()[-1]


@pytest.mark.parametrize("write", [write_flight, write_bag])
def test_the_delay_and_the_heading_offset_are_applied(tmp_path, write):
    frames = list(replace(LINE, lap_s=2).frames(ground(1), Rig(), 4))
    write(tmp_path / "flight", frames)
    settings = Settings(camera_delay_s=0.25, yaw_offset_deg=10)
    last = list(open_recording(tmp_path / "flight", settings).frames())[-1].telemetry
    before = frames[-2][0].telemetry
    expected_deg = (before.roll_deg, before.yaw_deg + 10)
    assert (last.roll_deg, last.yaw_deg) == pytest.approx(expected_deg, abs=0.01)


def test_sigmas_widen_when_parts_of_a_flight_disagree():
    def sigma_of_mean(values):
        mean, frames = np.zeros((len(values), 1), int), np.arange(len(values))
        term = Term(lambda mean: (mean - values[:, None])[:, None], (mean,), frames)
        linearised = Linearised([term], np.zeros(1), np.zeros(1, bool))
        assert linearised.step() == pytest.approx(values.mean(), abs=1e-6)
        return linearised.sigmas(1, len(values))[0]

    assert sigma_of_mean(np.tile([2.0, 4.0], 32)) == pytest.approx(64**-0.5, rel=1e-3)
    assert sigma_of_mean(np.repeat([2.0, 4.0], 32)) == pytest.approx(7**-0.5, rel=1e-3)
