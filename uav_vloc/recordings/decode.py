"""A compressed picture's bytes as pixels."""

import cv2
import numpy as np
from numpy.typing import NDArray

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


def decoded(data: bytes, flags: int) -> NDArray | None:
    """None if it is damaged or cut off."""
    return None if _is_cut_jpeg(data) else cv2.imdecode(np.frombuffer(data, np.uint8), flags)


def _is_cut_jpeg(data: bytes) -> bool:
    """The OpenCV of ROS 2 Humble makes up the rest of such a picture."""
    if not data.startswith(_JPEG_START) or data.endswith(_JPEG_END):
        return False
    at = len(_JPEG_START)  # the segments before the scan may hold a thumbnail, with its own end
    while at < len(data) and not data.startswith(_JPEG_SCAN, at):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return data.find(_JPEG_END, at) < 0
