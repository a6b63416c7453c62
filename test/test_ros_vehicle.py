"""Both nodes as on a vehicle: prepared, then started with no network, checked, flown and logged."""

import math
import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_build
import ros_messages as make
from nav_msgs.msg import OccupancyGrid, Odometry
from ros_rig import LATCHED, ROOMY, TRACKER, can_isolate, isolated_peer, wait_for
from sensor_msgs.msg import CameraInfo, Image, Imu, Range
from tracker_support import ground_station

from uav_vloc.cli.main import cli
from uav_vloc.field.finding import Level
from uav_vloc.geometry.camera import Camera
from uav_vloc.recordings.bags import compose
from uav_vloc.ros.tracking.parameters import TrackerSettings
from uav_vloc.sim.demo import demo_frames, demo_ground

ROOT = Path(__file__).parents[1]
TOPICS = {"/down/info": CameraInfo, "imu": Imu, "height": Range, "/down/image": Image}
REMAPS = ("-r", "image:=/down/image", "-r", "camera_info:=/down/info")
ROS_OWN = re.compile(r"/(rosout|parameter_events|\w+_node/\w+)")


def messages(stamp_s, bgr, camera, attitude_deg=(0, 0, 0), height_m=100.0):
    made = (
        make.camera_info(stamp_s, camera),
        make.imu(stamp_s, *attitude_deg),
        make.height(stamp_s, height_m),
        make.image(stamp_s, bgr),
    )
    return list(zip(TOPICS, made, strict=True))


@pytest.fixture(scope="module")
def vehicle(flight, tmp_path_factory):
    if not can_isolate():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a network namespace")
    folder = tmp_path_factory.mktemp("vehicle")
    config, environment = folder / "vehicle.yaml", ros_build.environment(ros_build.tf2_msgs())
    with ground_station() as station, isolated_peer(folder, **ROOMY, **environment) as peer:
        station.fake.pose = (0, 0, 0, 0)  # with no gimbal
        station.fake.parameters = {"GPS_TYPE2": 14, "GPS_DELAY_MS2": 0, "EK3_SRC1_POSZ": 1}
        given = {
            "map": str(shutil.copy(flight / "map.tif", folder)),  # so that it is not in the cache
            "flight_log_dir": str(folder / "logs"),
            "publish_tf": True,
            "odom_frame": "base_link",
            "autopilot": "ardupilot",
            "mavlink_address": station.address,
            "attitude_source": "imu",
            "height_source": "range",
            "px4_source_id": 2,
            "telemetry_wait_s": 2.0,
            "silent_after_s": 60.0,
        }
        config.write_text(yaml.safe_dump({"/**": {"ros__parameters": given}}))
        cli.main(["prepare", "--config", str(config)], standalone_mode=False)
        peer.start("--params-file", str(config), *REMAPS)
        peer.start_beside("--params-file", str(config), *REMAPS, command=TRACKER)
        peer.connect()
        for topic, kind in TOPICS.items():
            peer.advertise(topic, kind)
        wait_for(peer, lambda: peer.printed().count("ready: ") == 2, "both nodes")
        peer.wait_for_subscribers()
        yield SimpleNamespace(peer=peer, folder=folder, config=config)


def test_once_prepared_they_build_nothing(vehicle):
    printed = vehicle.peer.printed()
    assert "building" not in printed
    assert re.findall(r"(\w+) has no effect", printed) == ["px4_source_id"]


def test_check_sees_what_the_node_sees(vehicle):
    def is_read():
        return "autopilot_EK3_SRC1_POSZ" in str(vehicle.peer.heard("diagnostics", -3))

    wait_for(vehicle.peer, is_read, "ArduPilot's parameters")
    (edited := vehicle.folder / "edited.yaml").write_text(
        vehicle.config.read_text() + "    tilt_deg: 20.0\n"
    )
    sent = messages(0, np.zeros((48, 64, 3), np.uint8), Camera.pinhole(128, 96, 70))
    findings = vehicle.peer.call_while_streaming(
        sent, "uav_vloc.ros.inspect:inspect_running", edited, 2.0
    )
    text = "\n".join(map(str, findings))
    for level, words in (
        (Level.FAIL, "the image is 64 x 48, its calibration 128 x 96"),
        (Level.OK, "128 x 96 px, 70 degrees across"),
        (Level.OK, "/down/info: "),
        (Level.WARN, "tilt_deg is 0.0 in the node, and 20.0 in the file"),
        (Level.OK, "GPS_TYPE2 is 14"),
        (Level.FAIL, "GPS_DELAY_MS2 is 0"),
        (Level.WARN, "not read: EK3_SRC1_POSXY, EK3_SRC1_VELXY, GPS_AUTO_SWITCH"),
    ):
        assert [f.level for f in findings if words in f.found] == [level], text
    assert {"image", "attitude", "height"} < {finding.subject for finding in findings}


