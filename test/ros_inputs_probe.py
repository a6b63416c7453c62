"""The node's inputs and nothing else. It prints what each frame is paired with."""

import json
import threading
from dataclasses import asdict

import rclpy

from uav_vloc.recordings.topics import TopicSettings
from uav_vloc.ros.inputs import Inputs

rclpy.init()
node = rclpy.create_node("probe")
inputs = Inputs(node, TopicSettings(mounting_source="tf_link"))
inputs.subscribe()
node.create_timer(0.05, inputs.poll)
threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()
while job := inputs.inbox.take():
    problems = {name: source.problem for name, source in inputs.inbox.sources().items()}
    seen = {**asdict(job.telemetry), "problems": problems}
    print(json.dumps(seen, default=lambda datum: datum.value), flush=True)
