"""One localizer_node, flown again and again: its states, its commands, tf and a bag.

Frames are sent in step with the answers, so a busy machine only makes a flight longer.
"""

import csv
import math
import os
import time
from dataclasses import replace

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_build
import ros_messages as make
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from ros_rig import ROOMY, can_isolate, isolated_peer, report, values_of, wait_for
from rosbags.rosbag2 import Reader
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix, NavSatStatus, Range

from uav_vloc.cli.main import cli
from uav_vloc.geometry.geodesy import offset_east_north_m
from uav_vloc.recordings.bags import compose
from uav_vloc.recordings.bags.write import START_S, write_bag
from uav_vloc.sim.blank import cloud
from uav_vloc.sim.circuit import Circuit
from uav_vloc.sim.demo import demo_ground

CIRCUIT = Circuit((0.0, 0.0), (200.0, 130.0), height_m=110.0, speed_m_s=12.0)
STEP_S = 0.2
CLOSE_M = 4.0
TF = "tf2_msgs/msg/TFMessage"
TOPICS = {
    "image": Image,
    "camera_info": CameraInfo,
    "imu": Imu,
    "height": Range,
    "gnss": NavSatFix,
    "localizer/start": NavSatFix,
    "initialpose": PoseWithCovarianceStamped,
    "/tf": "tf2_msgs.msg:TFMessage",
}
FOG = np.full((720, 960, 3), 200, np.uint8)
TYPES = compose.written_types()


def seconds(stamp):
    return round(stamp.sec + stamp.nanosec / 1e9, 3)


class Pilot:
    """Flies on round the circuit from test to test."""

    def __init__(self, peer):
        self.peer, self.ground = peer, demo_ground(year=1)
        self._frames = CIRCUIT.frames(self.ground, np.arange(0, 1000, STEP_S))
        self.epoch_s = 1000.0  # a stamp, less the flight's time
        self.time_s = self.stamp_s = self.truth = None

    def step(self, bgr=None, silent=(), gnss_north_deg=0.0, others=lambda: []):
        """Sends the next frame, and returns what localizer/state says of it."""
        frame, self.truth = next(self._frames)
        self.time_s, told = frame.time_s, frame.telemetry
        self.stamp_s = at_s = round(self.epoch_s + frame.time_s, 3)
        lat_deg, lon_deg = self.truth[0] + gnss_north_deg, self.truth[1]
        messages = {
            "gnss": NavSatFix(
                header=make.header(at_s),
                status=NavSatStatus(status=0),
                latitude=lat_deg,
                longitude=lon_deg,
            ),
            "camera_info": make.camera_info(at_s, frame.camera),
            "imu": make.imu(at_s, told.roll_deg, told.pitch_deg, told.yaw_deg),
            "height": make.height(at_s, told.height_m),
            "image": make.image(at_s, frame.bgr if bgr is None else bgr),
        }
        self.peer.publish([*others(), *(m for m in messages.items() if m[0] not in silent)])
        return values_of(self.answer("state"))

    def answer(self, name):
        def find():
            heard = self.peer.heard(name, -5)
            return [m for m in heard if seconds(m.header.stamp) == self.stamp_s]

        return wait_for(self.peer, find, f"{name} at {self.stamp_s}")[0]

    def until(self, condition, what, **options):
        """Flies ever more slowly, so that matching keeps up on any machine."""
        for count in range(100):
            if condition(state := self.step(**options)):
                return state
            time.sleep(0.01 * count)
        pytest.fail(f"no sign of {what}: {state}\n{self.peer.printed()}")

    def settle(self, **options):
        def settled(state):
            return (state["message"], state["confirmed"]) == ("fix", "true")

        return self.until(settled, "a confirmed fix", **options)

    def until_reported(self, condition, what, **options):
        seen = len(self.peer.heard_s("diagnostics"))

        def found():
            return list(filter(condition, map(values_of, self.peer.heard("diagnostics", seen))))

        self.until(lambda _: found(), what, **options)
        return found()[0]

    def error_m(self):
        fix = self.answer("fix")
        assert fix.status.status == NavSatStatus.STATUS_FIX
        return math.hypot(*offset_east_north_m(self.truth, (fix.latitude, fix.longitude)))


@pytest.fixture(scope="module")
def pilot(flight, tmp_path_factory):
    if not can_isolate():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a network namespace")
    environment = ROOMY | ros_build.environment(ros_build.tf2_msgs())
    given = (f"map:={flight / 'map.tif'}", "publish_tf:=true", "telemetry_wait_s:=0.5")
    with isolated_peer(tmp_path_factory.mktemp("ros"), **environment) as peer:
        peer.start(*(word for parameter in given for word in ("-p", parameter)))
        pilot = Pilot(peer)
        peer.listen("localizer/state", DiagnosticArray)
        peer.listen("/tf", TOPICS["/tf"], raw=True)
        for topic, kind in TOPICS.items():
            peer.advertise(topic, kind)
        peer.connect()
        peer.wait_for_subscribers()
        yield pilot
        assert "Traceback" not in peer.printed() and "internal_error" not in peer.printed()


