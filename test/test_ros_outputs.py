"""What the node says and what it can be told, against values worked by hand. No ROS graph."""

import math
import os
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_messages as make
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.serialization import deserialize_message, serialize_message
from ros_rig import values_of
from sensor_msgs.msg import NavSatFix, NavSatStatus

from uav_vloc.errors import InputError
from uav_vloc.fuse.types import Answer, Estimate, State
from uav_vloc.geometry.geodesy import LocalGrid, PixelGrid
from uav_vloc.geometry.heights import Datums
from uav_vloc.localize.types import Refusal
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.recordings.live.source import Fault, Source
from uav_vloc.ros import answers
from uav_vloc.ros.commands import start_from
from uav_vloc.ros.health import Health, Outcome
from uav_vloc.ros.parameters import NodeSettings, settings_from

GRID = LocalGrid(60.0, 10.0)
NORTH_M, EAST_M = 111_412, 55_800  # in a degree, at 60 degrees north
MAP = BuiltMap(
    GRID, (Level(PixelGrid(-500, 500, 10), np.zeros((100, 100, 4)), None, None),), None, ""
)
POSE = Estimate(
    lat_deg=60.0,
    lon_deg=10.0,
    east_m=0.0,
    north_m=0.0,
    height_agl_m=80.0,
    height_amsl_m=None,
    roll_deg=0.0,
    pitch_deg=0.0,
    yaw_deg=0.0,
    covariance_enu_m2=np.diag([91.0, 7.0, 16.0]),
    attitude_covariance_enu_rad2=np.diag([0.0, 0.0, 0.01]),
    footprint_east_north_m=np.zeros((4, 2)),
    velocity_enu_m_s=np.array([0.0, 10.0, 0.0]),
    velocity_covariance_enu_m2_s2=np.diag([0.2, 0.3, 4.0]),
)
FIXED = Answer(0.0, State.FIX, None, POSE, POSE)
HEARD = {"image": Source(count=30)}


def twist(pose):
    """As it arrives: rclpy corrupts a number of the wrong type only on the way."""
    message = answers.odometry_message(pose, GRID, make.header(0), "base_link")
    arrived = deserialize_message(serialize_message(message), type(message)).twist
    linear = arrived.twist.linear
    return (linear.x, linear.y, linear.z), np.reshape(arrived.covariance, (6, 6))


@pytest.mark.parametrize(
    ("attitude", "forward_left_up", "variances"),
    [
        # 0.1 rad of heading at 10 m/s is 1 m/s across the track, which is east.
        ({}, (10, 0, 0), (0.3, 1.2, 4)),
        ({"yaw_deg": 90}, (0, 10, 0), (1.2, 0.3, 4)),
        ({"pitch_deg": -90}, (0, 0, 10), (4, 1.2, 0.3)),  # nose down, roof first
        ({"yaw_deg": 90, "roll_deg": 90}, (0, 0, -10), (1.2, 4, 0.3)),  # belly to the north
    ],
)
def test_the_twist_is_in_the_child_frame(attitude, forward_left_up, variances):
    linear, covariance = twist(replace(POSE, **attitude))
    assert linear == pytest.approx(forward_left_up, abs=1e-9)
    np.testing.assert_allclose(covariance, np.diag([*variances, 1e9, 1e9, 1e9]), atol=1e-9)


def test_a_velocity_that_is_not_measured_has_no_weight():
    linear, covariance = twist(replace(POSE, velocity_enu_m_s=None))
    assert linear == (0, 0, 0) and (covariance == 1e9 * np.eye(6)).all()


def test_a_stand_in_altitude_is_finite_and_has_no_weight():
    message = answers.fix_message(POSE, Datums(), make.header(0), unknown_altitude_m=0)
    assert (message.altitude, message.position_covariance[8]) == (0, 1e9)
    known = replace(POSE, height_amsl_m=500)
    assert answers.fix_message(known, Datums(None, 40), make.header(0), 0).altitude == 540


def test_a_pose_is_confirmed_only_if_it_is_the_autopilots():
    for confirmed, said in ((POSE, "true"), (None, "false"), (replace(POSE, east_m=9), "false")):
        answer = Answer(0.0, State.COAST, Refusal.NO_TEXTURE, POSE, confirmed, 2)
        values = values_of(answers.state_message(answer, "no_texture", make.header(0)))
        assert (values["message"], values["confirmed"], values["resets"]) == ("coast", said, "2")


def diagnosed(outcome, sources=HEARD, reports=(), silent_after_s=1e6):
    health = Health("node", "cpu", silent_after_s, gnss_sigma_m=3.0)
    health.record(outcome)
    return values_of(DiagnosticArray(status=[health.status(sources, reports)]))


@pytest.mark.parametrize(
    ("east_m", "north_m", "warns"), [(36, 0, False), (38, 0, True), (0, 14, False), (0, -16, True)]
)
def test_gnss_beyond_the_ellipse_is_a_warning(east_m, north_m, warns):
    # With GNSS's 3 m the sigmas are 10 m east and 4 m north, and 99.9% lie within 3.72 of them.
    gnss = (60 + north_m / NORTH_M, 10 + east_m / EAST_M)
    values = diagnosed(Outcome(FIXED, 0.05, 0.08, gnss_lat_lon_deg=gnss))
    assert float(values["gnss_distance_m"]) == math.hypot(east_m, north_m)
    assert ("GNSS" in values["message"]) == warns == (values["level"] == DiagnosticStatus.WARN)


