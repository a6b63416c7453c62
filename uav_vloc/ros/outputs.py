"""The topics that carry each frame's answer."""

import threading
from collections.abc import Callable
from typing import Any, ParamSpec

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from uav_vloc.fuse.types import Answer, State
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.localize.prior import datums
from uav_vloc.ros.answers import fix_message, odometry_message, origin_message, state_message
from uav_vloc.ros.parameters import NodeSettings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_P = ParamSpec("_P")


def publish_if_heard(
    publisher: Publisher, make: Callable[_P, Any], *arguments: _P.args, **options: _P.kwargs
) -> None:
    """A message that nobody subscribes to is not made."""
    if publisher.get_subscription_count():
        publisher.publish(make(*arguments, **options))


class Outputs:
    def __init__(self, node: Node, settings: NodeSettings, grid: LocalGrid) -> None:
        self._node, self._settings, self._grid = node, settings, grid
        self._datums = datums(settings)
        self._fix = node.create_publisher(NavSatFix, "localizer/fix", 10)
        self._odometry = node.create_publisher(Odometry, "localizer/odometry", 10)
        self._state = node.create_publisher(DiagnosticArray, "localizer/state", 10)
        self._lock = threading.Lock()
        self._standing: Answer | None = None  # the last on localizer/state, if it had a pose
        publish_origin(node, "localizer/origin", grid, settings.map_frame)

    def publish(self, answer: Answer, reason: str, stamp: Time) -> None:
        settings, pose, base = self._settings, answer.estimate, self._settings.base_frame
        if pose:
            header = Header(stamp=stamp, frame_id=settings.map_frame)
            publish_if_heard(self._odometry, odometry_message, pose, self._grid, header, base)
        header, altitude_m = Header(stamp=stamp, frame_id=base), settings.unknown_altitude_m
        publish_if_heard(self._fix, fix_message, pose, self._datums, header, altitude_m)
        with self._lock:
            publish_if_heard(self._state, state_message, answer, reason, header)
            self._standing = answer if pose else None

    def withdraw(self, reason: str) -> None:
        """Says `lost` once, so that `fix` is not the last word when no frame follows."""
        with self._lock:
            if self._standing:
                lost = Answer(None, State.LOST, None, None, None, self._standing.resets)
                now = self._node.get_clock().now().to_msg()
                header = Header(stamp=now, frame_id=self._settings.base_frame)
                self._state.publish(state_message(lost, reason, header))
                self._standing = None


def publish_origin(node: Node, topic: str, grid: LocalGrid, map_frame: str) -> None:
    header = Header(stamp=node.get_clock().now().to_msg(), frame_id=map_frame)
    node.create_publisher(NavSatFix, topic, LATCHED).publish(origin_message(grid, header))