def test_cloud_is_coasted_through_with_a_velocity(pilot):
    pilot.settle()
    for _ in range(5):
        pilot.step()
    before, rng = pilot.answer("odometry"), np.random.default_rng(0)
    flown_m = CIRCUIT.position_m(pilot.time_s + 0.05) - CIRCUIT.position_m(pilot.time_s - 0.05)
    linear = before.twist.twist.linear  # the nose points along the track
    assert (linear.x, linear.y) == pytest.approx((10 * np.hypot(*flown_m[:2]), 0), abs=1.5)
    assert before.twist.covariance[0] < 4

    for _ in range(3):  # until it is seen not to be ground, it might be a jump
        assert pilot.step(cloud(rng))["message"] != "fix"
    for _ in range(3):
        state = pilot.step(cloud(rng))
        assert state["message"] == "coast" and state["reason"]
        assert pilot.error_m() < 2 * CLOSE_M
    assert pilot.answer("odometry").pose.covariance[0] > before.pose.covariance[0]
    state = pilot.until(lambda state: state["message"] == "fix", "a fix after the cloud")
    assert state["confirmed"] == "false" and pilot.error_m() < CLOSE_M


def test_gnss_that_wanders_off_is_reported_and_moves_nothing(pilot):
    pilot.settle()
    values = pilot.until_reported(lambda v: v["gnss_distance_m"], "a distance to GNSS")
    assert float(values["gnss_distance_m"]) < 2 * CLOSE_M
    values = pilot.until_reported(
        lambda v: "GNSS" in v["message"], "a warning", gnss_north_deg=1e-3
    )
    assert float(values["gnss_distance_m"]) == pytest.approx(111, abs=2 * CLOSE_M)
    assert pilot.error_m() < CLOSE_M


def test_silent_telemetry_is_named_and_gives_no_fix(pilot):
    pilot.settle()
    state = pilot.until(lambda s: s["reason"] == "stale_telemetry", "staleness", silent=["imu"])
    assert state["message"] == "coast" and pilot.error_m() < CLOSE_M
    pilot.until_reported(lambda v: "attitude: silent" in v["message"], "its name", silent=["imu"])


def test_a_reset_forgets_the_pose(pilot):
    resets = int(pilot.settle()["resets"])
    assert pilot.step(FOG)["message"] == "coast"
    assert pilot.peer.trigger("localizer/reset").success
    assert pilot.step(FOG)["message"] == "lost"
    assert pilot.answer("fix").status.status == NavSatStatus.STATUS_NO_FIX
    state = pilot.step()
    assert (state["message"], state["confirmed"]) == ("fix", "false")
    assert int(pilot.settle()["resets"]) == resets + 1


def test_a_clock_that_jumps_back_forgets_the_pose(pilot):
    pilot.settle()
    assert pilot.step(FOG)["message"] == "coast"
    pilot.epoch_s -= 500
    assert pilot.step(FOG)["message"] == "lost"
    pilot.settle()
    assert pilot.error_m() < CLOSE_M


def test_a_starting_point_restarts_once_and_a_bad_one_never(pilot):
    resets = pilot.settle()["resets"]
    wrong = PoseWithCovarianceStamped(header=make.header(0))
    pilot.peer.publish([("localizer/start", NavSatFix(latitude=math.nan)), ("initialpose", wrong)])
    pilot.until_reported(lambda v: "ignored" in v["start"], "a refusal")
    assert pilot.settle()["resets"] == resets

    lat_deg, lon_deg = pilot.truth
    start = [("localizer/start", NavSatFix(latitude=lat_deg, longitude=lon_deg))]
    pilot.until(lambda state: state["confirmed"] == "false", "a restart", others=lambda: start)
    assert pilot.settle(others=lambda: start)["resets"] != resets
    assert pilot.error_m() < CLOSE_M

    misclick = PoseWithCovarianceStamped()  # the map's middle, far from the circuit
    misclick.header.frame_id = "map"
    pilot.peer.publish([("initialpose", misclick)])
    pilot.until(lambda state: state["confirmed"] == "false", "a restart")
    pilot.until(lambda state: state["message"] == "fix", "a fix")
    assert pilot.error_m() < CLOSE_M
    assert "starting from 47.397700, 8.545600, sigma 30 m" in pilot.peer.printed()
    pilot.peer.trigger("localizer/reset")  # a wrong start slows confirming


