"""Subscriptions that follow their publishers: in quality of service, or in message type."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from rclpy.callback_groups import CallbackGroup, ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks  # here in Humble too

_DEPTH = 5  # room for the transport to mend a frame; the inbox keeps only the newest
# Never reliable: a large image from the same process, such as a bag player, can overwrite a sample
# in shared memory, and all later ones would then wait up to 3 s for it to be sent again.
TELEMETRY_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class Gate(ReentrantCallbackGroup):
    """While it is shut, the newest messages of its subscriptions wait in their queues, unread."""

    is_open = True

    def can_execute(self, entity: object) -> bool:
        return self.is_open


class Listener:
    """Reliable wherever it can be.

    A reliable subscription hears no best-effort publisher, and a best-effort one loses most large
    images on the default transport.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        maybe_latched: bool = False,
        group: CallbackGroup | None = None,
    ) -> None:
        self._node, self._kind, self._topic, self._callback = node, kind, topic, callback
        self._maybe_latched, self._group = maybe_latched, group
        self._policies: tuple[bool, bool] | None = None
        self._subscription: Subscription | None = None
        self.follow_publishers()

    def follow_publishers(self) -> None:
        """Subscribes anew if the publishers have changed. Call it from the executor's thread."""
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self._topic)]
        if self._subscription and not offers:
            return
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = self._maybe_latched and {qos.durability for qos in offers} == {
            DurabilityPolicy.TRANSIENT_LOCAL
        }
        if (reliable, latched) == self._policies:
            return
        self._policies = (reliable, latched)
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(
            depth=_DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # rclpy would warn of a mismatch that the next call mends.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._kind,
            self._topic,
            self._callback,
            qos,
            callback_group=self._group,
            event_callbacks=quiet,
        )


class TelemetryListener:
    """Takes whichever of several types its publisher sends. Types read as std_msgs/msg/Float64."""

    def __init__(
        self,
        node: Node,
        types: Sequence[str],
        topic: str,
        callback: Callable[[Any], None],
        complain: Callable[[str], None],
        group: CallbackGroup,
    ) -> None:
        self._node, self._types, self._topic = node, types, topic
        self._callback, self._complain, self._group = callback, complain, group
        self._type = self._complaint = ""
        self._subscription: Subscription | None = None
        # A process may give a topic one type only, so a guess could shut out another input that
        # is remapped to the same topic.
        resolve = node.resolve_topic_name
        if len(types) == 1 or resolve(topic) == resolve(topic, only_expand=True):
            self._subscribe(types[0])

    def follow_publishers(self) -> None:
        """Call it from the executor's thread."""
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(self._topic)}
        usable = [name for name in self._types if name in offered]
        if offered and not usable:
            complaint = f"its publisher sends {min(offered)}, not {' or '.join(self._types)}"
            if complaint != self._complaint:
                self._complaint = complaint
                self._complain(complaint)
        elif usable and self._type not in usable:
            if self._subscription:  # the executor lets go of its type only after this call
                self._node.destroy_subscription(self._subscription)
                self._subscription, self._type = None, ""
            else:
                self._subscribe(usable[0])

    def _subscribe(self, name: str) -> None:
        module, _, kind = name.rpartition("/")
        message_class = getattr(import_module(module.replace("/", ".")), kind)
        try:
            self._subscription = self._node.create_subscription(
                message_class,
                self._topic,
                self._callback,
                TELEMETRY_QOS,
                callback_group=self._group,
            )
            self._type = name
        except rclpy_implementation.RCLError:  # tried again at the next call
            self._complain(f"cannot be read as {name}: another input gives its topic another type")
