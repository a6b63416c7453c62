"""The subscriptions that fill an Inbox."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uav_vloc.errors import InputError
from uav_vloc.localize.types import JUMP_S
from uav_vloc.recordings.messages.reception import Reception
from uav_vloc.recordings.topics import TopicSettings
from uav_vloc.ros.health import Report
from uav_vloc.ros.listener import TELEMETRY_QOS, Gate, Listener, TelemetryListener

TF_STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Inputs(Reception):
    def __init__(self, node: Node, settings: TopicSettings) -> None:
        super().__init__(settings)
        self._node = node
        self._clock_s = self.now_s()
        self._listeners: list[Listener | TelemetryListener] = []
        self._topics: dict[str, str] = {}  # by input, in full
        self._hears_tf = False
        self.telemetry = Gate()  # the calibration too, but not tf
        if settings.mounting_source != "parameters":
            self.listen_to_tf()

    def subscribe(self) -> None:
        self.subscribe_to_telemetry()
        self.subscribe_to_images()

    def subscribe_to_telemetry(self) -> None:
        node, settings = self._node, self._settings
        if not settings.camera_file:
            hear = self._hearing("camera_info")
            self._listeners.append(
                Listener(
                    node, CameraInfo, "camera_info", hear, maybe_latched=True, group=self.telemetry
                )
            )
            self._topics["camera_info"] = node.resolve_topic_name("camera_info")
        attitude_topic = "imu" if settings.attitude_source == "auto" else settings.attitude_source
        for name in ("attitude", "height", "velocity", "gnss"):
            if types := settings.types(name):
                topic = attitude_topic if name == "attitude" else name
                hear, complain = self._hearing(name), partial(self.inbox.add_complaint, name)
                self._listeners.append(
                    TelemetryListener(node, types, topic, hear, complain, self.telemetry)
                )
                self._topics[name] = node.resolve_topic_name(topic)

    def subscribe_to_images(self, also: Callable[[Any], None] = lambda _: None) -> None:
        """`also` gets every one, where the inbox keeps only the newest."""

        def hear(message: Any) -> None:
            self.hear("image", message, self.now_s())
            also(message)

        kind = CompressedImage if self._settings.compressed else Image
        self._listeners.append(Listener(self._node, kind, self._image_topic(), hear))

    def image_topic(self) -> str:
        """Its full name."""
        return self._node.resolve_topic_name(self._image_topic())

    def listen_to_tf(self) -> None:
        """Fills `transforms` from now on. It is asked for, because /tf can be very busy."""
        if self._hears_tf:
            return
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError as error:
            raise InputError(f"reading tf needs the ROS package tf2_msgs: {error}") from error
        for name, qos in (("tf", TELEMETRY_QOS), ("tf_static", TF_STATIC_QOS)):
            self._node.create_subscription(TFMessage, f"/{name}", self._hearing(name), qos)
        self._hears_tf = True

    def poll(self) -> None:
        """Follows publishers that come and go, and a clock that jumps back."""
        for listener in self._listeners:
            listener.follow_publishers()
        before_s, self._clock_s = self._clock_s, self.now_s()
        if self._clock_s < before_s - JUMP_S:
            self.inbox.rewind(self._clock_s)

    def status(self) -> Report:
        topics = {"image": self.image_topic(), **self._topics}
        values = {f"{name}.topic": topic for name, topic in topics.items()}
        if camera := self.inbox.camera():
            values["camera"] = " ".join(f"{number:g}" for number in astuple(camera)[:6])
        return values, []

    def now_s(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    def _image_topic(self) -> str:
        if not self._settings.compressed:
            return "image"
        # As with image_transport, remapping `image` moves its compressed form too.
        topic, resolve = "image/compressed", self._node.resolve_topic_name
        remapped = resolve(topic) != resolve(topic, only_expand=True)
        return topic if remapped else resolve("image") + "/compressed"

    def _hearing(self, name: str) -> Callable[[Any], None]:
        return lambda message: self.hear(name, message, self.now_s())
