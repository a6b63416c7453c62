"""The node's loop. It hands messages to their callbacks itself, and services to rclpy's executor.

That executor spends some milliseconds on each message, with the GIL held. It also takes one from
each topic in turn, so on a busy machine a fast IMU falls behind the camera by its whole queue.
"""

import traceback
from typing import Any

from rclpy.executors import Executor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from uav_vloc.ros.take_image import LAYOUTS, take_image


def spin_once(executor: Executor, node: Node, timeout_s: float) -> None:
    """No other thread, and no callback, may destroy a subscription."""
    subscriptions = [each for each in node.subscriptions if each.callback_group.can_execute(each)]
    services = [*node.services]
    counts = (len(subscriptions), 0, 0, 0, len(services), 0)
    waited = rclpy_implementation.WaitSet(*counts, node.context.handle)
    waited.clear_entities()
    for subscription in subscriptions:
        waited.add_subscription(subscription.handle)
    for service in services:
        waited.add_service(service.handle)
    waited.wait(round(timeout_s * 1e9))
    ready = waited.get_ready_entities("subscription")
    for subscription in subscriptions:
        if subscription.handle.pointer in ready:
            try:
                _empty(subscription)
            except Exception:  # one message must not end a flight
                problem = f"{subscription.topic_name}: {traceback.format_exc()}"
                node.get_logger().error(problem, throttle_duration_sec=5.0)
    if waited.get_ready_entities("service"):
        executor.spin_once(0)


def _empty(subscription: Subscription) -> None:
    for _ in range(max(subscription.qos_profile.depth, 1)):  # or a flood would hold the loop
        if (message := _take(subscription)) is None:
            return
        subscription.callback(message)


def _take(subscription: Subscription) -> Any:
    kind: Any = subscription.msg_type
    if kind.__name__ in LAYOUTS:
        return take_image(subscription, kind.__name__)
    taken = subscription.handle.take_message(kind, subscription.raw)
    return taken and taken[0]