def transform(stamp_s, parent, child, shift, rotation):
    pose = {
        "translation": dict(zip("xyz", shift, strict=True)),
        "rotation": dict(zip("xyzw", rotation.as_quat(), strict=True)),
    }
    link = {"header": compose.header(stamp_s, parent), "child_frame_id": child, "transform": pose}
    return "/tf", bytes(TYPES.serialize_cdr(compose.message(TF, transforms=[link]), TF))


def map_to_odom(peer):
    links = (link for raw in peer.heard("tf") for link in TYPES.deserialize_cdr(raw, TF).transforms)
    return {seconds(link.header.stamp): link for link in links if link.header.frame_id == "map"}


def test_tf_joins_the_map_to_the_odometry_and_yields_to_another_parent(pilot):
    peer = pilot.peer
    pilot.settle()
    pilot.until_reported(lambda v: "nothing gives odom -> base_link" in v["message"], "a hint")
    assert not map_to_odom(peer)

    shift_m, turned = (30.0, -40.0, 5.0), Rotation.from_euler("zx", (70, 10), degrees=True)

    def odometry():
        return [transform(pilot.stamp_s, "odom", "base_link", shift_m, turned)]

    pilot.step()
    peer.publish(odometry())  # after its frame
    pilot.until(lambda _: map_to_odom(peer), "map -> odom", others=odometry)
    pilot.step(others=odometry)
    link = wait_for(peer, lambda: map_to_odom(peer).get(pilot.stamp_s), "the frame's transform")
    pose = pilot.answer("odometry").pose.pose
    at, q = link.transform.translation, link.transform.rotation
    rotation = Rotation.from_quat((q.x, q.y, q.z, q.w))
    assert link.child_frame_id == "odom"
    assert rotation.apply(shift_m) + np.array([at.x, at.y, at.z]) == pytest.approx(
        (pose.position.x, pose.position.y, pose.position.z)
    )
    q = pose.orientation
    assert (rotation * turned * Rotation.from_quat((q.x, q.y, q.z, q.w)).inv()).magnitude() < 1e-6

    def with_rival():
        return [transform(pilot.stamp_s, "world", "odom", shift_m, turned), *odometry()]

    rival = "another node publishes world -> odom"
    pilot.until_reported(lambda v: rival in v["message"], "the rival", others=with_rival)
    pilot.step(others=with_rival)
    disputed_s = pilot.stamp_s
    pilot.step(others=with_rival)
    assert disputed_s not in map_to_odom(peer)


def test_when_frames_stop_so_do_poses(pilot):
    pilot.settle()
    last_fix = pilot.answer("fix")
    assert report(pilot.peer, state="no_images")["confirmed"] == "false"

    def withdrawn():
        return values_of(pilot.peer.heard("state", -1)[0])["reason"] == "no_images"

    wait_for(pilot.peer, withdrawn, "lost on localizer/state")
    for name in ("fix", "odometry"):
        assert pilot.peer.heard(name, -1)[0].header.stamp == last_fix.header.stamp


def test_a_bag_gives_the_same_track_offline_and_through_the_node(pilot, flight, tmp_path):
    circuit = replace(CIRCUIT, cloud_s=(1.5, 1.9))
    write_bag(tmp_path / "bag", circuit.frames(pilot.ground, np.arange(0, 3, STEP_S)))
    arguments = [
        "locate",
        tmp_path / "bag",
        "--map",
        flight / "map.tif",
        "--out",
        tmp_path / "t.csv",
    ]
    cli.main([*map(str, arguments), "--set", "threads=1"], standalone_mode=False)
    with (tmp_path / "t.csv").open() as file:
        rows = iter(list(csv.DictReader(file)))

    pilot.peer.trigger("localizer/reset")
    compared = 0
    with Reader(tmp_path / "bag") as bag:
        for connection, received_ns, raw in bag.messages():
            pilot.peer.publish([(connection.topic.lstrip("/"), bytes(raw))])
            if connection.topic == "/image":
                pilot.stamp_s, row = round(received_ns / 1e9, 3), next(rows)
                fix = pilot.answer("fix")
                if row["status"] == "lost" or fix.status.status != NavSatStatus.STATUS_FIX:
                    assert 1.5 < pilot.stamp_s - START_S < 1.9  # in the cloud
                    continue
                offline = float(row["lat_deg"]), float(row["lon_deg"])
                apart_m = offset_east_north_m(offline, (fix.latitude, fix.longitude))
                stated_m2 = np.reshape(fix.position_covariance, (3, 3))[:2, :2]
                assert apart_m @ np.linalg.solve(stated_m2, apart_m) < 5.99  # its 95% ellipse
                compared += 1
    assert compared >= 13
