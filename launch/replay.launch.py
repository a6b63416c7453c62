"""Plays a bag into localizer_node on simulated time, once the node is ready, and ends with it."""

import json
import subprocess
from typing import Any

from launch.actions import ExecuteProcess, LogInfo, RegisterEventHandler, Shutdown, TimerAction
from launch.event_handlers import OnProcessIO
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchContext, LaunchDescription
from uav_vloc.ros.launching import ARGUMENTS, described, ending, large_images, localizer

SHARED = ("map", "params_file", "namespace", "camera_file", "mounting_source", "publish_tf")
INPUTS = ("image", "camera_info", "attitude", "height", "velocity", "gnss", "gimbal")
OWN = {
    "bag": "The bag's folder.",
    "rate": "The speed, as a multiple of real time.",
    **{f"{name}_topic": f"The bag's {name}, or none. Default: looked for." for name in INPUTS},
    "autopilot_send": "true: send the positions to an autopilot. For a bench, never a flight.",
    "autopilot": "With autopilot_send, the one to send to: px4 or ardupilot.",
    "mavlink_address": ARGUMENTS["mavlink_address"],
}
LAST_POSE_S = 1.0


def start(context: LaunchContext) -> list:
    given = context.launch_configurations
    # In a process of its own, because it needs the node's Python.
    command = [ExecutableInPackage("uav-vloc", "uav_vloc").perform(context), "sim", "plan-replay"]
    planned = subprocess.run([*command, json.dumps(given)], stdout=subprocess.PIPE, check=False)
    if planned.returncode:
        raise RuntimeError("the bag cannot be replayed: see the error above")
    plan = json.loads(planned.stdout)
    node = localizer(plan["node"])
    last = TimerAction(period=LAST_POSE_S, actions=[Shutdown(reason="the bag has ended")])
    waiting = [ExecuteProcess(cmd=plan["player"], output="screen", on_exit=ending(last))]

    def on_output(event: Any) -> ExecuteProcess | None:
        return waiting.pop() if waiting and b"ready: " in event.text else None

    ready = OnProcessIO(target_action=node, on_stdout=on_output, on_stderr=on_output)
    return [LogInfo(msg=plan["topics"]), *large_images(context), RegisterEventHandler(ready), node]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ARGUMENTS[name] for name in SHARED} | OWN
    return described(start, arguments, rate="1", autopilot_send="false")
