"""map -> odom on tf (REP 105): what makes the rest of the tree agree with each pose."""

import math
import threading
import time
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from numpy.typing import NDArray
from rclpy.node import Node
from std_msgs.msg import Header

from uav_vloc.ros.answers import quaternion
from uav_vloc.ros.health import Report
from uav_vloc.ros.inputs import TF_STATIC_QOS, Inputs
from uav_vloc.ros.listener import TELEMETRY_QOS
from uav_vloc.ros.parameters import NodeSettings

_QUIET_S = 2.0  # how long no other parent must have been heard, from the start on
_WAIT_S = 0.5  # for the odometry that belongs to a pose
_KEPT = 300  # poses waiting, and transforms that have yet to come back to us


class TfOut:
    """If odom_frame is base_frame, that is map -> base_link. Every method is thread-safe."""

    def __init__(self, node: Node, settings: NodeSettings, inputs: Inputs) -> None:
        inputs.listen_to_tf()
        from tf2_msgs.msg import TFMessage

        self._kind, self._transforms = TFMessage, inputs.transforms
        self._map, self._odom, self._base = (
            frame.lstrip("/")
            for frame in (settings.map_frame, settings.odom_frame, settings.base_frame)
        )
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Time, NDArray, float]] = deque(maxlen=_KEPT)
        self._sent: deque[tuple] = deque(maxlen=_KEPT)
        self._rival, self._quiet_from_s = "", time.monotonic() + _QUIET_S
        self._joined = True
        self._publisher = node.create_publisher(TFMessage, "/tf", 100)
        for topic, binding_s, qos in (
            ("/tf", _QUIET_S, TELEMETRY_QOS),
            ("/tf_static", math.inf, TF_STATIC_QOS),
        ):
            node.create_subscription(TFMessage, topic, partial(self._hear, binding_s), qos)

    def offer(self, stamp: Time, map_from_base: NDArray) -> None:
        with self._lock:
            self._waiting.append((stamp, map_from_base, time.monotonic() + _WAIT_S))
        self.flush()

    def reset(self) -> None:
        with self._lock:
            self._waiting.clear()

    def flush(self) -> None:
        """Publishes for each pose whose odometry has come, or has been waited for in vain."""
        with self._lock:
            now_s = time.monotonic()
            newest_s = self._transforms.newest_s(self._odom, self._base)
            while self._waiting:
                stamp, map_from_base, until_s = self._waiting[0]
                stamp_s = stamp.sec + stamp.nanosec / 1e9
                if newest_s < stamp_s and now_s < until_s:
                    return
                self._waiting.popleft()
                odom_from_base = self._transforms.lookup(self._odom, self._base, stamp_s)
                self._joined = odom_from_base is not None and newest_s >= stamp_s
                if odom_from_base is not None and self._joined and now_s >= self._quiet_from_s:
                    self._publish(stamp, map_from_base @ np.linalg.inv(odom_from_base))

    def status(self) -> Report:
        with self._lock:
            if time.monotonic() < self._quiet_from_s:
                if not self._rival:
                    return {"tf": "listening"}, []
                return {"tf": "withheld"}, [f"tf: another node publishes {self._rival}"]
            if not self._joined:
                problem = (
                    f"tf: nothing gives {self._odom} -> {self._base} at the frames' stamps; "
                    f"if nothing should, set odom_frame to {self._base}"
                )
                return {"tf": "withheld"}, [problem]
            return {"tf": f"{self._map} -> {self._odom}"}, []

    def _publish(self, stamp: Time, map_from_odom: NDArray) -> None:
        x, y, z = map_from_odom[:3, 3].tolist()
        rotation = quaternion(map_from_odom[:3, :3])
        stamped = TransformStamped(
            header=Header(stamp=stamp, frame_id=self._map),
            child_frame_id=self._odom,
            transform=Transform(translation=Vector3(x=x, y=y, z=z), rotation=rotation),
        )
        self._sent.append(_mark(stamped))
        self._publisher.publish(self._kind(transforms=[stamped]))

    def _hear(self, binding_s: float, message: Any) -> None:
        for stamped in message.transforms:
            parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
            loops = child == self._map and parent in (self._odom, self._base)
            with self._lock:
                if loops or (child == self._odom and _mark(stamped) not in self._sent):
                    self._rival = f"{parent[:40]} -> {child}"
                    self._quiet_from_s = max(self._quiet_from_s, time.monotonic() + binding_s)
        self.flush()


def _mark(stamped: TransformStamped) -> tuple:
    """Tells ours from another node's, since Humble does not name a message's sender."""
    stamp, shift = stamped.header.stamp, stamped.transform.translation
    return stamp.sec, stamp.nanosec, shift.x, shift.y
