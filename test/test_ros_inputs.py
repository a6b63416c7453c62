"""The node's subscriptions over DDS: types that follow their publishers, and tf."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

if not os.environ.get("CI"):
    pytest.importorskip("rclpy")

import ros_build
import ros_messages as make
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from ros_rig import BEST_EFFORT, LATCHED, isolated_peer, wait_for
from sensor_msgs.msg import Image
from std_msgs.msg import Float64

from uav_vloc.recordings.bags.compose import header, message, written_types
from uav_vloc.recordings.topics import TF

PROBE = (sys.executable, str(Path(__file__).with_name("ros_inputs_probe.py")))
POSE = "/mavros/local_position/pose"


def pitched_down(angle_deg):
    """Serialised, because only the peer has tf2_msgs."""
    rotation = {"y": np.sin(np.radians(angle_deg / 2)), "w": np.cos(np.radians(angle_deg / 2))}
    link = {"header": header(0), "child_frame_id": "sensor", "transform": {"rotation": rotation}}
    return bytes(written_types().serialize_cdr(message(TF, transforms=[link]), TF))


def seen_when(peer, condition, messages):
    """Sends the same moment over and over, since discovery may lose the first."""

    def attempt():
        peer.publish([*messages, ("/image", make.image(10, np.zeros((2, 2, 3), np.uint8)))])
        lines = [line for line in peer.printed().split("\n")[:-1] if line.startswith("{")]
        return lines and condition(seen := json.loads(lines[-1])) and seen

    return wait_for(peer, attempt, "a frame with its telemetry")


def test_mavros_works_by_remapping_alone_and_the_mounting_comes_from_tf(tmp_path):
    pose, odometry = make.pose(10, 1, 2, 30), Odometry(header=make.header(10))
    pose.pose.position.z, odometry.twist.twist.linear.y = 70.0, 12.0
    with isolated_peer(tmp_path, **ros_build.environment(ros_build.tf2_msgs())) as peer:
        peer.advertise("/tf_static", "tf2_msgs.msg:TFMessage", LATCHED)
        peer.publish([("/tf_static", pitched_down(60))])
        peer.advertise("/image", Image)
        peer.advertise("/mistake", Float64)
        peer.advertise(POSE, PoseStamped, BEST_EFFORT)
        remaps = (f"imu:={POSE}", f"height:={POSE}", "gnss:=/mistake")
        peer.start(*(word for remap in remaps for word in ("-r", remap)), command=PROBE)
        seen = seen_when(
            peer,
            lambda seen: all(seen[name] for name in ("yaw_deg", "height_m", "tilt_deg")),
            [(POSE, pose)],
        )
        values = [seen[name] for name in ("yaw_deg", "height_m", "tilt_deg", "height_datum")]
        assert values == pytest.approx([30, 70, 30, "takeoff"]) and not seen["stale"]
        seen_when(peer, lambda seen: "sends std_msgs/msg/Float64" in str(seen["problems"]), [])

        peer.advertise("/velocity", Odometry, BEST_EFFORT)  # not the type that it began with
        seen = seen_when(peer, lambda seen: seen["velocity_enu_m_s"], [("/velocity", odometry)])
        assert seen["velocity_enu_m_s"] == [0, 12, 0]
