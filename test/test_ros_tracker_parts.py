"""The tracker node's parts, with no ROS graph: frames held, poses by stamp, MAVLink, parameters."""

import math
import os
import time
from concurrent.futures import Future
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import autopilot_support as hand
from autopilot_support import job_at, new_inbox, until
from pymavlink.dialects.v20 import ardupilotmega as dialect
from pytest import approx
from std_msgs.msg import Header
from tracker_support import DENIED, RECTANGLE, STOP, ground_station

from uav_vloc.autopilot.camera import CameraLink
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.geometry.camera import Camera
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datums
from uav_vloc.localize.types import Fix, Frame, Telemetry
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.ros.ground_answers import point_fix_message, point_odometry_message
from uav_vloc.ros.parameters import NodeSettings
from uav_vloc.ros.tracking.follower import Follower
from uav_vloc.ros.tracking.parameters import TrackerSettings, tracker_settings_from
from uav_vloc.ros.tracking.reel import Reel
from uav_vloc.ros.view import View, from_text, to_text
from uav_vloc.ros.views import Views
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import Box
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Loss, Target

BOX = Box(64.0, 120.0, 32.0, 24.0)
POINT = GroundPoint(
    47.001, 8.002, 60.0, 0.0, 400.0, np.diag([4.0, 9.0]), np.array([3.0, -4.0]), np.eye(2) / 4
)


def message(size=1):
    return SimpleNamespace(data=bytes(size))


@given(st.lists(st.tuples(st.floats(-1, 1), st.integers(0, 150)), min_size=1, max_size=60))
def test_the_reel_keeps_within_its_bytes_and_seconds(steps):
    reel, stamp_s = Reel(2.0, 100), 0.0
    for step_s, size in steps:
        stamp_s += step_s
        reel.add(last := message(size), stamp_s, 0.0)
        assert reel.held_bytes <= max(100, size) and reel.held_s <= 2.0
        assert reel.stamped(stamp_s).message is last


class FakeTracker:
    def __init__(self):
        self.seen_s = []

    def mark(self, frame, box):
        self.seen_s = [frame.time_s]
        return Target(box, 1.0)

    def step(self, frame):
        self.seen_s.append(frame.time_s)
        if frame.time_s == 13:
            raise ValueError("unlucky")
        return Target(BOX, 0.9)

    def clear(self):
        pass


@pytest.fixture
def following():
    tracker, shown = FakeTracker(), []
    follower = Follower(tracker, Reel(5, 1000), lambda _: np.zeros((480, 640, 3)), shown.append)
    with closing(follower):
        yield follower, tracker, shown


def test_a_backlog_is_crossed_in_strides_and_not_published(following):
    follower, tracker, shown = following
    for index in range(31):
        follower.add(message(), index / 30)
    until(lambda: shown and shown[-1].held.stamp_s == 1, "the newest frame")
    idle = len(shown)
    follower.mark(0.0, BOX).result(60)
    until(lambda: shown[idle:], "a box")
    assert tracker.seen_s == approx(np.arange(11) / 10)
    assert [(each.held.stamp_s, each.target.box) for each in shown[idle:]] == [(1, BOX)]
    follower.mark(0.0, BOX).result(60)  # a repeat does not start again
    assert len(tracker.seen_s) == 11 and shown[-1].marks == 1


def test_a_mark_waits_for_a_frame_that_it_has_overtaken_but_not_for_ever(following):
    follower, _, _ = following
    early = follower.mark(7.0, BOX)
    follower.add(message(), 7.0)
    early.result(60)
    with pytest.raises(InputError, match="has not been received"):
        follower.mark(9.0, BOX).result(60)


def test_an_exception_ends_the_track_and_not_the_thread(following):
    follower, _, shown = following
    follower.add(message(), 12.9)
    follower.mark(12.9, BOX).result(60)
    follower.add(message(), 13)
    until(lambda: shown[-1].problem, "the error")
    assert shown[-1].target.loss is Loss.NOT_MARKED and "unlucky" in shown[-1].problem
    follower.mark_shares(0.0, Box(0.1, 0.25, 0.05, 0.05)).result(60)
    assert shown[-1].target.box == approx(BOX)


