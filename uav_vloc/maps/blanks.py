"""Telling ground that is pure black or white from a collar or hole of that colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

CONTEXT_PX = 128  # of imagery round a window, to see how large a patch is
# The least area of a hole. Sunlit roofs saturate far more often than shadows do.
NODATA_AREA_PX = 64
BLACK_AREA_PX = 32**2
WHITE_AREA_PX = 128**2
_COLLAR_LENGTH_PX = 64
_RINGING_PX = 8
RINGING_LEVELS = 24


def blank_patches(pure: NDArray, area_px: int, rim: NDArray) -> NDArray[np.bool_]:
    """The patches in an (H, W) mask that are large, or long and reach the `rim` mask."""
    if np.count_nonzero(pure) < min(area_px, _COLLAR_LENGTH_PX):
        return np.zeros_like(pure)
    # With 4 neighbours, OpenCV 4.5.5 crashes.
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pure.view(np.uint8), connectivity=8)
    blank = stats[:, cv2.CC_STAT_AREA] >= area_px
    on_rim = np.unique(labels[rim])
    length_px = np.maximum(stats[on_rim, cv2.CC_STAT_WIDTH], stats[on_rim, cv2.CC_STAT_HEIGHT])
    blank[on_rim] |= length_px >= _COLLAR_LENGTH_PX
    blank[0] = False
    return blank[np.asarray(labels, np.int32)]


def with_ringing(blank: NDArray, nearly_pure: NDArray) -> NDArray[np.bool_]:
    """Adds the fringe that JPEG compression leaves inside a blank patch."""
    near = cv2.dilate(blank.view(np.uint8), np.ones((2 * _RINGING_PX + 1,) * 2, np.uint8))
    return blank | (near.view(bool) & nearly_pure)
