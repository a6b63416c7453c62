"""The few places on the map where a view could lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.rectify import View
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import Correlator, Peak
from uav_vloc.nets.layers import CELL_PX

_KEPT_SPECTRA_BYTES = 256 << 20
_VIEWS_AT_ONCE = 12
_PEAKS = 6


@dataclass(frozen=True)
class Embedded:
    view: View
    cells: NDArray  # (h, w, C)
    levels: tuple[int, ...]  # of the map, to try it on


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
        view = self.embedded.view
        centre_xy = view.pixels.coarser(CELL_PX).to_pixels(view.pose.centre_m(0.0))
        return built.levels[self.level].cells.to_east_north_m(np.add(centre_xy, (self.x, self.y)))


class Proposer(Protocol):
    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        """The best windows of all the views, best first."""


class CorrelationProposer:
    def __init__(self, built: BuiltMap) -> None:
        self._correlators = [Correlator(level.descriptors) for level in built.levels]

    def windows(self, views: Sequence[Embedded]) -> list[Window]:
        rough: list[Window] = []
        for level in sorted({level for embedded in views for level in embedded.levels}):
            fitting = [embedded for embedded in views if level in embedded.levels]
            for start in range(0, len(fitting), _VIEWS_AT_ONCE):
                rough += self._rough(fitting[start : start + _VIEWS_AT_ONCE], level)
        shortlist = _best_first(rough)[: _PEAKS + 2 * int(np.sqrt(len(views) - 1) * 2)]
        return _best_first([self._sharpened(window) for window in shortlist])

    def _rough(self, views: Sequence[Embedded], level: int) -> list[Window]:
        correlator = self._correlators[level]
        others = [other for other in self._correlators if other is not correlator]
        if sum(other.kept_bytes for other in others) > _KEPT_SPECTRA_BYTES / 2:
            max(others, key=lambda other: other.kept_bytes).forget()
        spare_bytes = _KEPT_SPECTRA_BYTES - sum(other.kept_bytes for other in others)
        norms = [_norm(embedded) for embedded in views]
        return [
            Window(views[peak.template], level, peak.x, peak.y, peak.score / norms[peak.template])
            for peak in correlator.peaks(
                [embedded.cells for embedded in views], _PEAKS, spare_bytes
            )
        ]

    def _sharpened(self, window: Window) -> Window:
        peak = self._correlators[window.level].sharpened(
            Peak(0, window.x, window.y, 0.0), window.embedded.cells
        )
        return replace(window, x=peak.x, y=peak.y, score=peak.score / _norm(window.embedded))


def _norm(embedded: Embedded) -> float:
    """Chance scores grow with the root of a view's energy."""
    return float(np.linalg.norm(embedded.cells)) + 1e-6


def _best_first(windows: list[Window]) -> list[Window]:
    return sorted(windows, key=lambda window: -window.score)
