"""The network used as its paper uses it: one template, no memory, and always a box."""

import numpy as np
from numpy.typing import NDArray

from uav_vloc.track.boxes import Box
from uav_vloc.track.network import Network

_SIZE_RATE = 0.33
_SHAPE_PENALTY = 0.04
_WINDOW = 0.4  # SiamRPN++'s
_SMALLEST_PX = 10


class PublishedTracker:
    def __init__(self, network: Network, bgr: NDArray, box: Box) -> None:
        self._network, self._centre_px, self._size_px = network, box.centre_px, box.size_px
        view = network.view(bgr, box.centre_px, box.size_px)
        self._template = network.template(view, box.centre_px)
        self._window = np.outer(*[np.hanning(network.layout.search_cells)] * 2)

    def step(self, bgr: NDArray) -> Box:
        view = self._network.view(bgr, self._centre_px, self._size_px)
        found = self._network.propose(self._template, view)
        width, height = np.moveaxis(np.log(found.sizes_px / self._size_px), -1, 0)
        change = np.exp(np.abs(width - height) + np.abs(width + height) / 2)
        scores = found.chances * np.exp(-_SHAPE_PENALTY * (change - 1))
        ranks = scores + _WINDOW * (self._window - scores)
        best = np.unravel_index(ranks.argmax(), ranks.shape)
        size_px = self._size_px + _SIZE_RATE * scores[best] * (found.sizes_px[best] - self._size_px)
        self._size_px = np.clip(size_px, _SMALLEST_PX, bgr.shape[1::-1])
        self._centre_px = np.clip(found.centres_px[best], 0, bgr.shape[1::-1])
        return Box.around(self._centre_px, self._size_px)
