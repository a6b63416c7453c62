"""A frame with the tracker's answer drawn on it."""

import cv2
from numpy.typing import NDArray

from uav_vloc.localize.types import Position
from uav_vloc.track.types import Target

_TRACKING_BGR, _LOST_BGR = (80, 255, 80), (80, 80, 255)


def annotated(bgr: NDArray, target: Target, place: Position | None) -> NDArray:
    """A copy."""
    picture, zoom = bgr.copy(), max(0.5, bgr.shape[1] / 1280)
    colour, line_px = _TRACKING_BGR if target.box else _LOST_BGR, max(1, round(2 * zoom))
    text = f"lost: {target.loss.value}" if target.loss else f"tracking {target.score:.2f}"
    if target.box:
        cv2.rectangle(picture, [round(value) for value in target.box], colour, line_px)
    if place:
        text += f"  {place.lat_deg:.6f}, {place.lon_deg:.6f}"
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width_px, height_px), below_px = cv2.getTextSize(text, font, 0.8 * zoom, line_px)
    picture[: height_px + below_px + 8, : width_px + 8] //= 4
    cv2.putText(picture, text, (4, height_px + 4), font, 0.8 * zoom, colour, line_px, cv2.LINE_AA)
    return picture
