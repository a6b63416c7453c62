"""Pictures for people, drawn in a thread of their own so that no answer waits for them."""

import threading
from collections.abc import Callable

from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uav_vloc.ros.images import image_message

_Drawing = tuple[Callable[[], NDArray], Header]


class Pictures:
    def __init__(self, node: Node, topic: str, pause_s: float) -> None:
        """Without a pause between them, pictures would take a core."""
        self._node, self._topic, self._pause_s = node, topic, pause_s
        self._publisher = node.create_publisher(Image, topic, 1)
        self._changed = threading.Condition()
        self._next: _Drawing | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="picture", daemon=True)
        self._thread.start()

    def offer(self, draw: Callable[[], NDArray], header: Header) -> None:
        """While anyone subscribes, takes the place of a picture that has not been drawn yet."""
        if self._publisher.get_subscription_count():
            with self._changed:
                self._next = (draw, header)
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while taken := self._take():
            draw, header = taken
            try:
                self._publisher.publish(image_message(draw(), header))
            except Exception as error:  # the next picture may be drawable
                message = f"no {self._topic}: {type(error).__name__}: {error}"
                self._node.get_logger().warning(message, throttle_duration_sec=5.0)
            with self._changed:
                self._changed.wait_for(lambda: self._closed, self._pause_s)

    def _take(self) -> _Drawing | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next is not None or self._closed)
            taken, self._next = self._next, None
            return None if self._closed else taken
