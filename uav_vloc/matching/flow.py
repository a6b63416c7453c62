"""How the scene has moved between two frames: corners, optical flow and a robust homography."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

_LONGEST_PX = 639
_GRID = (10, 8)  # one corner in each of these columns and rows
_FAINTEST_CORNER = 2e-5  # a camera's noise on blank ground stays below this
_WINDOW_PX = 15
_FEWEST_INLIERS = 12


def small_grey(bgr: NDArray) -> NDArray:
    """The frame in grey, halved until it is under 640 px on its longer side."""
    shrink = 2 ** max(0, math.ceil(math.log2(max(bgr.shape[:2]) / _LONGEST_PX)))
    width, height = (max(1, side // shrink) for side in bgr.shape[1::-1])
    # Reading a large frame takes longer than all the rest, and four samples a pixel are enough.
    skip = max(1, shrink // 2)
    grey = cv2.cvtColor(bgr[::skip], cv2.COLOR_BGR2GRAY)
    if skip > 1:
        grey = cv2.resize(grey, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)


def corners(grey: NDArray) -> NDArray[np.float32]:
    """(N, 2) x, y: the best corner in each part of the image that has one."""
    strength = cv2.cornerMinEigenVal(cv2.pyrDown(grey), 5)
    rim, (columns, rows) = _WINDOW_PX // 3, _GRID
    height, width = (np.array(strength.shape) - 2 * rim) // (rows, columns)
    if min(height, width) < 1:
        return np.empty((0, 2), np.float32)
    inner = strength[rim : rim + rows * height, rim : rim + columns * width]
    parts = inner.reshape(rows, height, columns, width).swapaxes(1, 2).reshape(rows, columns, -1)
    row, column = np.nonzero(parts.max(2) > _FAINTEST_CORNER)
    y, x = np.divmod(parts.argmax(2)[row, column], width)
    return 2 * np.stack([x + column * width + rim, y + row * height + rim], 1).astype(np.float32)


def follow(
    first: NDArray, first_xy: NDArray, second: NDArray, guess: NDArray, levels: int = 4
) -> NDArray:
    """Where points (N, 2) of one grey image are in another; NaN for those that are not found.

    `guess` is a homography from the first to the second. It need not be close in position, but
    should be in rotation and scale, which optical flow cannot follow. Each level doubles the reach.
    """
    found_xy = np.full(first_xy.shape, np.nan)
    if not len(first_xy):
        return found_xy
    size = first.shape[::-1]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    drawn = cv2.warpPerspective(second, guess, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    exposure = cv2.mean(first)[0] / max(cv2.mean(drawn)[0], 1)
    drawn_xy, found, _ = cv2.calcOpticalFlowPyrLK(
        first,
        cv2.convertScaleAbs(drawn, alpha=exposure),
        first_xy,
        first_xy.copy(),
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.02),
    )
    xy = cv2.perspectiveTransform(drawn_xy[None].astype(float), guess)[0]
    rim = _WINDOW_PX / 2
    kept = (found.ravel() > 0) & ((xy > rim) & (xy < np.subtract(second.shape[::-1], rim))).all(1)
    found_xy[kept] = xy[kept]
    return found_xy


def fit_homography(
    first_xy: NDArray, second_xy: NDArray, tolerance: float
) -> tuple[NDArray, NDArray] | None:
    """The homography that most pairs share, and which those are. Pairs with NaN take no part."""
    usable = np.isfinite(first_xy + second_xy).all(1)
    if usable.sum() < _FEWEST_INLIERS:
        return None
    homography, fits = cv2.findHomography(
        first_xy[usable], second_xy[usable], cv2.RANSAC, tolerance, maxIters=300
    )
    if homography is None or fits.sum() < max(_FEWEST_INLIERS, usable.sum() / 4):
        return None
    usable[usable] = fits.ravel() > 0
    return homography, usable
