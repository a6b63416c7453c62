"""Opens the link that the `autopilot` setting names."""

from rclpy.node import Node

from uav_vloc.autopilot.link import Link
from uav_vloc.recordings.live.feed import Feed
from uav_vloc.recordings.live.inbox import Inbox
from uav_vloc.ros.parameters import NodeSettings
from uav_vloc.ros.px4 import open_px4


def open_autopilot(node: Node, settings: NodeSettings, inbox: Inbox) -> Link | None:
    """The link feeds `inbox` with the autopilot's telemetry."""
    if settings.autopilot == "none":
        return None
    feed = open_feed(settings, inbox)
    clock = node.get_clock()

    def now_s() -> float:
        return clock.now().nanoseconds / 1e9

    if settings.autopilot == "px4":
        return open_px4(node, settings, feed, now_s)
    from uav_vloc.autopilot.ardupilot import ArduPilotLink  # pymavlink takes a second to import

    return ArduPilotLink(settings, feed, now_s, settings.takeoff_amsl_m)


def open_feed(settings: NodeSettings, inbox: Inbox) -> Feed:
    wanted = {
        "attitude": settings.attitude_source == "autopilot",
        "height": settings.height_source == "autopilot",
        "range": settings.autopilot_height == "auto",
        "velocity": settings.autopilot_velocity,
        "gimbal": settings.autopilot_gimbal and settings.mounting_source == "parameters",
        "gnss": True,
    }
    # The offset belongs to the source of the attitude.
    yaw_offset_deg = settings.yaw_offset_deg if wanted["attitude"] else 0.0
    return Feed(inbox, {name for name in wanted if wanted[name]}, yaw_offset_deg)
