"""The descriptor's input: an image with exposure, haze and colour cast taken out."""

import cv2
import numpy as np
from numpy.typing import NDArray

WINDOW_PX = 25
_NOISE_FLOOR = 3.0  # grey levels; keeps sensor noise on blank ground from becoming texture


def normalise_contrast(bgr: NDArray, valid: NDArray) -> NDArray[np.float32]:
    """Maps (H, W, 3) grey levels and an (H, W) mask to (3, H, W) RGB of local mean 0, spread 1.

    Invalid pixels become 0 and take no part, so the rim of a view or a hole is not an edge.
    """
    weight = valid.astype(np.float32)
    share = weight / np.maximum(_box(weight), 1e-6)
    planes = np.ascontiguousarray(bgr.transpose(2, 0, 1)[::-1], dtype=np.float32)
    planes *= weight
    for plane in planes:
        plane -= _box(plane) * share
    variance = _box(np.einsum("chw,chw->hw", planes, planes)) * share / 3
    planes /= np.sqrt(np.maximum(variance, 0) + _NOISE_FLOOR**2)
    return planes


def _box(plane: NDArray) -> NDArray:
    return cv2.blur(plane, (WINDOW_PX, WINDOW_PX), borderType=cv2.BORDER_CONSTANT)