def view(time_s, since_s=0.0, resets=0, **changes):
    answer = hand.answer(time_s, since_s, resets, **changes)
    camera = Camera(640, 480, 500.0, 501.0, 320.0, 240.0, distortion=(0.1, 0.0, 0.0, 0.0, 0.0))
    frame = Frame(np.zeros((480, 640, 3)), time_s, camera, Telemetry(tilt_deg=10.0 + 10 * since_s))
    return View.of(frame, replace(answer, estimate=answer.confirmed), Settings(mount_yaw_deg=90))


def asked(views, stamp_s):
    answers = []
    views.ask(stamp_s, answers.append)
    return answers


def test_a_view_reaches_the_other_node_whole():
    sent = view(5.0)
    heard, about = from_text(to_text(sent, "here"))
    assert about == "here" and replace(heard, fix=None) == replace(sent, fix=None)
    assert heard.confirmed and heard.mounting_deg == approx((10, 90, 0))
    for field in fields(Fix):
        assert np.array_equal(getattr(heard.fix, field.name), getattr(sent.fix, field.name))


@pytest.mark.parametrize(
    ("good", "bad"),
    [("{", ""), ("47.0", "NaN"), ("500.0", "-1"), ("[640, 480]", "[0, 480]"), (", 16.0]", "]")],
)
def test_a_damaged_view_is_refused(good, bad):
    with pytest.raises(InputError, match="localizer/view"):
        from_text(to_text(view(5.0), "here").replace(good, bad))


def test_a_frame_that_was_passed_over_gets_a_pose_between_and_a_wider_ellipse():
    views = Views(60)
    views.add(view(5.0, yaw_deg=358.0))
    answers = asked(views, 5.05)
    assert not answers
    views.add(view(5.2, 0.2, yaw_deg=6.0, height_agl_m=104.0))
    ((fix, mounting_deg),) = [(each.fix, each.mounting_deg) for each in answers]
    assert (fix.lon_deg - hand.LON_DEG) * hand.M_PER_LON_DEG == approx(0.05 * hand.EAST_M_S)
    assert (math.sin(math.radians(fix.yaw_deg)), fix.height_agl_m) == approx((0, 101), abs=1e-9)
    assert mounting_deg == approx((10.5, 90, 0))
    assert fix.covariance_enu_m2[0, 0] == approx(3 + (104 * 0.05 * 0.15) ** 2)


def test_no_pose_is_made_up_across_a_gap_a_reset_a_loss_or_a_jump_of_time():
    views = Views(60)
    for each in (view(5.0), view(6.0), view(6.1, resets=1), View(6.2, None, "off_map")):
        views.add(each)
    reasons = [asked(views, stamp_s)[0].reason for stamp_s in (4.9, 5.5, 6.05, 6.15, 6.0)]
    assert reasons == ["no_pose_at_stamp"] * 3 + ["off_map", ""]
    waiting = asked(views, 6.3)
    views.add(view(1.0))
    views.add(view(5.5))
    assert waiting[0].fix is None and asked(views, 5.0)[0].fix is None


def test_a_question_that_no_view_answers_ends_in_a_refusal():
    views = Views(0.01)
    answers = asked(views, 5.0)
    time.sleep(0.02)
    views.poll()
    assert [each.reason for each in answers] == ["no_pose_at_stamp"]


def test_a_target_s_messages():
    fix = point_fix_message(POINT, Datums(geoid_undulation_m=48.0), Header(), None)
    assert (fix.latitude, fix.longitude, fix.altitude) == (47.001, 8.002, 448.0)
    assert list(fix.position_covariance) == [4, 0, 0, 0, 9, 0, 0, 0, 9]
    # 100 km east of the origin, grid north lies 0.96 degrees east of true north.
    far = replace(POINT, east_m=1e5, velocity_en_m_s=np.array([0.0, 10.0]))
    odometry = point_odometry_message(far, LocalGrid(47.0, 8.0), Header(), "target")
    assert odometry.twist.twist.linear.x == approx(-10 * math.radians(0.96), rel=0.01)
    still = replace(POINT, velocity_en_m_s=None)
    assert point_odometry_message(still, LocalGrid(47, 8), Header(), "t").twist.covariance[0] == 1e9


class Orders:
    def __init__(self):
        self.given = []

    def mark_shares(self, box):
        done = Future()
        if box is None or box.w > 0:
            self.given.append(box)
            done.set_result(None)
        else:
            done.set_exception(InputError("empty"))
        return done

    def clear(self):
        return self.mark_shares(None)


def open_link(station, orders, feed=None):
    settings = AutopilotSettings(mavlink_address=station.address)
    link = CameraLink(settings, 100, orders, time.time, feed)
    until(lambda: link.status() == ({"camera_link": "connected"}, []), "the link")
    return closing(link)


