"""Matches finer than a cell, between the map and a view whose pose is almost known."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.propose import Window
from uav_vloc.localize.rectify import on_ground_m
from uav_vloc.localize.solve import Matches
from uav_vloc.maps.built import BuiltMap
from uav_vloc.matching.correlation import block_scores, crop
from uav_vloc.matching.detail import detail, imaged, whitened

_REACH_CELLS = 3
_FAR = np.pad(np.zeros((3, 3), bool), _REACH_CELLS - 1, constant_values=True)  # of the shifts
_BLOCK_CELLS = 4
_BLOCK_XY = np.argwhere(np.ones((_BLOCK_CELLS,) * 2))[:, ::-1]
_FARTHEST_CELLS = 8  # that a pose may move a block from where the window has it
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


def overlay(window: Window, pose: Pose, built: BuiltMap) -> Overlay | None:
    """Finds each block of cells near where the pose puts it, at the top of a paraboloid.

    The paraboloid's curvature is the match's weight, so a field's edge counts only across itself.
    A block that is unlike the map, as where the ground has changed, counts for less.
    """
    view, cells, level = window.embedded.view, window.embedded.cells, built.levels[window.level]
    valid = imaged(cells)
    view_xy = _BLOCK_CELLS * np.argwhere(_blocks(valid).any((2, 3)))[:, ::-1]
    if len(view_xy) < _FEWEST_BLOCKS:
        return None
    map_xy = _placed(view_xy, window, pose, built)
    corner = map_xy.min(0) - _REACH_CELLS
    ground = crop(
        level.descriptors, *corner, *(map_xy.max(0) + _BLOCK_CELLS + _REACH_CELLS - corner)
    )
    ground_xy = map_xy - corner

    seen = _squares(valid, view_xy) & _squares(imaged(ground), ground_xy)
    _blocks(valid)[view_xy[:, 1] // _BLOCK_CELLS, view_xy[:, 0] // _BLOCK_CELLS] = seen
    areas = seen.sum((1, 2))
    used = areas >= _BLOCK_CELLS**2 / 3
    if used.sum() < _FEWEST_BLOCKS:
        return None
    cells = cells * valid[..., None]
    fine, fine_ground = whitened(detail(cells), detail(ground))
    scores = block_scores(_squares(fine, view_xy), _squares(fine_ground, ground_xy, _REACH_CELLS))

    totals, blocks = scores.sum(2), scores[:, :, used]
    near = blocks[1:-1, 1:-1]
    shift_xy, curvature = _paraboloid_tops(near)
    likeness = np.clip(near[1:-1, 1:-1].max((0, 1)) / areas[used], 0, 1)
    weight = likeness / (_CURVATURE_PER_INFORMATION**0.5 * level.cells.pixel_m)
    middle_xy = seen[used].reshape(-1, _BLOCK_CELLS**2) @ _BLOCK_XY / areas[used, None]
    found_m = level.cells.to_east_north_m(map_xy[used] + middle_xy + shift_xy)
    matches = Matches(
        view.cells_to_rays(view_xy[used] + middle_xy),
        on_ground_m(found_m, built.terrain),
        curvature * (1, -1) * weight[:, None, None],
    )
    detail_score = totals[_REACH_CELLS, _REACH_CELLS]
    root = math.sqrt(areas.sum())
    return Overlay(
        matches,
        root,
        float(detail_score / root),
        float((detail_score - totals[_FAR].max()) / root),
        float((blocks[~_FAR].max(0) - blocks[_FAR].max(0)).sum() / root),
        _bold_score(_squares(cells, view_xy), ground, ground_xy, seen) * root,
    )


def _placed(view_xy: NDArray, window: Window, pose: Pose, built: BuiltMap) -> NDArray:
    """The nearest cell of the map to where the pose puts each block's first cell."""
    cells = built.levels[window.level].cells
    middle_xy, corner = view_xy + (_BLOCK_CELLS - 1) / 2, np.array([window.x, window.y])
    rough_xy = middle_xy + corner
    up_m = on_ground_m(cells.to_east_north_m(rough_xy), built.terrain)[:, 2]
    seen_m = pose.to_ground_m(window.embedded.view.cells_to_rays(middle_xy), up_m)
    # fmax and fmin also give a place to a ray that misses the ground.
    moves = np.fmin(np.fmax(cells.to_pixels(seen_m) - rough_xy, -_FARTHEST_CELLS), _FARTHEST_CELLS)
    return view_xy + corner + np.round(moves).astype(int)


def _blocks(mask: NDArray) -> NDArray:
    """(rows, columns, b, b), sharing the mask's memory."""
    rows = len(mask) // _BLOCK_CELLS
    return mask.reshape(rows, _BLOCK_CELLS, -1, _BLOCK_CELLS).swapaxes(1, 2)


def _squares(image: NDArray, corners_xy: NDArray, margin: int = 0) -> NDArray:
    """(N, side, side, ...): the blocks with these first cells, and a margin round each."""
    steps = np.arange(-margin, _BLOCK_CELLS + margin)
    width = image.shape[1]
    cells = (corners_xy @ (1, width))[:, None, None] + (steps + width * steps[:, None])
    return image.reshape(-1, *image.shape[2:]).take(cells, 0)


def _bold_score(blocks: NDArray, ground: NDArray, ground_xy: NDArray, seen: NDArray) -> float:
    """As a cosine, so that it does not depend on how long a descriptor's cells are."""
    wide, near = (cv2.boxFilter(ground, -1, size, normalize=False) for size in (_FAR.shape, (3, 3)))
    under, far = _squares(ground, ground_xy), _squares(wide - near, ground_xy)
    lead = np.vdot(blocks, under) - np.vdot(blocks, far) / _FAR.sum()
    return float(lead / np.linalg.norm(blocks) / np.linalg.norm(under[seen]))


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
