"""Fits a found box to an object that has grown, shrunk or changed shape since the template."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.special import softmax

from uav_vloc.matching.template import cell_quality, standardised, z_scored

# The boxes tried: logs of a change of size and of shape, and shifts as shares of a side.
_GRID = np.mgrid[-0.4:0.4:9j, -0.2:0.2:5j, -0.15:0.15:7j, -0.15:0.15:7j]
_SIZE, _SHAPE, *_SHIFT = _GRID.reshape(4, -1)
_LOG_SCALES_XY = np.column_stack([_SIZE + _SHAPE, _SIZE - _SHAPE])
_SHIFTS_XY = np.column_stack(_SHIFT)
_REACH = 1.1  # sides from the box's middle: past every box tried

# In log odds. docs/match.md says how these were chosen.
_COSTS = 6 * _SIZE**2 + 24 * _SHAPE**2
_LAYOUT_LAYERS, _LAYOUT_WEIGHT = ("conv3_3", "conv4_3"), 34.0
_MATERIAL_LAYERS, _MATERIAL_WEIGHT = ("conv1_2", "conv2_2"), 6.0
_QUALITY_POWER = 0.25
_LEAST_CHANGE = 0.1  # of a side's log: an object that has not changed seldom gets more


def refitted(
    template: Mapping[str, NDArray], image: Mapping[str, NDArray], corner_xy: NDArray
) -> tuple[NDArray, NDArray] | None:
    """The corner and size, in cells, of an object found at a corner; None if it has kept its size.

    It is the mean of the boxes tried. One weighs more if it has the template's layout, and if it
    holds all that is made of the template's materials, which a change of pose leaves as they were.
    """
    size = np.array(template["conv3_3"].shape[1::-1])
    middle = corner_xy + size / 2
    left, top = (middle - _REACH * size).clip(0).astype(int)
    right, bottom = (middle + _REACH * size).astype(int) + 1
    cells = {
        layer: standardised(template[layer], image[layer][top:bottom, left:right])
        for layer in template
    }
    cosines = np.sum([np.tensordot(*cells[layer], (2, 2)) for layer in _LAYOUT_LAYERS], 0)
    material = np.sum(
        [z_scored(cell_quality(*cells[layer], power=_QUALITY_POWER)) for layer in _MATERIAL_LAYERS],
        0,
    )
    middles, scales = middle + size * _SHIFTS_XY - (left, top), np.exp(_LOG_SCALES_XY)
    weights = softmax(
        _LAYOUT_WEIGHT * _stretched_means(cosines, middles, scales)
        + _MATERIAL_WEIGHT * _box_sums(material, middles, size * scales) / size.prod()
        - _COSTS
    )
    if np.abs(growth := weights @ _LOG_SCALES_XY).max() < _LEAST_CHANGE:
        return None
    fitted = size * np.exp(growth)
    return weights @ middles + (left, top) - fitted / 2, fitted


def _stretched_means(cosines: NDArray, middles: NDArray, scales: NDArray) -> NDArray:
    """For each of N boxes, of cosines (h, w, H, W) between a template cell and the one under it."""
    height, width = cosines.shape[:2]
    total = np.zeros(len(middles))
    for y, x in np.ndindex(height, width):
        under = middles + scales * (x + 0.5 - width / 2, y + 0.5 - height / 2) - 0.5
        xs, ys = under.T.astype(np.float32, "C")[:, None]
        total += cv2.remap(cosines[y, x], xs, ys, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)[0]
    return total / (height * width)


def _box_sums(values: NDArray, middles: NDArray, sizes: NDArray) -> NDArray:
    """For each of N boxes, whose sides may cut through cells."""
    sums = cv2.integral(values)
    total = np.zeros(len(middles))
    for way in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        corners_yx = (middles + sizes * way / 2).T[::-1]
        total += np.prod(way) * map_coordinates(sums, corners_yx, order=1, mode="nearest")
    return total
