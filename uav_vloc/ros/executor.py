"""One turn of the node's loop."""

from rclpy.executors import Executor
from rclpy.node import Node

from uav_vloc.ros.listener import TELEMETRY_QOS


def spin_once(executor: Executor, node: Node, timeout_s: float) -> None:
    """Then empties the long queues.

    rclpy takes one message from each topic in turn. On a busy machine a fast IMU would so fall
    behind the camera by the length of its queue, and every frame's telemetry would be stale.
    """
    executor.spin_once(timeout_s)
    for subscription in list(node.subscriptions):
        if (depth := subscription.qos_profile.depth) >= TELEMETRY_QOS.depth:
            for _ in range(depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(
                        subscription.msg_type, subscription.raw
                    )
                if taken is None:
                    break
                subscription.callback(taken[0])
