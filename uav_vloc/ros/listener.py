"""A subscription whose quality of service follows its publishers'."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks  # here in Humble too

_DEPTH = 5  # room for the transport to mend a frame; the inbox keeps only the newest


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
    ) -> None:
        self._node, self._kind, self._topic, self._callback = node, kind, topic, callback
        self._maybe_latched = maybe_latched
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
            self._kind, self._topic, self._callback, qos, event_callbacks=quiet
        )
