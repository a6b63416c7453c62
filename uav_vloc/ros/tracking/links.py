"""The tracker's links to an autopilot. None of them can carry the vehicle's position."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from rclpy.node import Node

from uav_vloc.autopilot.link import Link
from uav_vloc.ros.autopilot import open_autopilot, open_feed
from uav_vloc.ros.inputs import Inputs
from uav_vloc.ros.tracking.marks import Marks
from uav_vloc.ros.tracking.parameters import TrackerSettings

if TYPE_CHECKING:
    from uav_vloc.autopilot.camera import CameraLink


def listen_to_px4(
    node: Node, settings: TrackerSettings, inputs: Inputs, stack: ExitStack
) -> Link | None:
    assert not settings.autopilot_send
    link = open_autopilot(node, settings, inputs.inbox) if settings.autopilot == "px4" else None
    if link:
        stack.callback(link.close)
    return link


def open_camera(
    settings: TrackerSettings, inputs: Inputs, marks: Marks, stack: ExitStack
) -> "CameraLink | None":
    """ArduPilot's telemetry comes over this link too: `mavlink_address` is the localiser's."""
    if not settings.camera_mavlink_address:
        return None
    from uav_vloc.autopilot.camera import CameraLink  # pymavlink takes a second to import

    link = CameraLink(
        settings.model_copy(update={"mavlink_address": settings.camera_mavlink_address}),
        settings.camera_mavlink_component,
        marks,
        inputs.now_s,
        open_feed(settings, inputs.inbox) if settings.autopilot == "ardupilot" else None,
    )
    stack.callback(link.close)
    return link
