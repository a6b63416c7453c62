"""tracker_node as a process: alone, beside localizer_node, and with no map.

The tests fly on from one to the next. Frames are sent in step with the answers, so a busy machine
only makes a flight longer.
"""

import math
import os
import signal
import time
from dataclasses import replace

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_messages as make
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, PolygonStamped
from nav_msgs.msg import Odometry
from pytest import approx
from ros_rig import ROOMY, TRACKER, can_isolate, isolated_peer, report, wait_for
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, Range
from std_msgs.msg import Float32, String
from track_support import drive
from tracker_support import DENIED, RECTANGLE, STOP, ground_station, mark

from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.ros.view import View, to_text
from uav_vloc.sim.chase import chase
from uav_vloc.sim.demo import demo_ground
from uav_vloc.track.boxes import overlap

STEP_S, CLOSE_M, SIZE_PX = 0.1, 4.0, (960, 720)
ANSWERS = {"box": PolygonStamped, "target_fix": NavSatFix, "vehicle_fix": NavSatFix}


def given(**parameters):
    patient = {"silent_after_s": 60.0, "telemetry_wait_s": 2.0}
    return [word for k, v in (patient | parameters).items() for word in ("-p", f"{k}:={v}")]


def connect(peer, topics):
    for name, kind in (ANSWERS | {"score": Float32, "target_odometry": Odometry}).items():
        peer.listen(f"tracker/{name}", kind)
    peer.listen("/diagnostics", DiagnosticArray)
    for topic, kind in (topics | {"tracker/mark": PolygonStamped}).items():
        peer.advertise(topic, kind)
    peer.wait_for_subscribers()
    report(peer)


def answer(peer, name, stamp_s, wanted=lambda message: True):
    """The last message with this stamp."""

    def find():
        stamp = make.header(stamp_s).stamp
        return [m for m in peer.heard(name, -20) if m.header.stamp == stamp and wanted(m)]

    return wait_for(peer, find, f"{name} at {stamp_s}")[-1]


def box_of(message):
    first, last = message.polygon.points
    return first.x, first.y, last.x - first.x, last.y - first.y


def miss_m(fix, truth):
    return math.hypot(*offset_east_north_m(truth, (fix.latitude, fix.longitude)))


class Pilot:
    def __init__(self, peer, station):
        self.peer, self.station, self.ground = peer, station, demo_ground(year=1)
        self._flight = chase(self.ground, 110.0, np.arange(0, 300, STEP_S), (0, 0))
        self.epoch_s, self.flown = 1000.0, []

    def step(self, bgr=None):
        """Sends the next frame, and waits for all that is said of it."""
        self.now = next(self._flight)
        frame, told = self.now.frame, self.now.frame.telemetry
        self.stamp_s = at_s = round(self.epoch_s + frame.time_s, 3)
        self.flown.append((at_s, self.now._replace(frame=replace(frame, bgr=None))))
        messages = {
            "camera_info": make.camera_info(at_s, frame.camera),
            "imu": make.imu(at_s, told.roll_deg, told.pitch_deg, told.yaw_deg),
            "height": make.height(at_s, told.height_m),
            "image": make.image(at_s, frame.bgr if bgr is None else bgr),
        }
        self.peer.publish(list(messages.items()))
        self.box, self.target, self.vehicle = (answer(self.peer, name, at_s) for name in ANSWERS)

    def until(self, condition, what):
        """Flies ever more slowly, so that matching keeps up on any machine."""
        for count in range(100):
            self.step()
            if condition():
                return
            time.sleep(0.01 * count)
        pytest.fail(f"no sign of {what}:\n{self.peer.printed()}")

    def mark(self, back=0):
        """Marks the target on an earlier frame, and returns its box on the present one."""
        self.step()  # or the mark might be a repeat
        stamp_s, then = self.flown[-1 - back]
        seen = len(self.peer.heard_s("box"))
        self.peer.publish([("tracker/mark", mark(stamp_s, then.box_px))])
        (box,) = wait_for(self.peer, lambda: self.peer.heard("box", seen), "the mark's box")
        assert box.header == make.header(self.stamp_s)
        return box_of(box)

    def is_on_target(self):
        boxed = self.box.polygon.points and overlap(box_of(self.box), self.now.box_px) > 0.3
        return boxed and miss_m(self.target, self.now.target_lat_lon_deg) < CLOSE_M


@pytest.fixture(scope="module")
def pilot(flight, tmp_path_factory):
    if not can_isolate():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a network namespace")
    folder = tmp_path_factory.mktemp("tracker")
    with ground_station() as station, isolated_peer(folder, **ROOMY) as peer:
        link = {"camera_mavlink_address": station.address, "video_delay_s": 0.5}
        peer.start(*given(map=flight / "map.tif", history_s=2.0, **link), command=TRACKER)
        connect(peer, {"image": Image, "camera_info": CameraInfo, "imu": Imu, "height": Range})
        pilot = Pilot(peer, station)
        pilot.until(lambda: len(pilot.flown) > 12 and pilot.vehicle.status.status == 0, "a pose")
        yield pilot
        status, printed = peer.finish(signal.SIGINT)
        assert status == 0 and "Traceback" not in printed, printed


