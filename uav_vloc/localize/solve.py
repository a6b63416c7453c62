"""The camera's pose from matches between rays and ground points, with its covariance."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.prior import Prior

_STEPS = 8
_SETTLED_SIGMAS = 0.5
_WORST_CONDITION = 1e13
_ROBUST_SIGMAS = 2.0
_GUESS_SIGMA = 0.06  # radians of heading, and share of the height
# Neighbouring matches share the ground's relief and the map's warps: their errors do not average.
_CORRELATION = 4.0


@dataclass(frozen=True)
class Matches:
    rays: NDArray  # (N, 3), optical frame
    points_m: NDArray  # (N, 3), on the grid
    whitening: NDArray  # (N, 2, 2): turns an error in metres east and north into sigmas

    def errors_m(self, pose: Pose) -> NDArray:
        """(N, 2): where the pose sees each ray meet the ground, less where the map has it."""
        return pose.to_ground_m(self.rays, self.points_m[:, 2]) - self.points_m[:, :2]


@dataclass(frozen=True)
class Solution:
    pose: Pose
    covariance: NDArray  # (6, 6), of a step of `Pose.moved`
    tilt_rad: float  # one sigma of the pull toward the telemetry's tilt that is in it


def solve(
    matches: Matches, start: Pose, guess: Pose, prior: Prior, tilt_rad: float
) -> Solution | None:
    """A robust fit. None if the matches do not determine a pose.

    Where they say little, it keeps the guess's heading and height, and the telemetry's tilt to
    within `tilt_rad`.
    """
    height_m = guess.position_m[2] - matches.points_m[:, 2].mean()
    sigmas = np.array([_GUESS_SIGMA * height_m, tilt_rad, tilt_rad, _GUESS_SIGMA])
    pose = start
    for _ in range(_STEPS):
        information, gradient = _normal_equations(matches, pose)
        rise_m, turn_rad = pose.position_m[2] - guess.position_m[2], pose.turn_from_rad(guess)
        # The guess lets go of a pose that the matches have clearly pulled away from it.
        stiffness = 1 / (sigmas**2 + np.square([rise_m, 0, 0, turn_rad]))
        information[2:, 2:] += np.diag(stiffness)
        gradient[2:] += stiffness * (rise_m, *prior.tilt_error_rad(pose), turn_rad)
        definite, covariance = cv2.invert(information, flags=cv2.DECOMP_CHOLESKY)
        if not (definite and information.trace() * covariance.trace() < _WORST_CONDITION):
            return None
        step = -covariance @ gradient
        pose = pose.moved(step)
        if step @ information @ step < _SETTLED_SIGMAS**2:
            break
    above = pose.position_m[2] > matches.points_m[:, 2].max()
    ahead = (matches.rays @ pose.grid_from_optical[2]).max() < 0
    return Solution(pose, covariance, tilt_rad) if above and ahead else None


def ground_jacobian(pose: Pose, rays: NDArray, ground_up_m: NDArray | float) -> NDArray:
    """(N, 2, 6): how the ground under each ray (N, 3) moves with `Pose.moved`."""
    return _ground(pose, rays, ground_up_m)[:, :6].transpose(2, 0, 1)


def _ground(pose: Pose, rays: NDArray, ground_up_m: NDArray | float) -> NDArray:
    """(2, 7, N): the Jacobian of east and north, then where each ray meets the ground."""
    east, north, up = pose.grid_from_optical @ rays.T
    u, v = east / -up, north / -up  # ground metres from the nadir, per metre of height
    height_m = pose.position_m[2] - ground_up_m
    x_m, y_m = height_m * u, height_m * v
    one = np.ones(len(u))
    zero, both = 0 * one, x_m * v
    return np.array(
        [
            [one, zero, u, both, -height_m - x_m * u, -y_m, x_m + pose.position_m[0]],
            [zero, one, v, height_m + y_m * v, -both, x_m, y_m + pose.position_m[1]],
        ]
    )


def _normal_equations(matches: Matches, pose: Pose) -> tuple[NDArray, NDArray]:
    points_m = matches.points_m.T
    ground = _ground(pose, matches.rays, points_m[2])
    ground[:, 6] -= points_m[:2]
    rows = matches.whitening @ np.ascontiguousarray(ground.transpose(2, 0, 1))
    squares = rows[:, 0, 6] ** 2 + rows[:, 1, 6] ** 2
    rows /= np.sqrt(_CORRELATION * (1 + squares / _ROBUST_SIGMAS**2))[:, None, None]
    rows = rows.reshape(-1, 7)
    products = rows.T @ rows
    return products[:6, :6], products[:6, 6]
