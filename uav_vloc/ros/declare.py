"""A running node's parameters, as settings."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uav_vloc.errors import InputError
from uav_vloc.nets.runner import thread_count
from uav_vloc.ros.parameters import AnySettings, without_ros_own


def read_settings(node: Node, parse: Callable[[dict[str, Any]], AnySettings]) -> AnySettings:
    """Checks what a node has declared from its overrides, declares the rest, and fixes them all."""
    given = {name: node.get_parameter(name).value for name in node.get_parameters_by_prefix("")}
    if not isinstance(given["use_sim_time"], bool):
        raise InputError(f"parameters: use_sim_time = {given['use_sim_time']!r}: not true or false")
    ours = without_ros_own(given)
    settings = parse(ours)
    for name, value in settings:
        if name not in ours:
            node.declare_parameter(name, value, ParameterDescriptor(dynamic_typing=True))
    node.add_on_set_parameters_callback(partial(_refuse_changes, type(settings).model_fields))
    # Left to itself, a network would take every core, and answers would queue behind it.
    threads = settings.threads or max(1, thread_count(settings) - 1)
    return settings.model_copy(update={"threads": threads})


def _refuse_changes(names: Collection[str], parameters: list[Parameter]) -> SetParametersResult:
    if any(parameter.name in names for parameter in parameters):
        return SetParametersResult(successful=False, reason="read at start only: restart the node")
    return SetParametersResult(successful=True)
