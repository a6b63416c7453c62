"""What the launch files share.

`ros2 launch` runs on ROS's Python, which may lack this package's libraries: import none of them.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PARAMETERS = {
    "map": (str, "A built map or a georeferenced raster."),
    "use_sim_time": (bool, "true: follow /clock."),
    "compressed": (bool, "true: read the image topic's /compressed."),
    "camera_file": (str, "A camera_calibration file, in place of the camera_info topic."),
    "attitude_source": (str, "auto, imu, pose, odometry, autopilot or none."),
    "height_source": (str, "auto, a type of message, autopilot or none."),
    "mounting_source": (str, "parameters, tf or tf_link."),
    "publish_tf": (bool, "true: put the pose on tf."),
    "autopilot": (str, "none, px4 or ardupilot."),
    "autopilot_send": (bool, "Whether the autopilot is sent positions, or only listened to."),
    "autopilot_velocity": (bool, "false: leave out the autopilot's velocity."),
    "px4_namespace": (str, "What stands before /fmu in PX4's topics."),
    "mavlink_address": (str, "ArduPilot's link: a serial device, or such as udpin:HOST:PORT."),
}
TRACKER_PARAMETERS = {
    "camera_mavlink_address": (str, "The tracker's own MAVLink link, written as mavlink_address."),
}
TOPICS = ("image", "camera_info", "imu", "pose", "odometry", "height", "velocity", "gnss")
ARGUMENTS = {
    **{name: description for name, (_, description) in PARAMETERS.items()},
    "params_file": "A parameter file, such as a copy of config/localizer.yaml.",
    "namespace": "The node's namespace.",
    **{topic: f"The topic to read in place of `{topic}`." for topic in TOPICS},
}


def described(
    start: Callable[[LaunchContext], list], arguments: Mapping[str, str], **defaults: str
) -> LaunchDescription:
    """Declares the arguments, by name and description, and then calls `start`."""
    declared = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, ""), description=description)
        for name, description in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def localizer(given: Mapping[str, str]) -> Node:
    return _node("localizer_node", given, ("params_file",), PARAMETERS, ending())


def tracker(given: Mapping[str, str], on_exit: Any) -> Node:
    files = ("params_file", "tracker_params_file")
    return _node("tracker_node", given, files, PARAMETERS | TRACKER_PARAMETERS, on_exit)


def _node(
    executable: str, given: Mapping[str, str], files: tuple[str, ...], known: Mapping, on_exit: Any
) -> Node:
    """An argument that is absent or empty leaves the parameter files' value alone."""
    # launch_ros would carry on without a file that is missing.
    parameters: list = [
        Path(given[name]).expanduser().resolve(strict=True) for name in files if given.get(name)
    ]
    overrides = {
        name: ParameterValue(TextSubstitution(text=given[name]), value_type=kind)
        for name, (kind, _) in known.items()
        if given.get(name)
    }
    if overrides:
        parameters.append(overrides)
    return Node(
        package="uav_vloc",
        executable=executable,
        # With both of these set, the overrides also beat a file that names the node.
        name=executable,
        namespace=given.get("namespace", ""),
        parameters=parameters,
        remappings=[(topic, given[topic]) for topic in TOPICS if given.get(topic)],
        output="screen",
        on_exit=on_exit,
    )


def ending(last: Any = None) -> Callable[[Any, LaunchContext], Any]:
    """An `on_exit` that ends the launch: with an error if the process failed, else by `last`."""

    def on_exit(event: Any, context: LaunchContext) -> Any:
        if context.is_shutdown:
            return None
        if event.returncode:
            raise RuntimeError(f"{event.process_name} ended with status {event.returncode}")
        return last or Shutdown()

    return on_exit


def large_images(context: LaunchContext) -> list[SetEnvironmentVariable]:
    """Gives the processes after it room for whole frames, unless the user has set up Fast DDS."""
    name, environment = "FASTRTPS_DEFAULT_PROFILES_FILE", context.environment
    # The profile brings its own UDP transport, which ROS_LOCALHOST_ONLY would not restrict.
    if {name, "FASTDDS_DEFAULT_PROFILES_FILE"} & set(environment) or (
        environment.get("ROS_LOCALHOST_ONLY") == "1"
    ):
        return []
    profile = get_package_share_path("uav_vloc") / "config" / "fastdds_large_images.xml"
    return [SetEnvironmentVariable(name, str(profile))]
