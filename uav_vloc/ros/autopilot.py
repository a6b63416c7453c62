"""Opens the link that the `autopilot` setting names."""

from typing import Any

from rclpy.node import Node

from uav_vloc.autopilot.link import Link
from uav_vloc.errors import InputError


def open_autopilot(node: Node, settings: Any, inbox: Any) -> Link | None:
    """`settings` are the node's. The link feeds `inbox` with the autopilot's telemetry."""
    if settings.autopilot == "none":
        return None
    raise InputError(f"parameters: autopilot = {settings.autopilot!r} is not available yet")
