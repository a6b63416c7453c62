"""Listens to the running nodes from outside. It reads none of their inputs, and sends them none."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy

from uav_vloc.recordings.messages.sensors import stamp_s
from uav_vloc.ros.observed import Observed, Offer
from uav_vloc.ros.parameters import NodeSettings

_FIND_S, _REPLY_S = 5.0, 5.0


def observe(seconds: float) -> list[Observed]:
    """Every localiser that reports, over so many seconds from the first report."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    with ExitStack() as stack:
        stack.callback(context.try_shutdown)
        node = Node("uav_vloc_check", context=context, start_parameter_services=False)
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        heard: dict[str, list[dict[str, str]]] = defaultdict(list)

        def hear(message: DiagnosticArray) -> None:
            for status in message.status:
                values = {pair.key: pair.value for pair in status.values}
                if "image.topic" in values:
                    more = {"message": status.message, "time_s": str(stamp_s(message))}
                    heard[status.name].append(values | more)

        def spin(for_s: float, until: Callable[[], object]) -> None:
            end_s = time.monotonic() + for_s
            while time.monotonic() < end_s and not until():
                executor.spin_once(0.05)

        node.create_subscription(DiagnosticArray, "/diagnostics", hear, 100)
        spin(_FIND_S, lambda: heard)
        spin(seconds, lambda: not heard)
        spin(_REPLY_S, lambda: all(len(reports) > 1 for reports in heard.values()))
        observed = []
        for name in sorted(heard):
            client = node.create_client(GetParameters, f"{name}/get_parameters")
            spin(_REPLY_S, client.service_is_ready)
            reply = client.call_async(GetParameters.Request(names=list(NodeSettings.model_fields)))
            spin(_REPLY_S, reply.done)
            observed.append(Observed(name, heard[name], _by_name(reply.result()), _offers(node)))
        return observed


def _by_name(reply: GetParameters.Response | None) -> dict[str, Any]:
    return {
        name: Parameter.from_parameter_msg(ParameterMessage(name=name, value=value)).value
        for name, value in zip(
            NodeSettings.model_fields, reply.values if reply else (), strict=False
        )
    }


def _offers(node: Node) -> list[Offer]:
    return [
        Offer(topic, info.topic_type, info.qos_profile.reliability == ReliabilityPolicy.RELIABLE)
        for topic, _ in node.get_topic_names_and_types()
        for info in node.get_publishers_info_by_topic(topic)
        if info.node_name not in ("localizer_node", "tracker_node")
    ]
