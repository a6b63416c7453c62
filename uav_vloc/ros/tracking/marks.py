"""What an operator can tell the tracker, and what came of it."""

import math
import time
from collections import Counter
from concurrent.futures import Future

from geometry_msgs.msg import PolygonStamped
from rclpy.node import Node
from std_srvs.srv import Trigger

from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.ros.health import Report
from uav_vloc.ros.tracking.follower import Follower
from uav_vloc.track.boxes import Box

_WARN_S = 5.0  # how long a refusal stays in the status message


class Marks:
    def __init__(self, node: Node, follower: Follower, video_delay_s: float) -> None:
        self._node, self._follower, self._video_delay_s = node, follower, video_delay_s
        self._counts = Counter(marks=0, marks_refused=0)
        self._said, self._refused_s = "", -math.inf
        node.create_subscription(PolygonStamped, "tracker/mark", self._on_mark, 10)
        node.create_service(Trigger, "tracker/clear", self._on_clear)

    def mark_shares(self, box: Box) -> "Future[None]":
        done = self._follower.mark_shares(self._video_delay_s, box)
        done.add_done_callback(self._on_done)
        return done

    def clear(self) -> "Future[None]":
        self._node.get_logger().info("target cleared")
        return self._follower.clear()

    def status(self) -> Report:
        values = {"mark": self._said, **{name: str(n) for name, n in self._counts.items()}}
        recent = time.monotonic() < self._refused_s + _WARN_S
        return values, [f"mark {self._said}"] if recent else []

    def _on_mark(self, message: PolygonStamped) -> None:
        if len(points := message.polygon.points) != 2:
            self._refuse(f"it has {len(points)} points, not two opposite corners")
            return
        (left, right), (top, bottom) = sorted(p.x for p in points), sorted(p.y for p in points)
        box = Box(left, top, right - left, bottom - top)
        self._follower.mark(stamp_s(message) or 0.0, box).add_done_callback(self._on_done)

    def _on_clear(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.clear()
        response.success, response.message = True, "target cleared"
        return response

    def _on_done(self, done: "Future[None]") -> None:
        if error := done.exception():
            self._refuse(str(error))
        else:
            self._said, self._refused_s = "taken", -math.inf
            self._counts["marks"] += 1
            self._node.get_logger().info("mark taken", throttle_duration_sec=1.0)

    def _refuse(self, why: str) -> None:
        self._said, self._refused_s = f"refused: {why}", time.monotonic()
        self._counts["marks_refused"] += 1
        self._node.get_logger().warning(f"mark {self._said}")
