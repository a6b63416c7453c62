"""The subscriptions that fill an Inbox."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.recordings.calibration import read_camera
from uav_vloc.recordings.inbox import JUMP_S, Inbox
from uav_vloc.ros import sensors
from uav_vloc.ros.listener import Listener
from uav_vloc.ros.parameters import NodeSettings

# Never reliable: a large image from the same process, such as a bag player, can overwrite a sample
# in shared memory, and all later ones would then wait up to 3 s for it to be sent again.
_TELEMETRY_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class Inputs:
    def __init__(self, node: Node, settings: NodeSettings) -> None:
        self._node, self._settings = node, settings
        self._clock_s = self.now_s()
        self._listeners: list[Listener] = []
        camera_file = settings.camera_file
        wanted = {
            "image": True,
            "camera_info": not camera_file,
            "attitude": settings.attitude_source != "none",
            "height": settings.height_source != "none",
        }
        self.inbox = Inbox(
            [name for name in wanted if wanted[name]],
            settings.max_telemetry_gap_s,
            settings.telemetry_wait_s,
            read_camera(Path(camera_file).expanduser()) if camera_file else None,
        )

    def subscribe(self) -> None:
        node, settings = self._node, self._settings
        if not settings.camera_file:
            hear = self._hearing("camera_info", self._on_camera_info)
            listener = Listener(node, CameraInfo, "camera_info", hear, maybe_latched=True)
            self._listeners.append(listener)
        if kind := sensors.ATTITUDE_TYPES.get(settings.attitude_source):
            hear = self._hearing("attitude", self._on_attitude)
            node.create_subscription(kind, settings.attitude_source, hear, _TELEMETRY_QOS)
        if settings.height_source != "none":
            kind, usual = sensors.HEIGHT_TYPES[settings.height_source]
            self._datum = usual if settings.height_datum == "auto" else Datum(settings.height_datum)
            hear = self._hearing("height", self._on_height)
            node.create_subscription(kind, "height", hear, _TELEMETRY_QOS)
        kind = CompressedImage if settings.compressed else Image
        hear = self._hearing("image", self.inbox.add_image)
        self._listeners.append(Listener(node, kind, self._image_topic(), hear))

    def poll(self) -> None:
        """Follows publishers that come and go, and a clock that jumps back."""
        for listener in self._listeners:
            listener.follow_publishers()
        before_s, self._clock_s = self._clock_s, self.now_s()
        if self._clock_s < before_s - JUMP_S:
            self.inbox.rewind(self._clock_s)

    def now_s(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    def _image_topic(self) -> str:
        if not self._settings.compressed:
            return "image"
        # As with image_transport, remapping `image` moves its compressed form too.
        topic, resolve = "image/compressed", self._node.resolve_topic_name
        remapped = resolve(topic) != resolve(topic, only_expand=True)
        return topic if remapped else resolve("image") + "/compressed"

    def _hearing(self, name: str, add: Callable[[float, Any], None]) -> Callable[[Any], None]:
        def on_message(message: Any) -> None:
            header = getattr(message, "header", None)  # Float64 has none
            stamp_s = header.stamp.sec + header.stamp.nanosec / 1e9 if header else self.now_s()
            try:
                add(stamp_s, message)
            except InputError as error:
                self.inbox.add_unusable(name, stamp_s, str(error))

        return on_message

    def _on_camera_info(self, stamp_s: float, message: CameraInfo) -> None:
        self.inbox.add_camera(stamp_s, sensors.camera(message))

    def _on_attitude(self, stamp_s: float, message: Any) -> None:
        roll_deg, pitch_deg, yaw_deg = sensors.attitude_deg(message)
        yaw_deg = (yaw_deg + self._settings.yaw_offset_deg) % 360
        self.inbox.add_attitude(stamp_s, roll_deg, pitch_deg, yaw_deg)

    def _on_height(self, stamp_s: float, message: Any) -> None:
        self.inbox.add_height(stamp_s, sensors.height_m(message), self._datum)
