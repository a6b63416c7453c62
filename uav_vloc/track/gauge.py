"""Measures how the target's size has changed, by aligning its cells with remembered ones.

The network guesses where an object's edges are, and errs the same way frame after frame.
Alignment knows nothing of edges, but keeps those that the operator drew.
"""

import numpy as np
from numpy.typing import NDArray

from uav_vloc.track.network import View

_PLACES = np.linspace(-1, 1, 11, dtype=np.float32)  # from the box's centre, in its sides
_WEIGHTS = np.exp(-0.5 * ((_PLACES / 0.65) ** 4 + (_PLACES[:, None] / 0.65) ** 4))
_MARKED_SHARE = 0.5
_RATE = 0.08  # of each lesson
_ALIKE = 0.8  # with less of the remembered pattern in view, a growth is believed less
_MOST = 0.3  # a larger change is beyond one linear step
_RIDGE = 1e-4  # for a blank target


class Gauge:
    """One step of Lucas-Kanade on the filter's cells."""

    def __init__(self, view: View, centre_px: NDArray, size_px: NDArray) -> None:
        self._marked = self._recent = _patch(view, centre_px, size_px)
        self.learn(view, centre_px, size_px)

    def growth(self, view: View, centre_px: NDArray, size_px: NDArray) -> NDArray:
        """The logarithms of the target's width and height over this box's."""
        *growth, likeness = self._solver[:3] @ _patch(view, centre_px, size_px).ravel()
        belief = np.clip(likeness / _ALIKE, 0, 1) ** 2
        return belief * np.clip(np.divide(growth, max(likeness, 0.5)), -_MOST, _MOST)

    def learn(self, view: View, centre_px: NDArray, size_px: NDArray) -> None:
        self._recent = self._recent + _RATE * (_patch(view, centre_px, size_px) - self._recent)
        known = self._recent + _MARKED_SHARE * (self._marked - self._recent)
        down, across = np.gradient(-known, _PLACES[1] - _PLACES[0], axis=(1, 2))
        level = np.broadcast_to(known.mean((1, 2), keepdims=True), known.shape)
        # The last four take up a fading of the pattern or a shift, which would pass for growth.
        effects = np.array([across * _PLACES, down * _PLACES[:, None], known, level, across, down])
        weighted = (effects * _WEIGHTS**2).reshape(len(effects), -1)
        normal = weighted @ effects.reshape(len(effects), -1).T
        self._solver = np.linalg.inv(normal + _RIDGE * np.eye(len(effects))) @ weighted


def _patch(view: View, centre_px: NDArray, size_px: NDArray) -> NDArray:
    return view.sample(view.for_filter.transpose(2, 0, 1), centre_px + _PLACES[:, None] * size_px)
