"""The match picture, drawn in a thread of its own so that no pose waits for it."""

import threading

from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uav_vloc.fuse.types import Answer
from uav_vloc.localize.types import Refusal
from uav_vloc.maps.built import BuiltMap
from uav_vloc.report.picture import draw_match
from uav_vloc.ros.images import image_message

_PAUSE_S = 0.2  # between pictures, which would otherwise take a core


class MatchView:
    def __init__(self, node: Node, built: BuiltMap) -> None:
        self._node, self._built = node, built
        self._publisher = node.create_publisher(Image, "localizer/match_image", 1)
        self._changed = threading.Condition()
        self._next: tuple[NDArray, Answer, Header] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="picture", daemon=True)
        self._thread.start()

    def offer(self, bgr: NDArray, answer: Answer, header: Header) -> None:
        """Takes the place of any frame that has not been drawn yet."""
        if self._publisher.get_subscription_count():
            with self._changed:
                self._next = (bgr, answer, header)
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while taken := self._take():
            bgr, answer, header = taken
            try:
                shown = answer.estimate or answer.reason or Refusal.SEARCHING
                self._publisher.publish(image_message(draw_match(self._built, bgr, shown), header))
            except Exception as error:  # the next picture may be drawable
                message = f"no match picture: {type(error).__name__}: {error}"
                self._node.get_logger().warning(message, throttle_duration_sec=5.0)
            with self._changed:
                self._changed.wait_for(lambda: self._closed, _PAUSE_S)

    def _take(self) -> tuple[NDArray, Answer, Header] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next is not None or self._closed)
            taken, self._next = self._next, None
            return None if self._closed else taken
