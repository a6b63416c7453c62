"""Corrects the belief by a match with the map.

A match says where the frame's rays meet the ground, and nothing of the telemetry, which the
filter has already. Most of its error belongs to that ground and comes back in the next match,
so it is a part of the state, and seeing the same ground again cannot average it away.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.fuse.belief import POSE, SIZE, WARP, Belief, corrected
from uav_vloc.localize.answer import Match
from uav_vloc.localize.solve import ground_jacobian

_FRESH_SHARE = 0.3  # of a match's variance, that the next match does not repeat
# A match's error is about twice what its fit claims, and grows with that more than a floor does.
_FIT_SIGMAS = 2.0
_REGISTRATION_SHARES = np.array([0.5, 0.5, 0.4, 0.4, 0.4, 0.4])
# In sigmas squared: of the shift, of the bending, and of all that a match asks of the belief.
_ELSEWHERE, _OTHERWISE, _ODD = 25.0, 100.0, 12.0


class Sighting:
    """A match as six numbers: the shift of the ground in view, then four ways to bend it."""

    def __init__(self, match: Match) -> None:
        self.pose = pose = match.aligned.solution.pose
        seen = match.aligned.overlay.matches
        self._rays, self._terrain_m = seen.rays, seen.points_m[:, 2]
        self._points_m = pose.to_ground_m(self._rays, self._terrain_m)
        root_count = math.sqrt(len(self._rays))
        jacobian = ground_jacobian(pose, self._rays, self._terrain_m).reshape(-1, 6)
        modes, from_pose = np.linalg.qr(jacobian)
        signs = np.sign(from_pose.diagonal())
        self._modes = (modes * signs).T / root_count
        from_pose = signs[:, None] * from_pose / root_count
        fit = from_pose @ match.aligned.solution.covariance @ from_pose.T
        floor = np.diag(_REGISTRATION_SHARES * match.registration_m) ** 2
        self._covariance = _FIT_SIGMAS**2 * fit + floor

    def agrees_with(self, belief: Belief) -> bool:
        """Whether it could be of the place where the belief is."""
        misfit_m, jacobian = self._misfit(belief)
        spread = jacobian @ belief.covariance @ jacobian.T + self._covariance
        squares = np.linalg.solve(np.linalg.cholesky(spread), misfit_m) ** 2
        return bool(squares[:2].sum() < _ELSEWHERE and squares[2:].sum() < _OTHERWISE)

    def applied_to(self, belief: Belief) -> Belief:
        variances, axes = np.linalg.eigh(self._covariance)
        to_sigmas = (axes / np.sqrt(variances)) @ axes.T
        start = np.zeros(SIZE)
        start[:3] = self.pose.position_m - belief.pose.position_m
        start[2] += belief.rise_m(self.pose.position_m[:2])
        turn = self.pose.grid_from_optical @ belief.pose.grid_from_optical.T
        start[3:6] = cv2.Rodrigues(turn)[0].ravel()
        fresh = _FRESH_SHARE

        def measure(moved: Belief) -> tuple[NDArray, NDArray]:
            misfit, jacobian = (to_sigmas @ each for each in self._misfit(moved))
            jacobian[:, WARP] = np.eye(6)
            return (misfit - moved.mean[WARP]) / math.sqrt(fresh), jacobian / math.sqrt(fresh)

        fitted, surprise = corrected(belief, measure, start)
        surprise += float(np.sum(measure(fitted)[0] ** 2))
        if surprise < _ODD:
            return fitted
        fresh *= surprise / _ODD * 2  # a match can slip as changed ground comes into view
        return corrected(belief, measure, start)[0]

    def _misfit(self, belief: Belief) -> tuple[NDArray, NDArray]:
        points_m = belief.hits_m(belief.pose, self._rays, self._terrain_m)
        misfit_m = (self._points_m - points_m[:, :2]).ravel()
        return self._modes @ misfit_m, self._modes @ belief.moving(POSE, points_m).reshape(-1, SIZE)