def test_losing_gnss_is_no_fault():
    gnss = Source(count=5, heard_s=-1e9)
    gnss.blame(Fault.UNUSABLE, "its status is no fix")
    values = diagnosed(Outcome(FIXED, 0.05, 0.08), HEARD | {"gnss": gnss})
    assert (values["message"], values["gnss_distance_m"], values["silent"]) == ("fix", "", "")


def test_with_no_frames_the_last_pose_is_not_reported():
    values = diagnosed(Outcome(FIXED, 0, 0, gnss_lat_lon_deg=(60, 10)), silent_after_s=-1)
    shown = [values[key] for key in ("state", "confirmed", "sigma_m", "gnss_distance_m")]
    assert shown == ["no_images", "false", "", ""]


def test_an_old_fix_does_not_come_back_with_the_frames(monkeypatch):
    health = Health("node", "cpu", silent_after_s=2.0, gnss_sigma_m=3.0)
    health.record(Outcome(FIXED, 0, 0))
    later_s = time.monotonic() + 60
    monkeypatch.setattr(time, "monotonic", lambda: later_s)
    assert health.status({"image": Source(count=2, heard_s=later_s)}).message == "waiting"


def test_an_autopilots_problem_is_a_warning():
    values = diagnosed(Outcome(FIXED, 0, 0), reports=[({"autopilot": "px4"}, ["not heard"])])
    assert (values["autopilot"], values["message"]) == ("px4", "fix: not heard")
    assert values["level"] == DiagnosticStatus.WARN


def test_health_notices_images_lost_in_transport():
    values = diagnosed(Outcome(FIXED, 0.05, 0.08), HEARD | {"camera_info": Source(count=30)})
    assert (values["level"], values["message"]) == (DiagnosticStatus.OK, "fix")
    values = diagnosed(Outcome(FIXED, 0.05, 0.08), HEARD | {"camera_info": Source(count=90)})
    assert values["level"] == DiagnosticStatus.WARN and "lost in transport" in values["message"]


def click(x, y, variance=0.25, frame="map"):
    message = PoseWithCovarianceStamped()
    message.header.frame_id = frame
    message.pose.pose.position.x, message.pose.pose.position.y = float(x), float(y)
    message.pose.covariance[0] = message.pose.covariance[7] = variance
    return message


def test_a_starting_point_is_put_on_the_grid():
    fix = NavSatFix(latitude=60 + 200 / NORTH_M, longitude=10 - 100 / EAST_M)
    fix.position_covariance[4] = 2500
    for message, expected in ((fix, (-100, 200, 50)), (click(550, -20), (550, -20, 30))):
        start = start_from(message, MAP, NodeSettings())
        assert (start.east_m, start.north_m, start.sigma_m) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (NavSatFix(status=NavSatStatus(status=-1), latitude=60.0, longitude=10.0), "no fix"),
        (NavSatFix(), "km off the map"),
        (NavSatFix(latitude=95.0), "out of range"),
        (click(0, 0, frame="odom"), "its frame is 'odom'"),
        (click(0, 0, math.nan), "out of range"),
        (click(700, 0), "is 0.2 km off the map"),  # its east edge is at 500 m
    ],
)
def test_a_useless_starting_point_is_named(message, cause):
    with pytest.raises(InputError, match=cause):
        start_from(message, MAP, NodeSettings())


@given(st.floats(), st.floats(), st.floats())
def test_any_starting_point_is_near_the_map_or_refused(a, b, variance):
    fix = NavSatFix()
    fix._latitude, fix._longitude, fix.position_covariance[0] = a, b, variance  # as off the wire
    for message in (fix, click(a, b, variance)):
        try:
            start = start_from(message, MAP, NodeSettings())
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert 30 <= start.sigma_m < 1415 and math.hypot(start.east_m, start.north_m) < 5000


def test_a_named_autopilot_is_the_source_of_telemetry_unless_another_is():
    given = {"map": "m.tif", "autopilot": "px4", "attitude_source": "auto"}
    settings = settings_from(given)
    assert (settings.attitude_source, settings.height_source) == ("autopilot", "autopilot")
    assert settings_from(given | {"height_source": "range"}).height_source == "range"
    with pytest.raises(InputError, match="names none"):
        settings_from({"map": "m.tif", "height_source": "autopilot"})


def test_no_frame_may_be_its_own_parent():
    with pytest.raises(InputError, match="map_frame must differ"):
        settings_from({"map": "m.tif", "publish_tf": True, "odom_frame": "map"})


def test_the_parameter_file_lists_every_setting_at_its_default():
    text = (Path(__file__).parents[1] / "config/localizer.yaml").read_text()
    listed = yaml.safe_load(text)["/**"]["ros__parameters"]
    defaults = dict(NodeSettings())
    assert listed == {name: value for name, value in defaults.items() if value is not None}
    assert all(type(value) is type(defaults[name]) for name, value in listed.items())
    # ROS has no null, so a setting that is unknown by default stands as a comment.
    examples = dict(re.findall(r"^ *# (\w+): (-?[\d.]+)$", text, re.MULTILINE))
    assert examples.keys() == defaults.keys() - listed.keys()
    NodeSettings.parse(examples, "examples")
