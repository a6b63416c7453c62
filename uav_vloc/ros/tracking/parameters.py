"""The tracker's parameters. It takes all of the localiser's too, so that one file serves both."""

from typing import Any

from pydantic import Field

from uav_vloc.errors import InputError
from uav_vloc.ros.parameters import NodeSettings, parsed


class TrackerSettings(NodeSettings):
    """config/tracker.yaml explains each."""

    network: str = Field(default="light", min_length=1)
    history_s: float = Field(default=10.0, gt=0, le=30)
    history_mb: int = Field(default=512, ge=1, le=65536)
    target_frame: str = Field(default="target", min_length=1)
    camera_mavlink_address: str = ""
    camera_mavlink_component: int = Field(default=100, ge=100, le=105)
    video_delay_s: float = Field(default=0.0, ge=0, le=30)


def tracker_settings_from(given: dict[str, Any]) -> TrackerSettings:
    settings = parsed(TrackerSettings, given)
    if settings.video_delay_s >= settings.history_s:
        raise InputError("parameters: video_delay_s must be less than history_s")
    address = settings.camera_mavlink_address
    listens = not address.startswith(("udpout:", "tcp:"))
    if address and listens and address == settings.mavlink_address:
        raise InputError(
            f"parameters: camera_mavlink_address = {address!r} is the localiser's mavlink_address, "
            "and two processes cannot share a port: use a second one, or a MAVLink router"
        )
    # Only the localiser tells an autopilot, or tf, where the vehicle is.
    fixed: dict[str, Any] = {"autopilot_send": False, "publish_tf": False}
    if not settings.map:  # pixels need nothing but images
        fixed |= {"autopilot": "none", "mounting_source": "parameters"}
    return settings.model_copy(update=fixed)
