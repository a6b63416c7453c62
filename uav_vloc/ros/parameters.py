"""The node's parameters: the localiser's settings, its inputs', its autopilot's and its own.

This needs no ROS.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.files import read_yaml_mapping
from uav_vloc.recordings.results.flight_log import LIMIT_MB
from uav_vloc.recordings.topics import TopicSettings

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_TELEMETRY_SOURCES = ("attitude_source", "height_source")
_DEEPEST = 5  # namespaces in a parameter file, whose YAML may refer to itself
_NEEDS = {  # by the start of a name
    "mavlink_address": ("autopilot", "ardupilot"),
    "ardupilot_": ("autopilot", "ardupilot"),
    "px4_": ("autopilot", "px4"),
    "odom_frame": ("publish_tf", True),
}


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
    flight_log_dir: str = ""
    flight_log_mb: int = Field(default=LIMIT_MB, ge=1, le=100_000)


AnySettings = TypeVar("AnySettings", bound=NodeSettings)


def without_ros_own(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if not str(name).startswith(_ROS_OWN)}


def settings_from(given: dict[str, Any]) -> NodeSettings:
    settings = parsed(NodeSettings, given)
    if not settings.map:
        raise InputError("parameters: name a built map or a raster, as in --ros-args -p map:=FILE")
    if settings.independent and settings.autopilot != "none" and settings.autopilot_send:
        raise InputError("parameters: with `independent`, no pose could reach the autopilot")
    return settings


def parsed(kind: type[AnySettings], given: dict[str, Any]) -> AnySettings:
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


def without_effect(settings: NodeSettings) -> list[str]:
    """Not errors: a launch argument may switch off what a vehicle's file sets up."""
    return [
        f"{name} has no effect unless {switch} is {str(wanted).lower()}"
        for name in settings.model_dump(exclude_defaults=True)
        for start, (switch, wanted) in _NEEDS.items()
        if name.startswith(start) and getattr(settings, switch) != wanted
    ]


def read_parameter_file(path: Path, node: str = "localizer_node") -> dict[str, Any]:
    """What a ROS parameter file gives a node of this name, in any namespace."""
    sections = list(_sections(read_yaml_mapping(path.expanduser()), "", _DEEPEST))
    if not sections:
        raise InputError(f"{path}: is not a ROS parameter file, such as config/localizer.yaml")
    ours = (values for name, values in sections if name in (node, "*", "**"))
    return without_ros_own({name: value for values in ours for name, value in values.items()})


def _sections(tree: dict, name: str, depth: int) -> Iterator[tuple[str, dict]]:
    """Each node's name, without its namespace, and its parameters."""
    for key, content in tree.items():
        if isinstance(content, dict) and key == "ros__parameters":
            yield name, content
        elif isinstance(content, dict) and depth:
            yield from _sections(content, str(key).rpartition("/")[2], depth - 1)
