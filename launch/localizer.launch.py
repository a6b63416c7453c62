"""Starts localizer_node. An argument that is left empty leaves the parameter file's value alone."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PARAMETERS = {
    "map": (str, "A built map or a georeferenced raster."),
    "compressed": (bool, "true: read the image topic's /compressed."),
    "use_sim_time": (bool, "true: follow /clock."),
}
TOPICS = ("image", "camera_info", "imu", "pose", "odometry", "height")


def start_node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    parameters: list = []
    if given["params_file"]:
        # launch_ros would carry on without a file that is missing.
        parameters.append(Path(given["params_file"]).expanduser().resolve(strict=True))
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    if overrides:
        parameters.append(overrides)
    return [
        Node(
            package="uav_vloc",
            executable="localizer_node",
            # With both of these set, the overrides also beat a file that names the node.
            name="localizer_node",
            namespace=given["namespace"],
            parameters=parameters,
            remappings=[(topic, given[topic]) for topic in TOPICS if given[topic]],
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    descriptions = {
        **{name: description for name, (_, description) in PARAMETERS.items()},
        "params_file": "A parameter file, such as a copy of config/localizer.yaml.",
        "namespace": "The node's namespace.",
        **{topic: f"The topic to read in place of `{topic}`." for topic in TOPICS},
    }
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_node)])
