"""The node's parameters: the localiser's settings, its inputs', its autopilot's and its own."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

from pydantic import Field
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.nets.runner import thread_count
from uav_vloc.recordings.topics import TopicSettings

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_TELEMETRY_SOURCES = ("attitude_source", "height_source")


class NodeSettings(TopicSettings, AutopilotSettings):
    """config/localizer.yaml explains each."""

    map: str = ""
    silent_after_s: float = Field(default=2.0, gt=0)
    map_frame: str = Field(default="map", min_length=1)
    publish_tf: bool = False
    odom_frame: str = Field(default="odom", min_length=1)
    unknown_altitude_m: float | None = Field(default=None, ge=-500, le=9000)
    gnss_sigma_m: float = Field(default=3.0, gt=0, le=1000)
    start_sigma_m: float = Field(default=30.0, gt=0, le=100_000)


_Settings = TypeVar("_Settings", bound=NodeSettings)


def read_settings(node: Node, parse: Callable[[dict[str, Any]], _Settings]) -> _Settings:
    """Checks what a node has declared from its overrides, declares the rest, and fixes them all."""
    given = {name: node.get_parameter(name).value for name in node.get_parameters_by_prefix("")}
    if not isinstance(given["use_sim_time"], bool):
        raise InputError(f"parameters: use_sim_time = {given['use_sim_time']!r}: not true or false")
    ours = {name: value for name, value in given.items() if not name.startswith(_ROS_OWN)}
    settings = parse(ours)
    for name, value in settings:
        if name not in ours:
            node.declare_parameter(name, value, ParameterDescriptor(dynamic_typing=True))
    node.add_on_set_parameters_callback(partial(_refuse_changes, type(settings).model_fields))
    # Left to itself, a network would take every core, and answers would queue behind it.
    threads = settings.threads or max(1, thread_count(settings) - 1)
    return settings.model_copy(update={"threads": threads})


def settings_from(given: dict[str, Any]) -> NodeSettings:
    settings = parsed(NodeSettings, given)
    if not settings.map:
        raise InputError("parameters: name a built map or a raster, as in --ros-args -p map:=FILE")
    if settings.independent and settings.autopilot != "none" and settings.autopilot_send:
        raise InputError("parameters: with `independent`, no pose could reach the autopilot")
    return settings


def parsed(kind: type[_Settings], given: dict[str, Any]) -> _Settings:
    linked = given.get("autopilot", "none") != "none"
    sources = dict.fromkeys(_TELEMETRY_SOURCES, "autopilot") if linked else {}
    # `auto` is in the shipped parameter file, so it must mean the same as leaving the line out.
    chosen = {name: given[name] for name in sources if given.get(name, "auto") != "auto"}
    settings = kind.parse(given | sources | chosen, "parameters")
    for name in _TELEMETRY_SOURCES:
        if getattr(settings, name) == "autopilot" and not linked:
            raise InputError(f"parameters: {name} = 'autopilot', but `autopilot` names none")
    if settings.publish_tf and settings.map_frame in (settings.odom_frame, settings.base_frame):
        raise InputError("parameters: map_frame must differ from odom_frame and base_frame")
    return settings


def _refuse_changes(names: Collection[str], parameters: list[Parameter]) -> SetParametersResult:
    if any(parameter.name in names for parameter in parameters):
        return SetParametersResult(successful=False, reason="read at start only: restart the node")
    return SetParametersResult(successful=True)
