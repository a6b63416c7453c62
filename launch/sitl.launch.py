"""Bridges the camera of PX4's simulated x500_mono_cam_down to localizer_node, which feeds PX4."""

from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from uav_vloc.ros.launching import ARGUMENTS, described, ending, large_images, localizer

SHARED = ("map", "params_file", "namespace", "autopilot_send", "px4_namespace", "publish_tf")
OWN = {
    "world": "The world's name, as given to `uav-vloc sim world --name`.",
    "model": "The vehicle's name in Gazebo.",
}
SENSORS = ("imager", "camera")  # its name up to PX4 1.17, and from 1.18; the other stays silent
TYPES = {"image": "Image", "camera_info": "CameraInfo"}


def start(context: LaunchContext) -> list:
    given = context.launch_configurations
    link = f"/world/{given['world']}/model/{given['model']}/link/camera_link"
    topics = {f"{link}/sensor/{sensor}/{name}": name for sensor in SENSORS for name in TYPES}
    bridge = Node(
        package="ros_gz_bridge",
        executable="parameter_bridge",
        namespace=given["namespace"],
        arguments=[
            "/clock@rosgraph_msgs/msg/Clock[gz.msgs.Clock",
            *(f"{t}@sensor_msgs/msg/{TYPES[n]}[gz.msgs.{TYPES[n]}" for t, n in topics.items()),
        ],
        remappings=list(topics.items()),
        # PX4's make targets keep Gazebo on loopback.
        additional_env={"GZ_IP": context.environment.get("GZ_IP", "127.0.0.1")},
        output="screen",
        on_exit=ending(),
    )
    node = localizer({**given, "autopilot": "px4", "use_sim_time": "true"})
    return [*large_images(context), bridge, node]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ARGUMENTS[name] for name in SHARED} | OWN
    return described(start, arguments, world="uav_vloc", model="x500_mono_cam_down_0")
