"""The camera's pose from matches between rays and ground points, with its covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.prior import Prior

_STEPS = 8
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
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
            return None
        covariance = np.linalg.inv(information)
        step = -covariance @ gradient
        pose = pose.moved(step)
        if step @ information @ step < 0.05:
            break
    above = pose.position_m[2] > matches.points_m[:, 2].max()
    return Solution(pose, covariance, tilt_rad) if above else None


def ground_jacobian(pose: Pose, rays: NDArray, ground_up_m: NDArray | float) -> NDArray:
    """(N, 2, 6): how the ground under each ray (N, 3) moves with `Pose.moved`."""
    heading = rays @ pose.grid_from_optical.T
    u, v = (heading[:, :2] / -heading[:, 2:]).T  # ground metres from the nadir, per metre of height
    height_m = pose.position_m[2] - ground_up_m
    jacobian = np.zeros((len(u), 2, 6))
    jacobian[:, 0, 0] = jacobian[:, 1, 1] = 1
    jacobian[:, 0, 2:] = np.stack([u, height_m * u * v, -height_m * (1 + u * u), -height_m * v], 1)
    jacobian[:, 1, 2:] = np.stack([v, height_m * (1 + v * v), -height_m * u * v, height_m * u], 1)
    return jacobian


def _normal_equations(matches: Matches, pose: Pose) -> tuple[NDArray, NDArray]:
    sigmas = np.einsum("nij,nj->ni", matches.whitening, matches.errors_m(pose))
    root = (_CORRELATION * (1 + (sigmas**2).sum(1) / _ROBUST_SIGMAS**2)) ** -0.5
    jacobian = matches.whitening @ ground_jacobian(pose, matches.rays, matches.points_m[:, 2])
    rows = (jacobian * root[:, None, None]).reshape(-1, 6)
    return rows.T @ rows, rows.T @ (sigmas * root[:, None]).ravel()