def test_with_no_odometry_tf_gives_the_pose_itself(vehicle):
    peer, kind = vehicle.peer, "tf2_msgs/msg/TFMessage"
    peer.listen("/tf", "tf2_msgs.msg:TFMessage", raw=True)
    (frame, _), told = (first := next(demo_frames(1))), first[0].telemetry
    attitude_deg = (told.roll_deg, told.pitch_deg, told.yaw_deg)

    def fly():
        peer.publish(messages(time.time(), frame.bgr, frame.camera, attitude_deg, told.height_m))
        time.sleep(0.3)
        return peer.heard("tf")

    raw = wait_for(peer, fly, "a transform")[0]
    (link,) = compose.written_types().deserialize_cdr(raw, kind).transforms
    assert (link.header.frame_id, link.child_frame_id) == ("map", "base_link")
    nanosec = link.header.stamp.nanosec
    (pose,) = wait_for(
        peer,
        lambda: [m.pose.pose for m in peer.heard("odometry") if m.header.stamp.nanosec == nanosec],
        "its pose",
    )
    at, q, p = link.transform.translation, link.transform.rotation, pose.orientation
    assert (at.x, at.y, at.z) == pytest.approx((pose.position.x, pose.position.y, pose.position.z))
    assert math.hypot(at.x, at.y) < 4  # the demo starts over the map's middle
    assert abs(q.x * p.x + q.y * p.y + q.z * p.z + q.w * p.w) == pytest.approx(1)


def test_the_map_lies_under_the_poses_frame(vehicle):
    vehicle.peer.listen("localizer/map", OccupancyGrid, LATCHED)
    (grid,) = wait_for(vehicle.peer, lambda: vehicle.peer.heard("map"), "the map")
    info, ground = grid.info, demo_ground(year=0)
    dark = np.reshape(grid.data, (info.height, info.width))
    assert grid.header.frame_id == "map" and info.origin.orientation.w == 1
    cells = np.random.default_rng(0).integers(50, min(dark.shape) - 50, (500, 2))
    places_m = (cells + 0.5) * info.resolution + (info.origin.position.x, info.origin.position.y)
    x, y = ground.pixels.to_pixels(places_m).round().astype(int).T
    shown = 2.55 * (100 - dark[cells[:, 1], cells[:, 0]])
    assert np.median(abs(shown - ground.bgr[y, x] @ (0.114, 0.587, 0.299))) < 3


def test_the_manual_and_rviz_name_the_nodes_topics(vehicle):
    named = {}
    for node, page in (("localizer", "ros.md"), ("tracker", "tracker-node.md")):
        names = vehicle.peer.names_of(f"{node}_node")
        named |= (ours := {n[1:]: names[n] for n in names if not ROS_OWN.fullmatch(n)})
        text = (ROOT / "docs" / page).read_text()
        written = set(re.findall(rf"(?<![\w.]){node}/\w+", text))
        assert written == {name for name in ours if name.startswith(f"{node}/")}
        for topic, kind in re.findall(rf"^\| (?:\w+: )?`({node}/\w+)` \| (\w+)", text, re.M):
            assert ours[topic].endswith(f"/{kind}")
    manual = (ROOT / "docs/ros.md").read_text()
    others = (name for name in named if "/" not in name and not name.startswith("tf"))
    assert all(re.search(rf"`/?{name}`", manual) for name in others)
    shown = {"Map": OccupancyGrid, "Odometry": Odometry, "Image": Image}
    rviz = yaml.safe_load((ROOT / "config/uav_vloc.rviz").read_text())
    for display in rviz["Visualization Manager"]["Displays"]:
        kind = shown[display["Class"].rpartition("/")[2]]
        assert named[display["Topic"]["Value"]].endswith(f"/{kind.__name__}")


@pytest.mark.parametrize("page", ["ros", "tracker-node", "autopilots", "jetson"])
def test_what_the_manual_sets_can_be_set(page):
    files = [ROOT / "uav_vloc/ros/launching.py", *ROOT.glob("launch/*.py")]
    arguments = re.findall(r'"(\w+)"', "".join(file.read_text() for file in files))
    text = (ROOT / f"docs/{page}.md").read_text()
    assert set(re.findall(r"\b([a-z]\w*):=", text)) <= {*TrackerSettings.model_fields, *arguments}


def test_each_keeps_a_log(vehicle):
    assert vehicle.peer.finish_beside(signal.SIGINT) == 0
    status, printed = vehicle.peer.finish(signal.SIGINT)
    assert status == 0 and "Traceback" not in printed
    rows = {}
    for kind in ("localizer", "tracker"):
        with closing(sqlite3.connect(vehicle.folder / f"logs/{kind}-0001.sqlite")) as log:
            rows[kind] = log.execute("SELECT status, lat_deg, jpeg FROM rows").fetchall()
        assert any(jpeg for *_, jpeg in rows[kind])
    latitudes = [lat_deg for status, lat_deg, _ in rows["localizer"] if status != "lost"]
    assert latitudes[0] == pytest.approx(47.3977, abs=4e-5)