def test_the_camera_obeys_only_what_is_addressed_to_it():
    orders = Orders()
    with ground_station(kind=dialect.MAV_AUTOPILOT_PX4) as station, open_link(station, orders):
        station.send(RECTANGLE, 0.1, 0.1, 0.2, 0.2, to=(8, 100))
        station.send(RECTANGLE, 0.1, 0.1, 0.2, 0.2, to=(7, 101))
        station.send(RECTANGLE, 0.1, 0.1, 0.2, 0.2, 101, to=(7, 0))
        station.send(dialect.MAV_CMD_COMPONENT_ARM_DISARM, 1, to=(7, 0))
        assert station.command(dialect.MAV_CMD_CAMERA_TRACK_POINT, 0.5, 0.5, 0.1) == 3
        assert station.command(RECTANGLE, 0.5, 0.5, 0.5, 0.6) == DENIED
        assert station.command(RECTANGLE, 0.5, 0.75, 0.25, 0.5, math.nan) == 0
        assert station.command(STOP, to=(0, 0)) == 0
        assert orders.given == [(0.25, 0.5, 0.25, 0.25), None]

        assert station.command(dialect.MAV_CMD_REQUEST_MESSAGE, 259) == 0
        heard = station.fake.heard
        assert until(lambda: heard["CAMERA_INFORMATION"], "it")[0][1].flags == 1024 + 2048
        _, beat = until(lambda: heard["HEARTBEAT"][1:], "a heartbeat")[-1]
        assert (beat.type, beat.get_srcSystem(), beat.get_srcComponent()) == (30, 7, 100)
        assert not heard["COMMAND_LONG"] and not heard["TIMESYNC"]


def test_the_status_messages_follow_the_target_and_do_not_outlive_it():
    def status(kind, wanted, refresh=lambda: None):
        def find():
            refresh()
            return (last := station.last(kind)).tracking_status == wanted and last

        return until(find, f"status {wanted}")

    def refresh():
        link.show_box(BOX, (640, 480), marked=True)
        link.show_place(POINT, hand.answer(0).confirmed)

    inbox = new_inbox()
    with ground_station() as station, open_link(station, Orders(), Feed(inbox)) as link:
        assert status("IMAGE", 0).tracking_mode == 0
        image, geo = status("IMAGE", 1, refresh), status("GEO", 1, refresh)
        corners = (image.rec_top_x, image.rec_top_y, image.rec_bottom_x, image.rec_bottom_y)
        assert corners == approx((0.1, 0.25, 0.15, 0.3))
        assert (image.tracking_mode, image.target_data) == (2, 4)
        assert (geo.lat, geo.lon, geo.alt, geo.h_acc) == (470010000, 80020000, 400, 3)
        assert (geo.vel_n, geo.vel_e, geo.vel_acc, geo.dist) == (-4, 3, 0.5, 130)
        assert math.isnan(status("IMAGE", 2).rec_top_x) and status("GEO", 2).lat == 2**31 - 1

        assert station.command(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 275, -1) == 0
        status("GEO", 1, refresh)
        assert station.last("IMAGE").tracking_status == 2
        until(lambda: inbox.sources()["attitude"].count, "ArduPilot's attitude")
        assert job_at(inbox, inbox.sources()["attitude"].stamp_s).telemetry.roll_deg == approx(20)


def test_the_tracker_sends_no_position_and_shares_no_port():
    linked = {"map": "m.tif", "autopilot": "ardupilot", "mavlink_address": "/dev/ttyTHS1"}
    settings = tracker_settings_from(linked | {"autopilot_send": True, "publish_tf": True})
    assert not (settings.autopilot_send or settings.publish_tf or settings.camera_mavlink_address)
    with pytest.raises(InputError, match="cannot share a port"):
        tracker_settings_from(linked | {"camera_mavlink_address": "/dev/ttyTHS1"})
    with pytest.raises(InputError, match="less than history_s"):
        tracker_settings_from({"video_delay_s": 3, "history_s": 2})


def test_the_parameter_file_lists_every_setting_of_its_own_at_its_default():
    text = (Path(__file__).parents[1] / "config/tracker.yaml").read_text()
    own = {k: v for k, v in TrackerSettings() if k not in NodeSettings.model_fields}
    assert yaml.safe_load(text)["/**"]["ros__parameters"] == own
