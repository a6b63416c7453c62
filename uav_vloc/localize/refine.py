"""Matches finer than a cell, between the map and a view that already lies almost right on it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.localize.propose import Embedded
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.solve import Matches
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import crop, shifted_products
from uav_vloc.matching.detail import detail, whitened
from uav_vloc.nets.layers import CELL_PX

_REACH_CELLS = 3
_FAR = np.pad(np.zeros((3, 3), bool), _REACH_CELLS - 1, constant_values=True)  # of the shifts
_BLOCK_CELLS = 4
_FEWEST_BLOCKS = 4
_CURVATURE_PER_INFORMATION = 0.08


@dataclass(frozen=True)
class Overlay:
    """An aligned view on the map. Scores are sums over cells, over the root of their number."""

    matches: Matches
    side_cells: float  # that root
    detail: float  # of the whitened detail, in which no one pattern dominates
    prominence: float  # of that score over its best two cells off or more
    block_prominence: float  # the same for each block on its own: low where one could slide
    bold: float  # of the cells themselves, over their mean score that far off


def overlay(embedded: Embedded, built: BuiltMap) -> Overlay | None:
    """Finds each block of cells on the map, at the top of a paraboloid through its scores.

    The paraboloid's curvature is the match's weight, so a field's edge counts only across itself.
    A block that is unlike the map, as where the ground has changed, counts for less.
    """
    view, cells, level = embedded.view, embedded.cells, built.levels[embedded.levels[0]]
    height, width = cells.shape[:2]
    corner = np.round(level.cells.to_pixels(view.pixels.coarser(CELL_PX).to_east_north_m((0, 0))))
    x, y = corner.astype(int) - _REACH_CELLS
    ground = crop(level.descriptors, x, y, width + 2 * _REACH_CELLS, height + 2 * _REACH_CELLS)
    under = ground[_REACH_CELLS:-_REACH_CELLS, _REACH_CELLS:-_REACH_CELLS]
    valid = cells.any(-1) & under.any(-1)
    areas = _block_sums(valid.astype(np.float32))
    used = areas >= _BLOCK_CELLS**2 / 3
    if used.sum() < _FEWEST_BLOCKS:
        return None

    details = whitened(detail(cells * valid[..., None]), detail(ground))
    scores = _block_sums(shifted_products(*details))
    near = scores[1:-1, 1:-1, used]
    shift_xy, curvature = _paraboloid_tops(near)
    likeness = np.clip(near[1:-1, 1:-1].max((0, 1)) / areas[used], 0, 1)
    weight = likeness / (_CURVATURE_PER_INFORMATION**0.5 * level.cells.pixel_m)
    moments = _block_sums(valid * np.mgrid[:height, :width][::-1])
    block_xy = (moments[:, used] / areas[used]).T
    matches = Matches(
        view.cells_to_rays(block_xy),
        on_ground_m(level.cells.to_east_north_m(block_xy + shift_xy + corner), built.terrain),
        curvature * (1, -1) * weight[:, None, None],
    )
    totals, blocks = scores.sum((2, 3)), scores[:, :, used]
    detail_score = totals[_REACH_CELLS, _REACH_CELLS]
    root = math.sqrt(areas.sum())
    return Overlay(
        matches,
        root,
        float(detail_score / root),
        float((detail_score - totals[_FAR].max()) / root),
        float((blocks[~_FAR].max(0) - blocks[_FAR].max(0)).sum() / root),
        _bold_score(cells[valid], ground, valid) * root,
    )


def _bold_score(seen: NDArray, ground: NDArray, valid: NDArray) -> float:
    """As a cosine, so that it does not depend on how long a descriptor's cells are."""
    where = np.pad(valid, _REACH_CELLS)
    around = cv2.filter2D(ground, -1, _FAR / _FAR.sum())[where]
    under = ground[where]
    return float(np.vdot(seen, under - around) / np.linalg.norm(seen) / np.linalg.norm(under))


def _block_sums(values: NDArray) -> NDArray:
    for axis in (-1, -2):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], _BLOCK_CELLS), axis)
    return values


def _paraboloid_tops(scores: NDArray) -> tuple[NDArray, NDArray]:
    """Maps scores (dy, dx, N) to tops (N, 2) and roots (N, 2, 2) of the curvature there."""
    blocks = np.arange(scores.shape[2])
    inner = scores[1:-1, 1:-1]
    y, x = np.add(
        np.unravel_index(inner.reshape(len(inner) ** 2, -1).argmax(0), inner.shape[:2]), 1
    )
    step = np.arange(-1, 2)
    s = scores[y + step[:, None, None], x + step[:, None], blocks].astype(float)
    slope = np.stack([s[1, 2] - s[1, 0], s[2, 1] - s[0, 1]], 1) / 2
    xx, yy = 2 * s[1, 1] - s[1, 0] - s[1, 2], 2 * s[1, 1] - s[0, 1] - s[2, 1]
    xy = (s[0, 2] + s[2, 0] - s[0, 0] - s[2, 2]) / 4
    bend, axes = np.linalg.eigh(np.stack([xx, xy, xy, yy], 1).reshape(-1, 2, 2))
    along = np.einsum("nij,ni->nj", axes, slope) / np.maximum(bend, 1e-6)
    bend = np.where(np.abs(along) < 1, np.maximum(bend, 0), 0)  # else the top is somewhere else
    top = (
        np.stack([x, y], 1)
        - len(scores) // 2
        + np.einsum("nij,nj->ni", axes, np.clip(along, -1, 1))
    )
    return top, np.sqrt(bend)[..., None] * axes.transpose(0, 2, 1)