def test_alone_it_finds_the_vehicle_and_says_that_nothing_is_marked(pilot):
    assert miss_m(pilot.vehicle, pilot.now.vehicle_lat_lon_deg) < CLOSE_M
    assert not pilot.box.polygon.points
    assert pilot.target.status.status == -1 and math.isnan(pilot.target.latitude)
    assert not pilot.peer.heard("target_odometry")
    assert report(pilot.peer, state="idle")["pose_source"] == "own"
    assert pilot.peer.publisher_count("localizer/fix") == 0


def test_a_mark_that_is_a_second_old_starts_there_and_catches_up(pilot):
    assert overlap(pilot.flown[-11][1].box_px, pilot.now.box_px) == 0
    assert overlap(pilot.mark(back=10), pilot.now.box_px) > 0.3
    stamps = [(m.header.stamp.sec, m.header.stamp.nanosec) for m in pilot.peer.heard("box")]
    assert stamps == sorted(stamps)


def test_the_target_has_a_place_a_covariance_and_a_velocity(pilot):
    pilot.mark()
    for _ in range(15):
        pilot.step()
        assert pilot.is_on_target()
    odometry, grid = answer(pilot.peer, "target_odometry", pilot.stamp_s), pilot.ground.grid
    before_m, now_m = (
        np.array(grid.to_east_north_m(*chased.target_lat_lon_deg)) for _, chased in pilot.flown[-2:]
    )
    at, moving = odometry.pose.pose.position, odometry.twist.twist.linear
    assert (odometry.header.frame_id, odometry.child_frame_id) == ("map", "target")
    assert (at.x, at.y) == approx(now_m, abs=CLOSE_M)
    assert (moving.x, moving.y) == approx((now_m - before_m) / STEP_S, abs=2.0)
    assert 0.25 < pilot.target.position_covariance[0] < 25
    assert odometry.pose.covariance[0] == approx(pilot.target.position_covariance[0], rel=0.01)
    assert 0 < odometry.twist.covariance[0] < 9
    assert 0.3 < pilot.peer.heard("score")[-1].data <= 1


def test_a_bad_mark_is_refused_and_leaves_the_track_alone(pilot):
    pilot.mark()
    at_s, refused = pilot.stamp_s, int(report(pilot.peer)["marks_refused"])
    for bad, why in (
        (mark(at_s, (50, 50, 0, 30)), "4 px a side"),
        (mark(at_s, (math.nan, 50, 30, 30)), "finite"),
        (mark(at_s, (2000, 50, 30, 30)), "outside the 960 x 720 image"),
        (PolygonStamped(header=make.header(at_s)), "0 points"),
        (mark(at_s - 2.5, (50, 50, 30, 30)), "no longer held"),
        (mark(at_s - STEP_S / 2, (50, 50, 30, 30)), "not been received"),
    ):
        pilot.peer.publish([("tracker/mark", bad)])
        refused += 1
        values = report(pilot.peer, marks_refused=str(refused))
        assert why in values["mark"] and values["level"] == DiagnosticStatus.WARN
        assert values["mark"] in pilot.peer.printed()
    pilot.step()
    assert pilot.is_on_target()


def test_clearing_is_said_at_once(pilot):
    pilot.mark()
    assert pilot.peer.trigger("tracker/clear").success
    wait_for(pilot.peer, lambda: not pilot.peer.heard("box")[-1].polygon.points, "an empty box")
    pilot.step()
    assert not pilot.box.polygon.points and pilot.target.status.status == -1


def test_a_ground_station_marks_hears_and_stops(pilot):
    station, (x, y, w, h) = pilot.station, pilot.flown[-6][1].box_px  # as old as the video
    report(pilot.peer, camera_link="connected")
    assert station.command(RECTANGLE, *np.divide((x, y, x + w, y + h), SIZE_PX * 2)) == 0
    assert station.command(RECTANGLE, 0.5, 0.5, 0.5, 0.6) == DENIED

    def heard():
        time.sleep(0.25)
        return pilot.is_on_target() and station.last("GEO").tracking_status == 1

    pilot.until(heard, "the target's place over MAVLink")
    image, geo = station.last("IMAGE"), station.last("GEO")
    corner_px = np.multiply((image.rec_top_x, image.rec_top_y), SIZE_PX)
    assert corner_px == approx(pilot.now.box_px[:2], abs=30)
    place = NavSatFix(latitude=geo.lat / 1e7, longitude=geo.lon / 1e7)
    assert miss_m(place, pilot.now.target_lat_lon_deg) < CLOSE_M + 1
    assert station.command(STOP) == 0
    pilot.step()
    assert not pilot.box.polygon.points
    assert not station.fake.heard["GPS_INPUT"]


