"""Starts tracker_node and localizer_node, with the same map, topics and parameters."""

from launch import LaunchContext, LaunchDescription
from uav_vloc.ros.launching import (
    ARGUMENTS,
    TRACKER_PARAMETERS,
    described,
    ending,
    localizer,
    tracker,
)

OWN = {
    **{name: description for name, (_, description) in TRACKER_PARAMETERS.items()},
    "tracker_params_file": "For the tracker alone, such as a copy of config/tracker.yaml.",
    "localizer": "false: start the tracker alone.",
}


def start(context: LaunchContext) -> list:
    given = context.launch_configurations
    if given["localizer"].lower() == "false":
        return [tracker(given, ending())]
    if given["localizer"].lower() != "true":
        raise RuntimeError(f"localizer:={given['localizer']} is neither true nor false")
    # The vehicle may be flying by the localiser, so the tracker's end does not end the launch.
    return [localizer(given), tracker(given, None)]


def generate_launch_description() -> LaunchDescription:
    return described(start, ARGUMENTS | OWN, localizer="true")
