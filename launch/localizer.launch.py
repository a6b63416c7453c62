"""Starts localizer_node. An argument that is left empty leaves the parameter file's value alone."""

from launch import LaunchDescription
from uav_vloc.ros.launching import ARGUMENTS, described, localizer


def generate_launch_description() -> LaunchDescription:
    return described(lambda context: [localizer(context.launch_configurations)], ARGUMENTS)
