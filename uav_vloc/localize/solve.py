"""The camera's pose from matches between rays and ground points, with its covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_vloc.geometry.frames import yawed_enu
from uav_vloc.geometry.pose import Pose
from uav_vloc.localize.prior import Prior

_STEPS = 8
_ROBUST_SIGMAS = 2.0
# Neighbouring matches share the ground's relief and the map's warps: their errors do not average.
_CORRELATION = 4.0


@dataclass(frozen=True)
class Matches:
    rays: NDArray  # (N, 3), optical frame
    points_m: NDArray  # (N, 3), on the grid
    whitening: NDArray  # (N, 2, 2): turns an error in metres east and north into sigmas


@dataclass(frozen=True)
class Solution:
    pose: Pose
    covariance: (
        NDArray  # (6, 6): position in metres, then rotation about the grid's axes in radians
    )


def first_pose(matches: Matches, drawn_from: Pose) -> Pose:
    """The pose that a view was drawn from, moved, turned and raised so that its matches meet."""
    seen = drawn_from.to_ground_m(matches.rays, 0.0) - drawn_from.position_m[:2]
    seen, found = (points[:, 0] + 1j * points[:, 1] for points in (seen, matches.points_m))
    centred = seen - seen.mean()
    turn = np.vdot(centred, found) / np.vdot(centred, centred)
    below = found.mean() - turn * seen.mean()
    up_m = drawn_from.position_m[2] * abs(turn) + matches.points_m[:, 2].mean()
    rotation = yawed_enu(-np.angle(turn, deg=True)) @ drawn_from.grid_from_optical
    return Pose(drawn_from.camera, np.array([below.real, below.imag, up_m]), rotation)


def solve(matches: Matches, start: Pose, prior: Prior) -> Solution | None:
    """A robust fit with tilt almost free. None if the matches do not determine a pose."""
    pose = start
    for _ in range(_STEPS):
        information, gradient = _normal_equations(matches, pose)
        information[3:5, 3:5] += np.eye(2) / prior.loose_tilt_rad**2
        gradient[3:5] += prior.tilt_error_rad(pose) / prior.loose_tilt_rad**2
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
            return None
        covariance = np.linalg.inv(information)
        step = -covariance @ gradient
        pose = pose.moved(step)
        if step @ information @ step < 0.05:
            break
    above = pose.position_m[2] > matches.points_m[:, 2].max()
    return Solution(pose, covariance) if above else None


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
    up_m = matches.points_m[:, 2]
    error_m = pose.to_ground_m(matches.rays, up_m) - matches.points_m[:, :2]
    sigmas = np.einsum("nij,nj->ni", matches.whitening, error_m)
    root = (_CORRELATION * (1 + (sigmas**2).sum(1) / _ROBUST_SIGMAS**2)) ** -0.5
    jacobian = matches.whitening @ ground_jacobian(pose, matches.rays, up_m)
    rows = (jacobian * root[:, None, None]).reshape(-1, 6)
    return rows.T @ rows, rows.T @ (sigmas * root[:, None]).ravel()
