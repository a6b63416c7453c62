"""Colour histograms: a cue to the target that no change of pose or size disturbs."""

import cv2
import numpy as np
from numpy.typing import NDArray

_BINS = 8
_RAREST = 20  # a colour counts for no more once the target has this many times the frame's share


def histogram(thumbnail: NDArray) -> NDArray:
    """Of the box's middle, where the ground shows least. Neighbouring bins share."""
    bins = _bins(np.ascontiguousarray(thumbnail[2:-2, 3:-3], np.uint8)).reshape(-1, 3).T
    light, red, yellow = np.maximum(0, 1 - np.abs(bins[..., None] - np.arange(_BINS)))
    return np.einsum("ni,nj,nk->ijk", light, red, yellow) / len(light)


def telling(bgr: NDArray, colours: NDArray) -> NDArray:
    """(h, w): how much commoner each pixel's colour is in the histogram than in this image."""
    numbers = (np.rint(_bins(bgr)) @ np.array([_BINS**2, _BINS, 1], np.float32)).astype(int)
    shares = np.bincount(numbers.ravel(), minlength=colours.size) / numbers.size
    wanted = colours.ravel()
    return (wanted / (shares + wanted / _RAREST + 1e-3)).astype(np.float32)[numbers]


def _bins(bgr: NDArray) -> NDArray:
    """(h, w, 3): lightness, redness and yellowness, each from 0 to the last bin."""
    lab = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).astype(np.float32)
    scaling = np.array([[1 / 255, 0, 0, 0], [0, 1 / 80, 0, -1.1], [0, 0, 1 / 80, -1.1]])
    return np.clip(cv2.transform(lab, scaling), 0, 1) * (_BINS - 1)
