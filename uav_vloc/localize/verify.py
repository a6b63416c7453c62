"""QATM inside a window: which cells match, and how many of the matches agree with a pose."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.propose import Window
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.solve import Matches
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import crop
from uav_vloc.matching.detail import imaged
from uav_vloc.matching.qatm import mutual_matches
from uav_vloc.nets.extractor import valid_cells

_MARGIN_CELLS = 3
_MARGIN_SQUARE = np.ones((2 * _MARGIN_CELLS + 1,) * 2, np.uint8)
_AGREEMENT_CELLS = 1.5
_SLACK = 0.15  # of a match's distance from the view's middle, for errors of heading and height
_MOST_CELLS = 400
_FEWEST_PLAUSIBLE = 8
_CELL_SIGMA = 0.6  # of a match that is known to the nearest cell


@dataclass(frozen=True)
class Verified:
    plausible: Matches  # the mutual matches that are near where the window puts them
    mutual: int  # how many there are in all
    cell_m: float

    def agreeing(self, pose: Pose) -> int:
        errors_m = np.hypot(*self.plausible.errors_m(pose).T)
        return int((errors_m < _AGREEMENT_CELLS * self.cell_m).sum())


def verify(window: Window, built: BuiltMap) -> Verified | None:
    """None if too few matches bear the window out."""
    view, cells = window.embedded.view, window.embedded.cells
    level = built.levels[window.level]
    valid = valid_cells(view.valid)
    near = cv2.dilate(np.pad(valid, _MARGIN_CELLS).view(np.uint8), _MARGIN_SQUARE) > 0
    corner = np.array([window.x, window.y])
    ground = crop(level.descriptors, *(corner - _MARGIN_CELLS), *near.shape[::-1])
    near &= imaged(ground)
    if valid.sum() > _MOST_CELLS:  # neighbours say much the same
        valid[::2] = valid[:, ::2] = False
    map_index, view_index, _ = mutual_matches(ground[near], cells[valid])  # long rows are faster
    view_xy, map_xy = _xy(valid)[view_index], _xy(near)[map_index] - _MARGIN_CELLS
    radius = np.hypot(*(view_xy - np.divide(valid.shape[::-1], 2)).T)
    plausible = np.hypot(*(map_xy - view_xy).T) < _AGREEMENT_CELLS + _SLACK * radius
    if plausible.sum() < _FEWEST_PLAUSIBLE:
        return None
    whitening = np.eye(2) / (_CELL_SIGMA * level.cells.pixel_m)
    matches = Matches(
        view.cells_to_rays(view_xy[plausible]),
        on_ground_m(level.cells.to_east_north_m(map_xy[plausible] + corner), built.terrain),
        np.broadcast_to(whitening, (plausible.sum(), 2, 2)),
    )
    return Verified(matches, len(view_index), level.cells.pixel_m)


def _xy(mask: NDArray) -> NDArray:
    return np.argwhere(mask)[:, ::-1]
