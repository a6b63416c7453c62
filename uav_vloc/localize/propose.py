"""The few places on the map where a view could lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.rectify import View, on_ground_m
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import POOL, Correlator, crop, shifted_scores
from uav_vloc.matching.detail import imaged
from uav_vloc.nets.layers import CELL_PX

_KEPT_SPECTRA_BYTES = 512 << 20
_VIEWS_AT_ONCE = 12
_PEAKS = 6
_CLOSE = 0.75  # of the best rough score: such a window could yet turn out the best
_ELSEWHERE_CELLS = 5.0
_LEAST_NORM = 0.7


@dataclass(frozen=True)
class Embedded:
    view: View
    cells: NDArray  # (h, w, C)
    levels: tuple[int, ...]  # of the map, to try it on

    @cached_property
    def _energies(self) -> NDArray:
        return np.einsum("yxc,yxc->yx", self.cells, self.cells)

    @cached_property
    def norm(self) -> float:
        """Chance scores grow with the root of a view's energy."""
        return math.sqrt(self._energies.sum()) + 1e-6

    def norm_over(self, on_imagery: NDArray) -> float:
        """Of the cells that lie on imagery, so that a hole does not count against a place."""
        return max(math.sqrt(self._energies[on_imagery].sum()), _LEAST_NORM * self.norm)

    @cached_property
    def centre_xy(self) -> NDArray:
        """The cell at the frame's centre."""
        return self.view.pixels.coarser(CELL_PX).to_pixels(self.view.pose.centre_m(0.0))


@dataclass(frozen=True)
class Window:
    """A view laid on a level with its top left cell at (x, y)."""

    embedded: Embedded
    level: int
    x: int
    y: int
    score: float  # comparable between views

    def centre_m(self, built: BuiltMap) -> NDArray:
        """Where the window puts the frame's centre."""
        centre_xy = np.add(self.embedded.centre_xy, (self.x, self.y))
        return built.levels[self.level].cells.to_east_north_m(centre_xy)

    def pose(self, built: BuiltMap) -> Pose:
        """The pose that the view was drawn from, raised to the level's scale and moved here."""
        view = self.embedded.view
        zoom = built.levels[self.level].pixels.pixel_m / view.pixels.pixel_m
        from_centre_m = view.pose.position_m - np.append(view.pose.centre_m(0.0), 0.0)
        position_m = on_ground_m(self.centre_m(built), built.terrain) + zoom * from_centre_m
        return replace(view.pose, position_m=position_m)


class Proposer(Protocol):
    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        """The best windows of all the views, best first."""


class CorrelationProposer:
    def __init__(self, built: BuiltMap) -> None:
        self._built = built
        self._correlators = [Correlator(level.coarse) for level in built.levels]

    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        shortlist = best_first(self.rough(views))[: _PEAKS + 2 * int(np.sqrt(len(views) - 1) * 2)]
        found: list[Window] = []
        for window in shortlist:
            if window.score < _CLOSE * shortlist[0].score and rival(found, self._built):
                break
            found = best_first([*found, sharpened(window, self._built)])
        return found

    def rough(self, views: Sequence[Embedded]) -> list[Window]:
        """Each view's best few windows on each of its levels, scored on pooled cells."""
        rough: list[Window] = []
        for level in sorted({level for embedded in views for level in embedded.levels}):
            fitting = [embedded for embedded in views if level in embedded.levels]
            for start in range(0, len(fitting), _VIEWS_AT_ONCE):
                rough += self._rough(fitting[start : start + _VIEWS_AT_ONCE], level)
        return rough

    def _rough(self, views: Sequence[Embedded], level: int) -> list[Window]:
        correlator = self._correlators[level]
        others = [other for other in self._correlators if other is not correlator]
        if sum(other.kept_bytes for other in others) > _KEPT_SPECTRA_BYTES / 2:
            max(others, key=lambda other: other.kept_bytes).forget()
        spare_bytes = _KEPT_SPECTRA_BYTES - sum(other.kept_bytes for other in others)
        return [
            Window(
                views[peak.template], level, peak.x, peak.y, peak.score / views[peak.template].norm
            )
            for peak in correlator.peaks(
                [embedded.cells for embedded in views], _PEAKS, spare_bytes
            )
        ]


def sharpened(window: Window, built: BuiltMap, reach_cells: int = POOL // 2) -> Window:
    """The best place near a rough window, scored on the cells themselves."""
    cells = window.embedded.cells
    x, y = window.x - reach_cells, window.y - reach_cells
    height, width = (side + 2 * reach_cells for side in cells.shape[:2])
    ground = crop(built.levels[window.level].descriptors, x, y, width, height)
    scores = shifted_scores(cells, ground)
    down, right = divmod(int(scores.argmax()), len(scores))
    under = ground[down:, right:][: len(cells), : cells.shape[1]]
    score = float(scores.max()) / window.embedded.norm_over(imaged(under))
    return replace(window, x=x + right, y=y + down, score=score)


def rival(windows: Sequence[Window], built: BuiltMap) -> Window | None:
    """Of windows that are best first, the best that puts the view elsewhere than the first does."""
    reach_m = _ELSEWHERE_CELLS * built.levels[windows[0].level].cells.pixel_m
    centre_m = windows[0].centre_m(built)
    return next((w for w in windows[1:] if math.dist(w.centre_m(built), centre_m) > reach_m), None)


def best_first(windows: list[Window]) -> list[Window]:
    return sorted(windows, key=lambda window: -window.score)
