"""The similarity that takes a model onto its photos' recorded positions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from uav_vloc.survey.photos import MIN_PHOTOS

MIN_SPREAD_M = 5.0
_LEAST_SIGMA_M = (1.5, 1.5, 2.0)  # an ordinary receiver's, even where the fit is closer
_MAX_SIGMA_M = 12.0
_SPREAD_PER_SIGMA = 3.0
_TRIALS = 200
_DOWN = np.array([0.0, 0, -1])


@dataclass(frozen=True)
class Placement:
    scale: float
    rotation: Rotation
    shift_m: NDArray
    sigma_m: NDArray  # (3,) of the recorded positions about the placed ones

    def __call__(self, points: NDArray) -> NDArray:
        return self.scale * self.rotation.apply(points) + self.shift_m


def fit_placement(
    centres: NDArray, enu_m: NDArray, down: NDArray, down_sigma_deg: float
) -> Placement | None:
    """Fits (N, 3) camera centres to positions with NaN for unknowns; None if they do not agree.

    Positions along one line leave the model free to roll about it, and bad altitudes would tip
    it. So `down`, the direction of gravity in the model, is a measurement too.
    """
    known = np.isfinite(enu_m[:, 0])
    centres, enu_m, down = centres[known], enu_m[known], down / np.linalg.norm(down)
    if len(centres) < MIN_PHOTOS or not (start := _level_start(centres, enu_m, down)):
        return None

    def placement(x: NDArray) -> Placement:
        turned = Rotation.from_rotvec(x[1:4]) * start.rotation
        return Placement(start.scale * np.exp(x[0]), turned, start.shift_m + x[4:], sigma_m)

    def errors_m(x: NDArray) -> NDArray:
        return np.nan_to_num(placement(x)(centres) - enu_m)

    def residuals(x: NDArray) -> NDArray:
        sigmas = errors_m(x) / sigma_m
        softened = sigmas / (1 + (sigmas / 2) ** 2) ** 0.4  # a wild position pulls little
        tilt = placement(x).rotation.apply(down) - _DOWN
        return np.concatenate([softened.ravel(), tilt / np.radians(down_sigma_deg)])

    x, sigma_m = np.zeros(7), start.sigma_m
    for _ in range(2):
        off_m = np.abs(placement(x)(centres) - enu_m)
        across_m = np.median(np.hypot(*off_m.T[:2])) / 1.177
        up_m = 1.483 * np.nanmedian(off_m[:, 2]) if np.isfinite(off_m[:, 2]).any() else 0.0
        sigma_m = np.maximum((across_m, across_m, up_m), _LEAST_SIGMA_M)
        x = least_squares(residuals, x, x_scale="jac").x
    placed_m = placement(x)(centres)[:, :2]
    spread_m = np.linalg.norm(placed_m.std(axis=0))
    if sigma_m[0] > _MAX_SIGMA_M or spread_m < max(MIN_SPREAD_M, _SPREAD_PER_SIGMA * sigma_m[0]):
        return None
    return placement(x)


def _level_start(centres: NDArray, enu_m: NDArray, down: NDArray) -> Placement | None:
    """Levels the model, then fits it in plan through the two photos that most others agree with."""
    axis = np.cross(down, _DOWN) + np.array([1e-12, 0, 0])
    level = Rotation.from_rotvec(axis / np.linalg.norm(axis) * np.arccos(np.clip(-down[2], -1, 1)))
    levelled = level.apply(centres)
    plan, target = levelled[:, :2] @ (1, 1j), enu_m[:, :2] @ (1, 1j)
    a, b = np.random.default_rng(0).integers(len(plan), size=(2, _TRIALS))
    apart = (abs(target[a] - target[b]) > MIN_SPREAD_M) & (plan[a] != plan[b])
    if not apart.any():
        return None
    a, b = a[apart], b[apart]
    turns = (target[a] - target[b]) / (plan[a] - plan[b])
    shifts = target[a] - turns * plan[a]
    misses_m = np.sort(abs(np.outer(turns, plan) + shifts[:, None] - target), axis=1)
    best = misses_m[:, len(plan) // 2 + 1].argmin()
    scale, shift = abs(turns[best]), shifts[best]
    rises_m = enu_m[:, 2] - scale * levelled[:, 2]
    up_m = np.nanmedian(rises_m) if np.isfinite(rises_m).any() else 0.0
    rotation = Rotation.from_rotvec([0, 0, np.angle(turns[best])]) * level
    return Placement(scale, rotation, np.array([shift.real, shift.imag, up_m]), np.ones(3))
