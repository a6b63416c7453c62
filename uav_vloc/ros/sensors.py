"""Moved: use `Inputs.frame(job, bgr)`, and recordings.messages.sensors."""

from uav_vloc.recordings.messages.sensors import made_vertical

__all__ = ["made_vertical"]
