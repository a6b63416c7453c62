"""Both links over real transports, in a network namespace. No autopilot firmware runs here."""

import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import autopilot_support as given
import ros_build
from autopilot_node_runs import CIRCUIT, ENOUGH, STEP_S, ZERO_S
from fake_ardupilot import GNSS_DEG, HOME_AMSL_M, FakeArduPilot
from pytest import approx
from ros_rig import ISOLATED, can_isolate

from uav_vloc.errors import InputError
from uav_vloc.geometry.frames import wrap_deg
from uav_vloc.geometry.heights import Datum
from uav_vloc.ros.autopilot import open_autopilot
from uav_vloc.ros.parameters import NodeSettings

RELEASES = ("1.15", "1.16", "1.17", "1.18")
_CALL = """import os, pickle, pkgutil, sys
name, arguments = pickle.load(sys.stdin.buffer)
(arguments[0] / "seen").write_bytes(pickle.dumps(pkgutil.resolve_name(name)(*arguments)))
os._exit(0)"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Calls "module:function" in a namespace of its own, with a folder and these arguments."""
    if not can_isolate():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a network namespace")

    def call(name, *arguments, release=None):
        folder = tmp_path_factory.mktemp("link")
        packages = [ros_build.px4_msgs(release)] if release else []
        environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("ROS_", "FAST"))},
            **ros_build.environment(*packages),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_LOG_DIR": str(folder),
            "ROS_PYTHON_CHECK_FIELDS": "1",
        }
        subprocess.run(
            [*ISOLATED, sys.executable, "-c", _CALL],
            input=pickle.dumps((name, (folder, *arguments))),
            cwd=Path(__file__).parent,
            env=environment,
            timeout=300,
            check=True,
        )
        return pickle.loads((folder / "seen").read_bytes())

    return call


@pytest.fixture(scope="module")
def px4(run):
    return run(
        "px4_runs:all_flights", {release: ros_build.px4_msgs(release) for release in RELEASES}
    )


@pytest.fixture(scope="module")
def ardupilot(run):
    return run("ardupilot_runs:all_runs")


def unix_s(gps_input):
    return gps_input.time_week * 604800 + gps_input.time_week_ms / 1000 + 315964800 - 18


def test_no_link_is_opened_until_an_autopilot_is_named():
    assert open_autopilot(None, NodeSettings(mavlink_address="udpout:127.0.0.1:1"), None) is None


def test_missing_px4_msgs_is_one_clear_error(monkeypatch):
    from uav_vloc.ros.px4 import open_px4

    monkeypatch.setitem(sys.modules, "px4_msgs", None)
    with pytest.raises(InputError, match=r"needs px4_msgs.*1\.15 to 1\.18"):
        open_px4(None, NodeSettings(autopilot="px4"), None, None)


@pytest.mark.parametrize("release", RELEASES)
def test_px4_telemetry_reaches_the_frame(px4, release):
    job = px4[release]["global_position"].job
    told = job.telemetry
    assert (told.roll_deg, told.pitch_deg, told.yaw_deg) == approx((20, -10, 250), abs=1e-3)
    assert (told.height_m, told.height_datum, told.stale) == (approx(70), Datum.GROUND, False)
    assert (*told.velocity_enu_m_s, told.velocity_sigma_m_s) == approx((-4, 3, -0.5, 0.25))
    assert job.gnss_lat_lon_deg == (approx((47.001, 8.002)) if release > "1.15" else None)
    assert (told.tilt_deg is not None) == (release >= "1.17")


@pytest.mark.parametrize("release", RELEASES)
def test_px4_gets_only_confirmed_timely_poses(px4, release):
    seen = px4[release]["global_position"]
    first, second = seen.sent
    assert (first.timestamp, first.timestamp_sample) == (0, round(seen.zero_s * 1e6))
    assert second.timestamp_sample - first.timestamp_sample == approx(250_000, abs=1)
    assert (first.lat, first.lon, first.alt) == (47.0, 8.0, 520.0)
    assert (first.eph, first.epv, second.eph) == approx((2, 5, 4))
    assert (first.lat_lon_reset_counter, second.lat_lon_reset_counter) == (1, 2)
    assert second.alt == 0 if release == "1.15" else math.isnan(second.alt)
    if release == "1.18":
        assert (first.id, first.source) == (3, 2)
    values, problems = seen.status
    counts = [values[f"autopilot_{name}"] for name in ("sent", "too_late", "in_future", "unlinked")]
    assert counts == ["2", "1", "1", "1"]
    assert "EKF2_DELAY_MAX" in problems[0]