def test_beside_the_localiser_it_rests_on_that_pose(pilot, flight):
    peer = pilot.peer
    peer.start_beside(*given(map=flight / "map.tif"))
    peer.listen("localizer/fix", NavSatFix)
    peer.listen("localizer/pixel_fix", NavSatFix)
    peer.advertise("localizer/pixel", PointStamped)
    for topic in ("image", "camera_info", "imu", "height"):
        wait_for(peer, lambda topic=topic: peer.subscriber_count(topic) == 2, "both nodes")
    peer.wait_for_subscribers()
    report(peer, pose_source="localizer_node")
    pilot.until(lambda: pilot.vehicle.status.status == 0, "the localiser's pose")
    pilot.mark()
    for _ in range(6):
        pilot.step()
        assert pilot.is_on_target()
        theirs, ours = answer(peer, "fix", pilot.stamp_s), pilot.vehicle
        assert (ours.latitude, ours.longitude) == (theirs.latitude, theirs.longitude)
        assert list(ours.position_covariance) == list(theirs.position_covariance)

    def click(stamp_s, x, y):
        seen, point = len(peer.heard("pixel_fix")), Point(x=float(x), y=float(y))
        peer.publish([("localizer/pixel", PointStamped(header=make.header(stamp_s), point=point))])
        (fix,) = wait_for(peer, lambda: peer.heard("pixel_fix", seen), "the pixel's place")
        assert fix.header == make.header(stamp_s)
        return fix

    stamp_s, then = pilot.flown[-6]
    fix = click(stamp_s, *(then.box_px[:2] + then.box_px[2:] / 2))
    assert miss_m(fix, then.target_lat_lon_deg) < 2.5 and 0.25 < fix.position_covariance[0] < 25
    for bad in ((stamp_s, 961, 5), (stamp_s, math.nan, 5), (stamp_s - 100, 5, 5)):
        assert click(*bad).status.status == -1
    report(peer, pixel="refused: no_pose_at_stamp")

    assert peer.finish_beside(signal.SIGINT) == 0
    report(peer, pose_source="own")
    pilot.until(pilot.is_on_target, "the target's place, once the localiser has gone")


def test_the_pose_of_another_camera_is_not_used(pilot):
    pilot.peer.advertise("localizer/view", String)
    wait_for(pilot.peer, lambda: pilot.peer.subscriber_count("localizer/view"), "the tracker")
    text = to_text(View(pilot.stamp_s + STEP_S, None, "off_map"), "/other/image on some map")

    def is_noticed():
        pilot.peer.publish([("localizer/view", String(data=text))])
        return "localizer_node has /other/image" in report(pilot.peer)["message"]

    wait_for(pilot.peer, is_noticed, "a warning")
    pilot.until(lambda: pilot.vehicle.status.status == 0, "a pose of its own")
    assert report(pilot.peer)["pose_source"] == "own"


def test_the_picture_shows_the_box(pilot):
    pilot.mark()
    pilot.peer.listen("tracker/image", Image)
    pilot.until(lambda: pilot.peer.heard_s("image"), "a picture")
    picture = pilot.peer.heard("image", -1)[0]
    boxes = [m for m in pilot.peer.heard("box") if m.header == picture.header]
    x, y, w, _ = map(round, box_of(boxes[-1]))
    bgr = np.frombuffer(picture.data, np.uint8).reshape(720, 960, 3)
    assert bgr[y, x + w // 2].tolist() == [80, 255, 80]


def test_a_change_of_size_ends_the_track(pilot):
    pilot.mark()
    pilot.step(pilot.now.frame.bgr[::2, ::2])
    pilot.step()
    assert not pilot.box.polygon.points and pilot.target.status.status == -1
    report(pilot.peer, state="lost", reason="image_size_changed")


@pytest.mark.parametrize("jump_s", [-500, 100])
def test_a_jump_of_the_clock_ends_the_track(pilot, jump_s):
    pilot.mark()
    report(pilot.peer, state="tracking")
    pilot.epoch_s += jump_s
    pilot.step()
    assert not pilot.box.polygon.points and pilot.target.status.status == -1
    report(pilot.peer, state="lost", reason="clock_jumped", held_s="0.0")


def test_with_no_map_it_tracks_in_pixels(pilot, tmp_path):
    with isolated_peer(tmp_path) as peer:
        peer.start(*given(compressed=True), command=TRACKER)
        connect(peer, {"image/compressed": CompressedImage})
        for frame, box in drive(6):
            at_s = 5 + frame.time_s
            jpeg = make.compressed(at_s, frame.bgr)
            if frame.time_s == 0:  # corners in any order
                turned = mark(at_s, (box.x + box.w, box.y, -box.w, box.h))
                peer.publish([("image/compressed", jpeg), ("tracker/mark", turned)])
            elif frame.time_s == 0.3:
                del jpeg.data[100:]
                peer.publish([("image/compressed", jpeg)])
                report(peer, state="lost", reason="unreadable_frame")
                continue
            else:
                peer.publish([("image/compressed", jpeg)])
            assert overlap(box_of(answer(peer, "box", at_s, lambda m: m.polygon.points)), box) > 0.3
            assert answer(peer, "target_fix", at_s).status.status == -1
        assert report(peer, state="tracking", position="no_map")["level"] == DiagnosticStatus.OK
        assert peer.finish(signal.SIGTERM)[0] == 0
