"""A search of only a part of the map, round where the camera is expected."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.propose import CorrelationProposer, Embedded, Window
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.matching.correlation import POOL
from uav_vloc.nets.layers import CELL_PX

_SLACK_CELLS = 3.0  # a window is rough
_RIVAL_CELLS = 12  # searched beyond the region, since a match is judged against its rivals


@dataclass(frozen=True)
class Region:
    east_north_m: NDArray
    radius_m: float
    tracked: bool = False  # earlier fixes put the camera here, and not a user

    def reach_cells(self, level: Level) -> float:
        return self.radius_m / level.cells.pixel_m + _SLACK_CELLS

    def holds(self, window: Window, built: BuiltMap) -> bool:
        level = built.levels[window.level]
        distance_m = math.dist(window.pose(built).position_m[:2], self.east_north_m)
        return distance_m <= self.reach_cells(level) * level.cells.pixel_m

    def windows(self, views: Sequence[Embedded], built: BuiltMap) -> list[Window]:
        """The best windows in and just round the region, best first."""
        boxes = [self._box(views, level) for level in built.levels]
        parts = tuple(_part(level, *box) for level, box in zip(built.levels, boxes, strict=True))
        return [
            replace(w, x=w.x + boxes[w.level][0][0], y=w.y + boxes[w.level][0][1])
            for w in CorrelationProposer(replace(built, levels=parts)).windows(views)
        ]

    def _box(self, views: Sequence[Embedded], level: Level) -> tuple[list[int], list[int]]:
        """In cells: all that a view could cover from a camera in the region."""
        nadirs = [e.view.pixels.coarser(CELL_PX).to_pixels((0.0, 0.0)) for e in views]
        ends = [e.cells.shape[1::-1] - nadir for e, nadir in zip(views, nadirs, strict=True)]
        centre = level.cells.to_pixels(self.east_north_m)
        reach = self.reach_cells(level) + _RIVAL_CELLS
        corners = (centre - np.max(nadirs, 0) - reach, centre + np.max(ends, 0) + reach)
        inside = np.clip(np.round(np.divide(corners, POOL)), 0, level.coarse.shape[1::-1])
        low, high = (POOL * inside.astype(int)).tolist()
        return low, high


def _part(level: Level, low: list[int], high: list[int]) -> Level:
    (left, top), (right, bottom) = low, high
    return Level(
        level.pixels.shifted(left * CELL_PX, top * CELL_PX),
        level.bgra[top * CELL_PX : bottom * CELL_PX, left * CELL_PX : right * CELL_PX],
        level.descriptors[top:bottom, left:right],
        level.coarse[top // POOL : bottom // POOL, left // POOL : right // POOL],
    )