def test_px4_link_states_are_named(px4):
    seen = px4["1.17"]["global_position"]
    assert seen.alone[0]["autopilot_link"] == "silent" and "agent" in seen.alone[1][0]
    assert "does not read /fmu/in/aux_global_position:" in seen.unread[1][0]
    assert seen.connected[1] == []


def test_px4_visual_odometry_in_a_namespace_is_from_px4s_origin(px4):
    seen = px4["1.18"]["visual_odometry"]
    first, second = seen.sent
    assert seen.status[0]["autopilot_topic"] == "/px4_1/fmu/in/vehicle_visual_odometry"
    assert (first.pose_frame, first.velocity_frame) == (1, 1)
    assert list(first.position) == approx([math.radians(0.001) * 6_371_000, 0, -100], abs=1e-3)
    assert list(first.position_variance[:2]) == approx([2, 3])
    assert list(first.velocity) == approx([given.NORTH_M_S, given.EAST_M_S, -1])
    assert list(second.velocity_variance) == approx([0.16, 0.36, 16], rel=1e-4)
    assert np.isnan(first.q).all()
    assert second.reset_counter == first.reset_counter + 1


def test_gps_input_comes_at_5_hz_whether_lost_or_not(ardupilot):
    sent = ardupilot["flight_over_udp"].heard["GPS_INPUT"]
    assert np.median(np.diff([unix_s(packet) for packet in sent])) == approx(0.2, abs=0.002)
    assert np.median(np.diff([packet.came_s for packet in sent])) == approx(0.2, abs=0.015)
    assert np.median([packet.came_s - unix_s(packet) for packet in sent]) == approx(0.2, abs=0.05)


def test_gps_input_is_where_the_vehicle_was_one_lag_ago(ardupilot):
    seen = ardupilot["flight_over_udp"]
    for packet in seen.flying:
        since_s = unix_s(packet) - seen.zero_s
        north_m = (packet.lat / 1e7 - given.LAT_DEG) * given.M_PER_LAT_DEG
        east_m = (packet.lon / 1e7 - given.LON_DEG) * given.M_PER_LON_DEG
        assert (east_m, north_m) == approx((12 * since_s, -5 * since_s), abs=0.03)
        assert (packet.vn, packet.ve, packet.alt, packet.vert_accuracy) == approx((-5, 12, 520, 5))
        assert (packet.fix_type, packet.gps_id, packet.satellites_visible) == (3, 1, 6)
        assert (packet.ignore_flags, packet.yaw) == (4 | 16, 0)
        assert 2 <= packet.horiz_accuracy < 2.5 and 0.3 <= packet.speed_accuracy < 1.1
    assert seen.status[0]["autopilot_output"] == "fix" and seen.status[1] == []


def test_ardupilot_is_told_no_fix_when_unconfirmed_or_when_poses_stop(ardupilot):
    seen = ardupilot["flight_over_udp"]
    overdue = [packet for packet in seen.stopped if unix_s(packet) > seen.stopped_s + 0.5]
    assert overdue
    for packet in (*seen.searching, *overdue):
        assert (packet.fix_type, packet.satellites_visible, packet.lat, packet.lon) == (1, 0, 0, 0)
    values, (problem,) = seen.stopped_status
    assert values["autopilot_output"] == "pose_too_old" and "too old" in problem


def test_ardupilot_gets_a_fix_only_from_a_whole_pose(ardupilot):
    assert ardupilot["odd_answers"] == {
        "lost": ("no_pose", 1),
        "nan": ("no_pose", 1),
        "no velocity": ("no_velocity", 1),
        "no height": ("no_height", 1),
        "future": ("in_future", 1),
        "reset": ("no_pose", 1),
        "out of order": ("fix", 3),
    }


def test_ardupilot_is_asked_for_streams_and_parameters_and_nothing_else(ardupilot):
    seen = ardupilot["flight_over_udp"]
    kinds = {"HEARTBEAT", "TIMESYNC", "COMMAND_LONG", "PARAM_REQUEST_READ", "GPS_INPUT"}
    assert set(seen.heard) == kinds
    asked = {(p.command, p.target_system, p.target_component) for p in seen.heard["COMMAND_LONG"]}
    assert asked == {(511, 7, 1)}
    assert seen.senders == {(7, 197)}
    assert "silent" in seen.alone[0] and seen.connected == []


