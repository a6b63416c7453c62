"""PX4's topics over uXRCE-DDS, named and typed for the px4_msgs that is installed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.utilities import get_rmw_implementation_identifier

from uav_vloc.autopilot.px4 import Px4Link
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.recordings.live.px4 import TOPICS
from uav_vloc.ros.listener import TELEMETRY_QOS

# Never reliable: a pose that had to be sent again would be too late.
_OUT_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_OPTIONAL = ("GimbalDeviceAttitudeStatus", "SensorGps")  # releases after 1.18 may lack them


def open_px4(
    node: Node, settings: AutopilotSettings, feed: Feed, now_s: Callable[[], float]
) -> Px4Link:
    try:
        from px4_msgs import msg as types

        heard = {k: getattr(types, k) for k in TOPICS if k not in _OPTIONAL or hasattr(types, k)}
        if settings.px4_output == "visual_odometry":
            sent, name = types.VehicleOdometry, "vehicle_visual_odometry"
        else:
            sent = getattr(types, "AuxGlobalPosition", None) or types.VehicleGlobalPosition
            name = "aux_global_position"
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"autopilot px4 needs px4_msgs ({error}): "
            "build the branch of your firmware's release, 1.15 to 1.18, and source it"
        ) from error
    topic = partial(_topic, settings.px4_namespace)
    outlet = _Outlet(node, sent, topic(f"in/{name}", sent)) if settings.autopilot_send else None
    link = Px4Link(settings, feed, outlet, now_s)
    for kind, type_ in heard.items():
        hear = partial(link.hear, kind)
        node.create_subscription(type_, topic(f"out/{TOPICS[kind]}", type_), hear, TELEMETRY_QOS)
    return link


def _topic(namespace: str, name: str, type_: type) -> str:
    version = getattr(type_, "MESSAGE_VERSION", 0)
    suffixed = version and get_rmw_implementation_identifier() != "rmw_zenoh_cpp"
    path = f"{namespace.strip('/')}/fmu/{name}".lstrip("/")
    return f"/{path}_v{version}" if suffixed else f"/{path}"


class _Outlet:
    def __init__(self, node: Node, type_: Any, topic: str) -> None:
        self._type, self._publisher = type_, node.create_publisher(type_, topic, _OUT_QOS)
        self.topic: str = self._publisher.topic_name
        self.fields = set(type_.get_fields_and_field_types())

    def publish(self, values: dict[str, Any]) -> None:
        self._publisher.publish(self._type(**values))

    def is_read(self) -> bool:
        return self._publisher.get_subscription_count() > 0
