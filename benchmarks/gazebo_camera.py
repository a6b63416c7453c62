"""gazebo_flight.py's other half. It runs in Gazebo's Python, where ROS's libraries cannot load.

    python gazebo_camera.py WORLD.sdf WIDTH_PX RATE_HZ

It starts Gazebo, paused, and adds a body with a camera mounted as on PX4's x500_mono_cam_down. For
each pickled pose on standard input it advances a frame's time, and pickles what the camera and
Gazebo's GNSS receiver then give to standard output.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from queue import Queue
from typing import Any
from xml.etree import ElementTree

from gz.msgs.boolean_pb2 import Boolean
from gz.msgs.camera_info_pb2 import CameraInfo
from gz.msgs.image_pb2 import Image
from gz.msgs.navsat_pb2 import NavSat
from gz.msgs.pose_pb2 import Pose
from gz.msgs.world_control_pb2 import WorldControl
from gz.transport import Node

BODY = """
<model name="body">
  <pose>0 0 100 0 0 0</pose>
  <link name="link">
    <gravity>false</gravity>
    <sensor name="camera" type="camera">
      <pose>0 0 0 0 1.5707 0</pose>
      <topic>camera/image</topic>
      <update_rate>{rate_hz}</update_rate>
      <camera>
        <horizontal_fov>1.74</horizontal_fov>
        <image><width>{width_px}</width><height>{height_px}</height></image>
        <clip><near>0.1</near><far>3000</far></clip>
      </camera>
    </sensor>
    <sensor name="gnss" type="navsat">
      <topic>gnss</topic>
      <update_rate>{rate_hz}</update_rate>
    </sensor>
  </link>
</model>"""
TOPICS = {"/camera/image": Image, "/camera/camera_info": CameraInfo, "/gnss": NavSat}
PATIENCE_S, ANSWER_MS = 120, 500


class Simulation:
    def __init__(self, world: ElementTree.Element, rate_hz: int) -> None:
        self._node, self._name = Node(), world.get("name")
        self._period_s, self._frames = 1 / rate_hz, 0
        self._steps = round(self._period_s / float(world.findtext("physics/max_step_size")))
        self._queues: list[Queue] = [Queue() for _ in TOPICS]
        for (topic, kind), queue in zip(TOPICS.items(), self._queues, strict=True):
            self._node.subscribe(kind, topic, queue.put)

    def start(self) -> None:
        """Steps once the world is up, which starts the renderer."""
        wait_for(lambda: f"/world/{self._name}/control" in self._node.service_list())
        wait_for(lambda: f"/world/{self._name}/set_pose" in self._node.service_list())
        wait_for(lambda: self._call("control", WorldControl(pause=True)))
        self._advance()
        wait_for(lambda: set(TOPICS) <= set(self._node.topic_list()))
        time.sleep(1)  # Gazebo renders only once it knows of a subscriber

    def shoot(self, position_m: list[float], xyzw: list[float]) -> dict[str, Any]:
        pose = Pose(
            name="body",
            position=dict(zip("xyz", position_m, strict=True)),
            orientation=dict(zip("xyzw", xyzw, strict=True)),
        )
        wait_for(lambda: self._call("set_pose", pose))
        self._advance()
        image, info, gnss = map(self._current, self._queues)
        return {
            "rgb": image.data,
            "size_px": (image.width, image.height),
            "k": list(info.intrinsics.k),
            "lat_lon_deg": (gnss.latitude_deg, gnss.longitude_deg),
        }

    def _advance(self) -> None:
        # Never repeated, which could step twice. The frame's stamp shows that it was done.
        self._call("control", WorldControl(pause=True, multi_step=self._steps))
        self._frames += 1

    def _current(self, queue: Queue) -> Any:
        while True:
            message = queue.get(timeout=PATIENCE_S)
            stamp_s = message.header.stamp.sec + message.header.stamp.nsec / 1e9
            if abs(stamp_s / self._period_s - self._frames) < 0.5:
                return message

    def _call(self, service: str, request: Any) -> bool:
        """Whether it was answered. A message that arrives meanwhile can hold up the answer."""
        name = f"/world/{self._name}/{service}"
        return self._node.request(name, request, type(request), Boolean, ANSWER_MS)[0]


def wait_for(condition: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise SystemExit("Gazebo does not answer")
        time.sleep(0.2)


def main(sdf: Path, width_px: int, rate_hz: int) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Gazebo's chatter
    tree = ElementTree.parse(sdf)
    world = tree.find("world")
    body = BODY.format(width_px=width_px, height_px=width_px * 3 // 4, rate_hz=rate_hz)
    world.append(ElementTree.fromstring(body))
    world.find("physics/max_step_size").text = str(0.25 / rate_hz)  # the body is only placed
    world.find("physics/real_time_factor").text = "10"
    tree.write(flown := sdf.with_suffix(".flown.sdf"))
    command = ["gz", "sim", "-s", "--headless-rendering", flown]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
        try:
            simulation = Simulation(world, rate_hz)
            simulation.start()
            while sys.stdin.buffer.peek(1):
                pickle.dump(simulation.shoot(*pickle.load(sys.stdin.buffer)), answers)
                answers.flush()
        finally:
            server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
