"""The topics that carry each frame's answer."""

import threading

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Pose
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from uav_vloc.fuse.types import Answer, State
from uav_vloc.geometry.geodesy import LocalGrid
from uav_vloc.geometry.heights import Datums
from uav_vloc.localize.types import Refusal
from uav_vloc.ros import answers
from uav_vloc.ros.parameters import NodeSettings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Outputs:
    def __init__(self, node: Node, settings: NodeSettings, grid: LocalGrid) -> None:
        self._node, self._settings, self._grid = node, settings, grid
        self._datums = Datums(settings.takeoff_amsl_m, settings.geoid_undulation_m)
        self._fix = node.create_publisher(NavSatFix, "localizer/fix", 10)
        self._odometry = node.create_publisher(Odometry, "localizer/odometry", 10)
        self._state = node.create_publisher(DiagnosticArray, "localizer/state", 10)
        self._lock = threading.Lock()
        self._standing: Answer | None = None  # the last on localizer/state, if it had a pose
        publish_origin(node, "localizer/origin", grid, settings.map_frame)

    def publish(self, answer: Answer, reason: str, stamp: Time) -> Pose | None:
        """Returns the pose in the map frame, if there is one."""
        settings, pose = self._settings, None
        if answer.estimate:
            header = Header(stamp=stamp, frame_id=settings.map_frame)
            odometry = answers.odometry_message(
                answer.estimate, self._grid, header, settings.base_frame
            )
            self._odometry.publish(odometry)
            pose = odometry.pose.pose
        header = Header(stamp=stamp, frame_id=settings.base_frame)
        shown = answer.estimate or answer.reason or Refusal.SEARCHING
        self._fix.publish(
            answers.fix_message(shown, self._datums, header, settings.unknown_altitude_m)
        )
        with self._lock:
            self._state.publish(answers.state_message(answer, reason, header))
            self._standing = answer if answer.estimate else None
        return pose

    def withdraw(self, reason: str) -> None:
        """Says `lost` once, so that `fix` is not the last word when no frame follows."""
        with self._lock:
            if self._standing:
                lost = Answer(None, State.LOST, None, None, None, self._standing.resets)
                now = self._node.get_clock().now().to_msg()
                header = Header(stamp=now, frame_id=self._settings.base_frame)
                self._state.publish(answers.state_message(lost, reason, header))
                self._standing = None


def publish_origin(node: Node, topic: str, grid: LocalGrid, map_frame: str) -> None:
    header = Header(stamp=node.get_clock().now().to_msg(), frame_id=map_frame)
    node.create_publisher(NavSatFix, topic, LATCHED).publish(answers.origin_message(grid, header))
