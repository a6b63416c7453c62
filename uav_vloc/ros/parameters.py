"""The node's parameters: the localiser's settings, and where its input comes from."""

from typing import Literal

from pydantic import Field
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uav_vloc.errors import InputError
from uav_vloc.settings import Settings

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class NodeSettings(Settings):
    map: str = ""
    compressed: bool = False
    camera_file: str = ""  # takes the place of the camera_info topic
    attitude_source: Literal["imu", "pose", "odometry", "none"] = "imu"
    yaw_offset_deg: float = Field(0.0, ge=-360, le=360)  # true yaw minus the source's
    height_source: Literal[
        "range", "slant_range", "float64", "navsatfix", "pose", "odometry", "none"
    ] = "range"
    height_datum: Literal["auto", "ground", "takeoff", "sea_level", "ellipsoid"] = "auto"
    telemetry_wait_s: float = Field(0.1, ge=0, le=2)
    silent_after_s: float = Field(2.0, gt=0)
    map_frame: str = Field("map", min_length=1)
    base_frame: str = Field("base_link", min_length=1)


def read_settings(node: Node) -> NodeSettings:
    """Checks what a node has declared from its overrides, declares the rest, and fixes them all."""
    given = {name: node.get_parameter(name).value for name in node.get_parameters_by_prefix("")}
    if not isinstance(given["use_sim_time"], bool):
        raise InputError(f"parameters: use_sim_time = {given['use_sim_time']!r}: not true or false")
    ours = {name: value for name, value in given.items() if not name.startswith(_ROS_OWN)}
    settings = NodeSettings.parse(ours, "parameters")
    if not settings.map:
        raise InputError("parameters: name a built map or a raster, as in --ros-args -p map:=FILE")
    for name, value in settings:
        if name not in ours:
            node.declare_parameter(name, value, ParameterDescriptor(dynamic_typing=True))
    node.add_on_set_parameters_callback(_refuse_changes)
    return settings


def _refuse_changes(parameters: list[Parameter]) -> SetParametersResult:
    if any(parameter.name in NodeSettings.model_fields for parameter in parameters):
        return SetParametersResult(successful=False, reason="read at start only: restart the node")
    return SetParametersResult(successful=True)
