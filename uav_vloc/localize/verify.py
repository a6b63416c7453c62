"""QATM inside a window: which cells match, and whether the matches agree with each other."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.propose import Window
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.solve import Matches
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import crop
from uav_vloc.matching.qatm import mutual_matches
from uav_vloc.nets.extractor import valid_cells

_MARGIN_CELLS = 4
_AGREEMENT_CELLS = 1.5
_FEWEST_AGREEING = 10
_CELL_SIGMA = 0.6  # of a match that is known to the nearest cell


@dataclass(frozen=True)
class Verified:
    matches: Matches
    share: float  # of the mutual matches, those that agree with one similarity transform


def verify(window: Window, built: BuiltMap) -> Verified | None:
    """None if too few matches agree to solve for a pose."""
    view, cells = window.embedded.view, window.embedded.cells
    level = built.levels[window.level]
    valid = valid_cells(view.valid)
    near = cv2.dilate(np.pad(valid, _MARGIN_CELLS).astype(np.uint8), None, iterations=_MARGIN_CELLS)
    corner = np.array([window.x, window.y]) - _MARGIN_CELLS
    ground = crop(level.descriptors, *corner, *near.shape[::-1])
    near = (near > 0) & ground.any(-1)
    if min(near.sum(), valid.sum()) < _FEWEST_AGREEING:
        return None
    view_index, map_index, _ = mutual_matches(cells[valid], ground[near])
    if len(view_index) < _FEWEST_AGREEING:
        return None
    view_xy, map_xy = _xy(valid)[view_index], _xy(near)[map_index]
    _, agreeing = cv2.estimateAffinePartial2D(
        view_xy, map_xy, ransacReprojThreshold=_AGREEMENT_CELLS, maxIters=500, refineIters=0
    )
    agreeing = agreeing.ravel() > 0
    if agreeing.sum() < _FEWEST_AGREEING:
        return None
    whitening = np.eye(2) / (_CELL_SIGMA * level.cells.pixel_m)
    matches = Matches(
        view.cells_to_rays(view_xy[agreeing]),
        on_ground_m(level.cells.to_east_north_m(map_xy[agreeing] + corner), built.terrain),
        np.broadcast_to(whitening, (agreeing.sum(), 2, 2)),
    )
    return Verified(matches, float(agreeing.mean()))


def _xy(mask: NDArray) -> NDArray:
    return np.ascontiguousarray(np.argwhere(mask)[:, ::-1], np.float32)
