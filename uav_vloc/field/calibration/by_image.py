"""What the images measure: the ground's motion between frames, and where it lies on the map."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uav_vloc.field.calibration.anchors import Anchor
from uav_vloc.field.calibration.footage import Footage, with_lens
from uav_vloc.field.calibration.least_squares import Term
from uav_vloc.field.calibration.unknowns import LENS, SLOPE, Layout
from uav_vloc.geometry.camera import Camera

# Neighbouring blocks share the map's warps, and so do neighbouring anchors.
_BLOCK_SIGMAS = 4.0
_SLOPE_RAD = math.radians(2.0)
_SLOPE_LASTS_RAD = 1.0  # of the ground's motion across the view


def turned(turns: NDArray, start: NDArray) -> NDArray:
    return Rotation.from_rotvec(turns).as_matrix() @ start


def flow_term(footage: Footage, layout: Layout, start: NDArray) -> Term:
    """Each link sees one plane, from a height of 1."""
    links = footage.links
    first, second = links.frames.T
    rays_by = _unprojector(footage.camera, links.pixels)

    def sigmas(
        turn: NDArray, later: NDArray, move: NDArray, slope: NDArray, steady: NDArray, lens: NDArray
    ) -> NDArray:
        rays = rays_by(*lens)
        normal = np.column_stack([slope + steady, -np.ones(len(move))])
        moving = np.eye(3) - move[:, :, None] * normal[:, None]
        homography = turned(later, start[second]).swapaxes(1, 2) @ moving
        seen = rays[:, 0] @ (homography @ turned(turn, start[first])).swapaxes(1, 2)
        per_rad = footage.camera.fx_px * math.exp(lens[0]) / links.sigma_px[:, None, None]
        return (seen[..., :2] / seen[..., 2:] - rays[:, 1, :, :2]) * per_rad

    turns = (layout.turns[first], layout.turns[second])
    return Term(sigmas, (*turns, layout.moves, layout.slopes[first], SLOPE, LENS), second, 0.5)


def map_term(
    footage: Footage, layout: Layout, start: NDArray, anchors: Sequence[Anchor], on_terrain: bool
) -> Term:
    rows = np.array([anchor.frame for anchor in anchors])
    matches = [anchor.aligned.overlay.matches for anchor in anchors]
    most = max(len(each.rays) for each in matches)

    def padded(arrays: Sequence[NDArray]) -> NDArray:
        return np.stack([np.resize(each, (most, *each.shape[1:])) for each in arrays])

    real = np.arange(most) < np.array([[len(each.rays)] for each in matches])
    whitening = padded([each.whitening for each in matches]) * real[..., None, None] / _BLOCK_SIGMAS
    points_m = padded([each.points_m for each in matches])
    across_m = points_m[..., :2] - points_m[..., :2].mean(1, keepdims=True)
    pixels = anchors[0].pose.camera.project(padded([each.rays for each in matches]))
    rays_by = _unprojector(footage.camera, pixels)

    def sigmas(
        turn: NDArray, position_m: NDArray, slope: NDArray, steady: NDArray, lens: NDArray
    ) -> NDArray:
        heading = rays_by(*lens) @ turned(turn, start[rows]).swapaxes(1, 2)
        to_m = points_m - position_m[:, None]
        if not on_terrain:
            to_m[..., 2:] += across_m @ (slope + steady)[..., None]
        misfit_m = heading[..., :2] * to_m[..., 2:] / heading[..., 2:] - to_m[..., :2]
        return np.einsum("npij,npj->npi", whitening, misfit_m)

    blocks = (layout.turns[rows], layout.positions, layout.slopes[rows], SLOPE, LENS)
    return Term(sigmas, blocks, rows, 1.0)


def slope_terms(footage: Footage, layout: Layout) -> list[Term]:
    """The ground leans as a whole, and otherwise in each new view."""
    links, count = footage.links, len(footage.times_s)
    moved_px = np.linalg.norm(np.diff(links.pixels, axis=1), axis=-1).mean((1, 2))
    speeds = np.full(count, np.inf)
    speeds[links.frames[:, 1]] = moved_px / np.diff(footage.times_s[links.frames])[:, 0]
    steps_rad = speeds[1:] * np.diff(footage.times_s) / footage.camera.fx_px
    return [
        wander_term(layout.slopes, steps_rad / _SLOPE_LASTS_RAD, _SLOPE_RAD),
        Term(lambda slope: slope[None, None] / _SLOPE_RAD, (SLOPE,)),
    ]


def wander_term(unknowns: NDArray, steps: NDArray, sigma: NDArray | float) -> Term:
    """Rows (N, K) of this spread, that forget the row before by e to the `steps` (N - 1,)."""
    kept = np.exp(-np.append(np.inf, np.maximum(steps, 1e-4)))[:, None]

    def sigmas(now: NDArray, before: NDArray) -> NDArray:
        return ((now - kept * before) / (sigma * np.sqrt(1 - kept**2)))[:, None]

    return Term(sigmas, (unknowns, np.roll(unknowns, 1, axis=0)))


def _unprojector(camera: Camera, pixels: NDArray) -> Callable[[float, float], NDArray]:
    return lru_cache(maxsize=3)(lambda *lens: with_lens(camera, *lens).unproject(pixels))
