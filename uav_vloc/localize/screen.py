"""The refusals that need no search."""

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.frames import off_nadir_deg
from uav_vloc.localize.hypotheses import usable_heights_m
from uav_vloc.localize.prior import Prior
from uav_vloc.localize.types import Frame, Refusal
from uav_vloc.maps.built import BuiltMap
from uav_vloc.settings import Settings

SMALLEST_SIDE_PX, LARGEST_SIDE_PX = 32, 16384
_FAINTEST_DETAIL = 0.4  # grey levels


def screen_frame(frame: Frame) -> Refusal | None:
    bgr, camera, told = frame.bgr, frame.camera, frame.telemetry
    if bgr is None or bgr.dtype != np.uint8 or bgr.shape[2:] != (3,):
        return Refusal.UNREADABLE_FRAME
    if not all(SMALLEST_SIDE_PX <= side <= LARGEST_SIDE_PX for side in bgr.shape[:2]):
        return Refusal.UNREADABLE_FRAME
    if camera and (camera.height_px, camera.width_px) != bgr.shape[:2]:
        return Refusal.CALIBRATION_MISMATCH
    mounting = (told.tilt_deg, told.mount_yaw_deg, told.mount_roll_deg)
    numbers = (told.roll_deg, told.pitch_deg, told.yaw_deg, told.height_m, *mounting)
    if told.stale or not np.isfinite([value or 0.0 for value in numbers]).all():
        return Refusal.STALE_TELEMETRY
    return None


def screen_angle(prior: Prior, settings: Settings) -> Refusal | None:
    oblique = off_nadir_deg(prior.grid_from_optical) > settings.max_off_nadir_deg
    return Refusal.TOO_OBLIQUE if oblique else None


def screen_size(prior: Prior, built: BuiltMap) -> Refusal | None:
    if not prior.view_per_height > 0:  # the lens model reaches none of the image
        return Refusal.CALIBRATION_MISMATCH
    lowest_m, highest_m = usable_heights_m(prior, built)
    if prior.height_range_m[1] < lowest_m:
        return Refusal.TOO_LOW
    if prior.height_range_m[0] > highest_m:
        return Refusal.TOO_HIGH
    return None


def screen_texture(contrast: float) -> Refusal | None:
    """Cloud, still water and a covered lens have shading, but no detail at the map's scale."""
    return Refusal.NO_TEXTURE if contrast < _FAINTEST_DETAIL else None


def detail_contrast(image: NDArray) -> float:
    """In grey levels, of a BGR or grey image that is about as small as a view."""
    grey = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image).astype("f")
    detail = cv2.blur(grey, (3, 3)) - cv2.blur(grey, (7, 7))
    return float(detail[3:-3, 3:-3].std())
