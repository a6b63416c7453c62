"""When the node's status goes to /diagnostics and to the log."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import Header

_REPORT_S = 0.9  # at five offers a second, that is once a second; or sooner, when there is news
_LOG_S = 5.0


class Reporter:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reported, self._reported_s = "", -math.inf
        self._logged, self._logged_s = "waiting", -math.inf

    def offer(self, status: DiagnosticStatus) -> None:
        now_s = time.monotonic()
        if status.message != self._reported or now_s >= self._reported_s + _REPORT_S:
            self._reported, self._reported_s = status.message, now_s
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self._publisher.publish(DiagnosticArray(header=header, status=[status]))
        if status.message != self._logged and now_s >= self._logged_s + _LOG_S:
            self._logged, self._logged_s = status.message, now_s
            if status.level == DiagnosticStatus.OK:
                self._node.get_logger().info(status.message)
            else:
                self._node.get_logger().warning(status.message)
