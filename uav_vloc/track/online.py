"""A filter learned during the track, which tells this target from what has been seen beside it."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import NDArray

from uav_vloc.nets.anchors import FILTER_CELLS, FILTER_RIDGE, FILTER_SIGMA_CELLS
from uav_vloc.track.network import View

_NEAR, _RIVALS = 6, 6  # patches kept of each lesson: on the target, and mistaken for it
_LESSONS = 32
_FIRST_NEAR = 25


class OnlineFilter:
    """Ridge regression on remembered patches, in the dual: there are fewer patches than weights.

    Those of the marked frame are never forgotten.
    """

    def __init__(self, view: View) -> None:
        offsets = view.offsets_cells(view.centre_px)
        chosen = offsets <= np.sort(offsets, None)[_FIRST_NEAR - 1] + 1e-3
        chosen[::2, ::2] = True
        self._kept, self._lessons = int(chosen.sum()), 0
        first = _patches(view)[chosen].reshape(self._kept, -1)
        rows = self._kept + _LESSONS * (_NEAR + _RIVALS)
        self._patches = np.zeros((rows, first.shape[1]), np.float32)
        self._labels, self._dual = np.zeros((2, rows), np.float32)
        self._gram = FILTER_RIDGE * np.eye(rows, dtype=np.float32)
        self._remember(0, first, _bell(offsets[chosen]), iterations=60)

    def respond(self, view: View) -> NDArray:
        """(h, w): about 1 on the target and 0 elsewhere."""
        rows, columns, channels = view.for_filter.shape
        padded = _padded(view.for_filter)
        taps = padded.reshape(-1, channels) @ self._weights.reshape(channels, -1)
        taps = taps.reshape(*padded.shape[:2], FILTER_CELLS, FILTER_CELLS)
        down, across, tap_down, tap_across = taps.strides
        # Each cell takes each tap from the neighbour that lies under it.
        strides = (down + tap_down, across + tap_across, down, across)
        shifted = as_strided(taps, (FILTER_CELLS, FILTER_CELLS, rows, columns), strides)
        return shifted.sum((0, 1)) / FILTER_CELLS

    def learn(self, view: View, centre_px: NDArray, response: NDArray) -> None:
        offsets = view.offsets_cells(centre_px).ravel()
        mistakes = np.where(offsets > 2, response.ravel() - _bell(offsets), -np.inf)
        chosen = np.r_[offsets.argsort()[:_NEAR], mistakes.argsort()[-_RIVALS:]]
        patches = _patches(view)[np.unravel_index(chosen, response.shape)].reshape(len(chosen), -1)
        start = self._kept + self._lessons % _LESSONS * len(chosen)
        self._lessons += 1
        self._remember(start, patches, _bell(offsets[chosen]), iterations=12)

    def _remember(self, start: int, patches: NDArray, labels: NDArray, iterations: int) -> None:
        rows = np.arange(start, start + len(patches))
        self._patches[rows], self._labels[rows], self._dual[rows] = patches, labels, 0
        self._gram[:, rows] = products = self._patches @ patches.T
        self._gram[rows] = products.T
        self._gram[rows, rows] += FILTER_RIDGE
        self._descend(iterations)
        self._weights = self._dual @ self._patches

    def _descend(self, iterations: int) -> None:
        """Conjugate gradients. SciPy's spends three quarters of its time round these products."""
        direction = residual = self._labels - self._gram @ self._dual
        for _ in range(iterations):
            if (error := residual @ residual) < 1e-8:
                break
            pushed = self._gram @ direction
            length = error / (direction @ pushed)
            self._dual += length * direction
            residual = residual - length * pushed
            direction = residual + (residual @ residual) / error * direction


def _patches(view: View) -> NDArray:
    """(h, w, F, k, k), each of length 1 at most."""
    cells = _padded(view.for_filter / FILTER_CELLS)
    return sliding_window_view(cells, (FILTER_CELLS, FILTER_CELLS), (0, 1))  # type: ignore[call-overload]


def _padded(cells: NDArray) -> NDArray:
    rim = FILTER_CELLS // 2
    return cv2.copyMakeBorder(cells, rim, rim, rim, rim, cv2.BORDER_CONSTANT)


def _bell(offsets_cells: NDArray) -> NDArray:
    return np.exp(-(offsets_cells**2) / (2 * FILTER_SIGMA_CELLS**2))
