"""What replay.launch.py gives the node and the player."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

from uav_vloc.cli.main import main
from uav_vloc.errors import InputError
from uav_vloc.localize.types import Frame, Telemetry
from uav_vloc.recordings import topics as kinds
from uav_vloc.recordings.bags.bag import Topic
from uav_vloc.recordings.bags.write import write_bag
from uav_vloc.ros import replay_plan

CAMERA = {"/cam/raw": kinds.IMAGE, "/cam/camera_info": kinds.CAMERA_INFO}
MAVROS = {
    **CAMERA,
    "/mavros/imu/data": kinds.IMU,
    "/mavros/global_position/rel_alt": kinds.FLOAT64,
    "/mavros/setpoint_position/local": kinds.POSE,
    "/localizer/fix": kinds.NAVSATFIX,
}
PX4 = {
    **CAMERA,
    "/px4_1/fmu/out/vehicle_attitude": kinds.PX4_ATTITUDE,
    "/px4_1/fmu/out/vehicle_local_position_v1": kinds.PX4_LOCAL,
    "/px4_1/fmu/in/aux_global_position": "px4_msgs/msg/VehicleGlobalPosition",
    "/px4_1/fmu/in/vehicle_command": "px4_msgs/msg/VehicleCommand",
}
VEHICLES_FILE = """
/**:
  ros__parameters: {autopilot: ardupilot, autopilot_send: true, height_source: slant_range}
uav:
  localizer_node:
    ros__parameters: {mounting_source: tf}
other_node:
  ros__parameters: {mounting_source: parameters}
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    def planned(types, **given):
        topics = [Topic(name, kind, 1) for name, kind in types.items()]
        monkeypatch.setattr(replay_plan, "Bag", lambda _: SimpleNamespace(topics=topics))
        return replay_plan.plan_replay({"bag": str(tmp_path), "map": "site.tif", **given})

    return planned


def option(command, name):
    """The words that follow an option."""
    return " ".join(command).partition(f" {name} ")[2].partition(" --")[0].split()


def test_the_command_plans_a_real_bag(tmp_path, capsys):
    frame = Frame(np.zeros((8, 8, 3), np.uint8), 0.0, None, Telemetry(0, 0, 0))
    write_bag(tmp_path / "a bag", [(frame, None)], jpeg=True)
    with pytest.raises(SystemExit):
        main(["sim", "plan-replay", json.dumps({"bag": str(tmp_path / "a bag"), "rate": ""})])
    planned = json.loads(capsys.readouterr().out)
    assert planned["player"][:4] == ["ros2", "bag", "play", str(tmp_path / "a bag")]
    assert "/image/compressed:=/replay/image/compressed" in planned["player"]
    wanted = {"image": "/replay/image", "compressed": "true", "height_source": "none"}
    assert planned["node"].items() >= wanted.items()


def test_only_the_inputs_are_played_and_under_new_names(plan):
    planned = plan(MAVROS, rate="0.5")
    inputs = list(MAVROS)[:4]
    assert option(planned["player"], "--topics") == inputs
    assert option(planned["player"], "--remap") == [f"{name}:=/replay{name}" for name in inputs]
    assert option(planned["player"], "--rate") == ["0.5"] and "--clock" in planned["player"]
    wanted = {
        "map": "site.tif",
        "use_sim_time": "true",
        "image": "/replay/cam/raw",
        "camera_info": "/replay/cam/camera_info",
        "attitude_source": "imu",
        "imu": "/replay/mavros/imu/data",
        "height_source": "float64",
        "height": "/replay/mavros/global_position/rel_alt",
    }
    assert planned["node"].items() >= wanted.items()


def test_one_topic_may_feed_two_inputs_and_a_bag_may_have_its_own_clock(plan):
    planned = plan({**CAMERA, "/pose": kinds.POSE, "/clock": "rosgraph_msgs/msg/Clock"})
    assert planned["node"]["pose"] == planned["node"]["height"] == "/replay/pose"
    assert option(planned["player"], "--topics") == [*CAMERA, "/pose", "/clock"]
    assert "--clock" not in planned["player"]


def test_px4s_telemetry_is_only_listened_to(plan):
    planned = plan(PX4, autopilot="px4")
    assert not re.search("/fmu/in/", json.dumps(planned))
    wanted = {"autopilot": "px4", "autopilot_send": "false", "px4_namespace": "/replay/px4_1"}
    assert planned["node"].items() >= wanted.items()
    assert planned["node"]["attitude_source"] == planned["node"]["height_source"] == "autopilot"


def test_a_parameter_file_guides_the_choice_but_cannot_open_a_link(plan, tmp_path):
    (file := tmp_path / "vehicle.yaml").write_text(VEHICLES_FILE)
    types = {**MAVROS, "/lidar": kinds.RANGE, "/tf_static": kinds.TF}
    planned = plan(types, params_file=str(file))
    wanted = {"autopilot": "none", "autopilot_send": "false", "height_source": "slant_range"}
    assert planned["node"].items() >= {**wanted, "height": "/replay/lidar"}.items()
    assert "/tf_static" in option(planned["player"], "--topics")
    asked = plan(types, params_file=str(file), autopilot_send="true")["node"]
    assert (asked["autopilot"], asked["autopilot_send"]) == ("ardupilot", "true")


@pytest.mark.parametrize(
    ("types", "given", "cause"),
    [
        (CAMERA, {"bag": ""}, "name the bag"),
        (CAMERA, {"bag": "missing"}, "no such bag"),
        (CAMERA, {"rate": "0"}, "rate = '0'"),
        (CAMERA, {"params_file": "missing.yaml"}, "No such file"),
        (CAMERA, {"autopilot_send": "true"}, "name the autopilot"),
        (PX4, {"autopilot_send": "true", "autopilot": "px4"}, "the bag's own PX4 telemetry"),
        ({**CAMERA, "/rear/raw": kinds.IMAGE}, {}, "choose with image_topic:=NAME among /cam/raw"),
    ],
)
def test_refusals(plan, types, given, cause):
    with pytest.raises(InputError, match=cause):
        plan(types, **given)
