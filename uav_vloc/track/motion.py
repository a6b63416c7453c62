"""Where the target should be next, from the camera's motion and its own."""

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.matching import flow
from uav_vloc.track.tuning import Tuning

_TOLERANCE_PX = 1.0  # of the small image
_ENOUGH_CORNERS = 60  # of more, every other one serves


class CameraMotion:
    def __init__(self, bgr: NDArray) -> None:
        self._grey = flow.small_grey(bgr)
        self._shrink = np.diag([*np.divide(self._grey.shape[::-1], bgr.shape[1::-1]), 1])

    def step(self, bgr: NDArray) -> NDArray | None:
        """The ground's homography from the last frame to this one, if the two show it."""
        before, self._grey = self._grey, flow.small_grey(bgr)
        corners = flow.corners(before)
        corners = corners[:: 1 + (len(corners) > _ENOUGH_CORNERS)].copy()
        followed = flow.follow(before, corners, self._grey, np.eye(3))
        fit = flow.fit_homography(corners, followed, _TOLERANCE_PX)
        return None if fit is None else np.linalg.inv(self._shrink) @ fit[0] @ self._shrink


def carried(points_px: NDArray, homography: NDArray) -> NDArray:
    """Maps points (..., 2)."""
    moved_px = cv2.perspectiveTransform(points_px.reshape(1, -1, 2), homography)
    return moved_px.reshape(points_px.shape)


class Course:
    """Two guesses, mixed by how each has done: a steady course over the ground, and a steady place
    in the image. The second serves over water, where flow misleads, under a following camera.
    """

    def __init__(self, centre_px: NDArray, size_px: NDArray, tuning: Tuning) -> None:
        self.centre_px, self.size_px, self._tuning = centre_px, size_px, tuning
        self.last_seen_px = centre_px  # on the ground, which the camera's motion carries along
        self.last_in_image_px = centre_px
        self.unseen_s = 0.0
        self.steady_size_px = size_px  # what a passing occlusion has not had time to change
        self._guesses_px = np.array([centre_px, centre_px])
        self._velocities_px_s = np.zeros((2, 2))
        self._misses = np.array([0.05, 0.1])  # mean squares, in the target's sizes

    @property
    def scale_px(self) -> float:
        return float(np.sqrt(self.size_px.prod()))

    def advance(self, homography: NDArray | None, elapsed_s: float) -> None:
        if homography is not None:
            ahead_px = self._guesses_px[0] + self._velocities_px_s[0] * 1e-2
            moved = carried(
                np.array([self._guesses_px[0], ahead_px, self.last_seen_px]), homography
            )
            self._guesses_px[0], self.last_seen_px = moved[0], moved[2]
            self._velocities_px_s[0] = (moved[1] - moved[0]) / 1e-2
        self.unseen_s += elapsed_s
        if self.unseen_s <= max(self._tuning.coast_s, elapsed_s):
            self._guesses_px += self._velocities_px_s * elapsed_s
        # An unseen target is followed by no camera, so the image's guess soon means nothing.
        trust = np.array([1, np.exp(-self.unseen_s / 0.5)]) / (self._misses + 1e-4) ** 2
        self.centre_px = trust @ self._guesses_px / trust.sum()

    def correct(self, centre_px: NDArray, size_px: NDArray) -> None:
        misses_px = centre_px - self._guesses_px
        squares = np.minimum((misses_px**2).sum(1) / self.scale_px**2, 4)
        self._misses += 0.2 * (squares - self._misses)
        if self.unseen_s < self._tuning.coast_s:
            self._velocities_px_s += misses_px / (self.unseen_s + self._tuning.velocity_s)
        else:
            self._velocities_px_s[:] = 0
        self._guesses_px[:] = self.centre_px = self.last_seen_px = centre_px
        self.last_in_image_px = centre_px
        self.size_px = size_px
        rate = self.unseen_s / (self.unseen_s + self._tuning.steady_s)
        self.steady_size_px = self.steady_size_px * (self.size_px / self.steady_size_px) ** rate
        self.unseen_s = 0.0
