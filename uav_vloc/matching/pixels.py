"""Template matching on the pixels themselves, with no network."""

import cv2
import numpy as np
from numpy.typing import NDArray

_COPY_NCC = 0.99


def grey(bgr: NDArray) -> NDArray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def ncc_heat(template_bgr: NDArray, image_bgr: NDArray) -> NDArray:
    return cv2.matchTemplate(grey(image_bgr), grey(template_bgr), cv2.TM_CCOEFF_NORMED)


def copy_xy(template_bgr: NDArray, image_bgr: NDArray) -> tuple[int, int] | None:
    """Where the template was cut out of this very image, to the pixel, if it was."""
    ncc = ncc_heat(template_bgr, image_bgr)
    y, x = np.nonzero((ncc >= _COPY_NCC) & (ncc == cv2.dilate(ncc, np.ones((3, 3), np.uint8))))
    if not len(x):
        return None
    best = 0
    if len(x) > 1:  # NCC cannot tell one shape in two colours apart
        best = int(cv2.matchTemplate(image_bgr, template_bgr, cv2.TM_SQDIFF)[y, x].argmin())
    return int(x[best]), int(y[best])
