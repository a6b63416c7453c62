"""What the target looks like, to the network, the online filter, the gauge and in colour."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_vloc.track.boxes import Box, crop
from uav_vloc.track.colours import histogram
from uav_vloc.track.gauge import Gauge
from uav_vloc.track.network import Network, View
from uav_vloc.track.online import OnlineFilter
from uav_vloc.track.tuning import Tuning

_THUMBNAIL_PX = 17
_SHARPENING = 3  # at which the centroid of nine cells of the filter's bell is near its top


@dataclass(frozen=True)
class Sighting:
    """The likeliest place of the target in one view."""

    centre_px: NDArray
    size_px: NDArray
    score: float  # 0 to 1
    view: View
    response: NDArray


class Looks:
    def __init__(self, network: Network, bgr: NDArray, box: Box, tuning: Tuning) -> None:
        self._network, self._tuning = network, tuning
        view = network.view(bgr, box.centre_px, box.size_px)
        self._marked = self._recent = network.template(view, box.centre_px)
        self._filter = OnlineFilter(view)
        self._gauge = Gauge(view, box.centre_px, box.size_px)
        nearness = np.exp(-0.5 * (view.offsets_cells(view.centre_px) / tuning.window_cells) ** 2)
        self._window = 1 - tuning.window * (1 - nearness)
        self.thumbnail = _thumbnail(bgr, box.centre_px, box.size_px).astype(np.float32)
        self.colours = [histogram(self.thumbnail)] * 2  # as marked, and of late

    def sight(self, bgr: NDArray, centre_px: NDArray, size_px: NDArray) -> Sighting:
        """Looks round a point, and prefers what is near it."""
        view, tuning = self._network.view(bgr, centre_px, size_px), self._tuning
        template = self._marked + tuning.recent_share * (self._recent - self._marked)
        proposals, response = self._network.propose(template, view), self._filter.respond(view)
        chances = proposals.chances.max(0)
        scores = chances + tuning.filter_share * (np.clip(response, 0, 1) - chances)
        inside = ((view.grid_px > 0) & (view.grid_px < bgr.shape[1::-1])).all(-1)
        ranks = np.where(inside, scores * self._window, -1)
        row, column = np.unravel_index(ranks.argmax(), ranks.shape)

        # The anchors round the peak vote, which steadies the box.
        around = np.s_[:, max(0, row - 1) : row + 2, max(0, column - 1) : column + 2]
        votes = (proposals.chances[around] * scores[around[1:]]).astype(float) ** 2 + 1e-30
        found_px, extent_px = (
            votes.ravel() @ values[around].reshape(-1, 2) / votes.sum()
            for values in (proposals.centres_px, proposals.sizes_px)
        )
        bell = np.maximum(response[around[1:]], 1e-3) ** _SHARPENING
        peak_px = bell.ravel() @ view.grid_px[around[1:]].reshape(-1, 2) / bell.sum()
        found_px += tuning.centre_share * (peak_px - found_px)
        score = float(scores[row, column] * inside[row, column])
        return Sighting(found_px, extent_px, score, view, response)

    def size_px(self, sighting: Sighting, last_px: NDArray, trust: float) -> NDArray:
        """The gauge follows a change of size, and the network keeps it from drifting."""
        tuning = self._tuning
        growth = self._gauge.growth(sighting.view, sighting.centre_px, last_px)
        growth = growth.mean() + tuning.gauge_shape * (growth - growth.mean())
        gap = np.log(sighting.size_px / last_px)
        excess = gap - np.clip(gap, -tuning.leash, tuning.leash)
        step = tuning.gauge_rate * growth + tuning.size_rate * gap + tuning.leash_rate * excess
        return last_px * np.exp(trust * step)

    def likeness(self, bgr: NDArray, sighting: Sighting) -> float:
        """The Bhattacharyya coefficient of its colours and the target's, 0 to 1."""
        seen = histogram(_thumbnail(bgr, sighting.centre_px, sighting.size_px))
        return max(float(np.sqrt(seen * known).sum()) for known in self.colours)

    def learn(self, bgr: NDArray, sighting: Sighting, size_px: NDArray) -> None:
        rate = self._tuning.template_rate
        self._gauge.learn(sighting.view, sighting.centre_px, size_px)
        self._filter.learn(sighting.view, sighting.centre_px, sighting.response)
        template = self._network.template(sighting.view, sighting.centre_px)
        self._recent = self._recent + rate * (template - self._recent)
        thumbnail = _thumbnail(bgr, sighting.centre_px, sighting.size_px)
        self.thumbnail += 0.1 * (thumbnail - self.thumbnail)
        self.colours[1] = self.colours[1] + 0.1 * (histogram(thumbnail) - self.colours[1])


def _thumbnail(bgr: NDArray, centre_px: NDArray, size_px: NDArray) -> NDArray:
    return crop(bgr, centre_px, np.diag(size_px / _THUMBNAIL_PX), _THUMBNAIL_PX)