def test_ardupilot_telemetry_reaches_the_frame(ardupilot):
    job = ardupilot["flight_over_udp"].job
    told = job.telemetry
    assert (told.roll_deg, told.pitch_deg) == approx((20, -10), abs=1e-3)
    assert (told.height_m, told.height_datum, told.stale) == (approx(80), Datum.TAKEOFF, False)
    assert told.velocity_enu_m_s == approx((-4, 3, -0.5))
    assert told.tilt_deg is not None
    assert job.gnss_lat_lon_deg == approx(GNSS_DEG)


def test_the_clocks_are_related_and_again_after_a_reboot(ardupilot):
    for job in (ardupilot["flight_over_udp"].job, ardupilot["tcp_reboot"].job):
        error_s = wrap_deg(job.telemetry.yaw_deg - FakeArduPilot.yaw_deg(job.stamp_s)) / 10
        assert abs(error_s) < 0.03


def test_a_serial_cable_may_come_and_go(ardupilot):
    seen = ardupilot["serial_cable"]
    assert all("ttyACM0" in problems[0] for problems in seen.broken)
    assert len(seen.sent) >= 4
    for packet in seen.sent:
        assert (packet.fix_type, packet.gps_id) == (3, 0)
        assert (packet.alt, packet.ignore_flags) == (HOME_AMSL_M + 100, 4 | 16 | 128)
    told = seen.jobs[0].telemetry
    vertical_m = 50 * math.cos(math.radians(20)) * math.cos(math.radians(10))
    assert (told.height_m, told.height_datum) == (approx(vertical_m), Datum.GROUND)
    assert [job.gnss_lat_lon_deg for job in seen.jobs] == [approx(GNSS_DEG)] * 2


def test_a_dropped_link_is_named(ardupilot):
    assert "MAVLink at tcp:127.0.0.1:14002" in ardupilot["tcp_reboot"].broken[0]
    assert "silent at udpout:127.0.0.1:14003" in ardupilot["listening"].silent[0]


def test_a_link_that_only_listens_sends_no_position(ardupilot):
    seen = ardupilot["listening"]
    assert "GPS_INPUT" not in seen.kinds and seen.job.telemetry.height_m == approx(80)


def test_our_own_fix_is_not_taken_for_gnss(ardupilot):
    seen = ardupilot["wrong_receiver"]
    assert "attitude" in seen.sources and "gnss" not in seen.sources
    assert "as GPS 2" in seen.problems[0]


def test_of_two_vehicles_only_a_named_one_gets_fixes(ardupilot):
    unnamed, named = ardupilot["two_vehicles"][0], ardupilot["two_vehicles"][8]
    assert unnamed.fixes == [0, 0] and "mavlink_system_id" in unnamed.problems[0]
    assert named.fixes[0] == 0 and named.fixes[1] > 0


def error_m(seen, time_s, lat_deg, lon_deg):
    flown_m = CIRCUIT.position_m(time_s - ZERO_S)[:2]
    return math.dist(flown_m, seen.grid.to_east_north_m(lat_deg, lon_deg))


def test_the_node_flies_px4(run, flight):
    seen = run("autopilot_node_runs:to_px4", flight / "map.tif", release="1.18")
    assert len(seen.sent) >= ENOUGH, seen.values
    for message in seen.sent:
        stamp_s = message.timestamp_sample / 1e6
        assert stamp_s > ZERO_S + STEP_S  # the first fixes are not confirmed
        assert math.remainder(stamp_s - ZERO_S, STEP_S) == approx(0, abs=1e-5)
        assert error_m(seen, stamp_s, message.lat, message.lon) < min(5, 3 * message.eph)
    assert seen.values["autopilot_too_late"] == "0"


def test_the_node_flies_ardupilot(run, flight):
    seen = run("autopilot_node_runs:to_ardupilot", flight / "map.tif")
    assert seen.sent[0].fix_type == seen.sent[-1].fix_type == 1
    assert np.median(np.diff([unix_s(packet) for packet in seen.sent])) == approx(0.2, abs=0.002)
    fixes = [packet for packet in seen.sent if packet.fix_type == 3]
    assert len(fixes) >= ENOUGH, seen.values
    for packet in fixes:
        time_s, place_deg = unix_s(packet), (packet.lat / 1e7, packet.lon / 1e7)
        assert error_m(seen, time_s, *place_deg) < min(6, 3 * packet.horiz_accuracy)
        before_m, after_m = (CIRCUIT.position_m(time_s - ZERO_S + s)[:2] for s in (-0.05, 0.05))
        error_m_s = math.dist((after_m - before_m) * 10, (packet.ve, packet.vn))
        assert error_m_s < min(3, 4 * packet.speed_accuracy)
