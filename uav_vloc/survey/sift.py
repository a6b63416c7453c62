"""SIFT's keypoints, spread over the photo, and RootSIFT."""

import cv2
import numpy as np
from numpy.typing import NDArray

_CONTRAST = 0.008  # a fifth of OpenCV's default, which finds almost nothing on a bare field
_CELLS = 8  # a side
_OFFSET_PX = 0.25  # OpenCV doubles the image about its corner, and halves positions about a centre


def sift_frames(grey: NDArray, count: int) -> NDArray:
    """(N, 4) of x, y, diameter in pixels, and angle in degrees from x toward y."""
    return _frames(_keypoints(grey, count))


def rootsift(grey: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Positions (N, 2), and descriptors (N, 128) of unit length."""
    if not (keypoints := _keypoints(grey, count)):
        return np.empty((0, 2)), np.empty((0, 128))
    described, histograms = cv2.SIFT.create().compute(grey, keypoints)
    shares = histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1)
    return _frames(list(described))[:, :2], np.sqrt(shares)


def _keypoints(grey: NDArray, count: int) -> list[cv2.KeyPoint]:
    """The best of each cell in turn: otherwise one hedge takes them all from the field."""
    found = cv2.SIFT.create(contrastThreshold=_CONTRAST).detect(grey)
    if len(found) <= count:
        return list(found)
    x, y, merit = np.array([(*k.pt, k.response * k.size**0.5) for k in found]).T
    cells = (y * _CELLS // grey.shape[0]) * _CELLS + x * _CELLS // grey.shape[1]
    order = np.lexsort((-merit, cells))
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return [found[index] for index in order[np.argsort(rank, kind="stable")[:count]]]


def _frames(keypoints: list[cv2.KeyPoint]) -> NDArray:
    frames = np.reshape([(*k.pt, k.size, k.angle) for k in keypoints], (-1, 4))
    return frames - (_OFFSET_PX, _OFFSET_PX, 0, 0)
