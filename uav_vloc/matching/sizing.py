"""Fits a found box to an object that has grown, shrunk or changed shape since the template."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from uav_vloc.matching.template import standardised

# The boxes tried: logs of a change of size and of shape, and shifts as shares of a side.
_GRID = np.mgrid[-0.4:0.4:9j, -0.2:0.2:5j, -0.15:0.15:7j, -0.15:0.15:7j]
_SIZE, _SHAPE, *_SHIFT = _GRID.reshape(4, -1)
_LOG_SCALES_XY = np.column_stack([_SIZE + _SHAPE, _SIZE - _SHAPE])
_SHIFTS_XY = np.column_stack(_SHIFT)
# In mean cosines. docs/match.md says how these were chosen.
_COSTS = 0.6 * (_SIZE**2 + 2 * _SHAPE**2) + (_SHIFTS_XY**2).sum(1)
_SOFTNESS = 0.04
_REACH = 1.1  # sides from the box's middle: past every box tried


def refitted(template: NDArray, image: NDArray, corner_xy: NDArray) -> tuple[NDArray, NDArray]:
    """The corner and size, in cells, of the object whose cells (h, w, C) were found at a corner.

    It is the mean of the boxes tried, each weighted by how well it correlates with the template.
    """
    size = np.array(template.shape[1::-1])
    middle = corner_xy + size / 2
    left, top = (middle - _REACH * size).clip(0).astype(int)
    right, bottom = (middle + _REACH * size).astype(int) + 1
    template, near = standardised(template, image[top:bottom, left:right])
    middles = middle + size * _SHIFTS_XY
    cosines = _mean_cosines(template, near, middles - (left, top), np.exp(_LOG_SCALES_XY))
    weights = softmax((cosines - _COSTS) / _SOFTNESS)
    fitted = size * np.exp(weights @ _LOG_SCALES_XY)
    return weights @ middles - fitted / 2, fitted


def _mean_cosines(template: NDArray, image: NDArray, middles: NDArray, scales: NDArray) -> NDArray:
    """For each of N boxes, of the template's cells with what lies under them when stretched."""
    height, width = template.shape[:2]
    cosines = np.tensordot(template, image, (2, 2))
    total = np.zeros(len(middles))
    for y, x in np.ndindex(height, width):
        under = middles + scales * (x + 0.5 - width / 2, y + 0.5 - height / 2) - 0.5
        xs, ys = under.T.astype(np.float32, "C")[:, None]
        total += cv2.remap(cosines[y, x], xs, ys, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)[0]
    return total / (height * width)
