"""Where to look for a lost target. The network takes one crop at a time, so cheap cues choose."""

from collections import deque
from itertools import cycle

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.track.colours import telling
from uav_vloc.track.looks import Looks
from uav_vloc.track.motion import Course, carried

_LONGEST_PX = 426  # of the frame, as it is searched
_TARGET_PX = 10
_PEAKS = 2  # of each cue
_REMEMBERED = 24  # places that are not suggested again


class Search:
    """Goes round: the whole frame's likeliest places by colour and by pattern, then where it was
    last seen, on the ground and in the image.
    """

    def __init__(self) -> None:
        self._waiting_px: list[NDArray] = []
        self._tried_px: deque[NDArray] = deque(maxlen=_REMEMBERED)
        self._zooms = cycle((1.0, 1.0, 1.6, 1.0, 0.65))
        self._zoom = 1.0

    def carry(self, homography: NDArray) -> None:
        for places in (self._waiting_px, self._tried_px):
            for index in range(len(places)):
                places[index] = carried(places[index], homography)

    def next_place(self, bgr: NDArray, looks: Looks, course: Course) -> tuple[NDArray, NDArray]:
        """A centre, and the size that the target may have there."""
        if not self._waiting_px:
            self._zoom = next(self._zooms)
            if self._zoom != 1:
                self._tried_px.clear()
            peaks_px = self._peaks(bgr, looks, course)
            self._tried_px.extend(peaks_px)
            self._waiting_px = [*peaks_px, course.last_seen_px, course.last_in_image_px]
        return self._waiting_px.pop(0), course.size_px * self._zoom

    def _peaks(self, bgr: NDArray, looks: Looks, course: Course) -> list[NDArray]:
        scale_px = course.scale_px * self._zoom
        step = int(max(1, scale_px / _TARGET_PX, np.ceil(max(bgr.shape) / (_LONGEST_PX + 1))))
        rows, columns = np.maximum(np.array(bgr.shape[:2]) // step, 1)
        whole = bgr[: rows * step, : columns * step]
        small = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
        size = np.clip(course.size_px * self._zoom / step, 1, (columns, rows)).round().astype(int)
        patch = cv2.resize(looks.thumbnail, size.tolist(), interpolation=cv2.INTER_AREA)
        unlike = cv2.matchTemplate(small, patch.astype(np.uint8), cv2.TM_SQDIFF)
        colours = cv2.blur(telling(small, np.mean(looks.colours, 0)), size.tolist(), None, (0, 0))
        colours = colours[: unlike.shape[0], : unlike.shape[1]]

        x, y = (
            step * (np.arange(n) + side / 2)
            for n, side in zip(unlike.shape[::-1], size, strict=True)
        )
        away = np.hypot(x - course.centre_px[0], y[:, None] - course.centre_px[1]) / scale_px
        costs = np.stack([1 / (colours**2 + 1e-6), np.maximum(unlike, 0) + 1])
        costs *= 1 + np.minimum(away / 20, 1)

        def rule_out(place_px: NDArray) -> None:
            top, bottom = np.searchsorted(y, (place_px[1] - scale_px, place_px[1] + scale_px))
            left, right = np.searchsorted(x, (place_px[0] - scale_px, place_px[0] + scale_px))
            costs[:, top:bottom, left:right] = np.inf

        for place_px in (course.centre_px, *self._tried_px):
            rule_out(place_px)
        peaks_px = []
        for cost in [*costs] * _PEAKS:
            row, column = np.unravel_index(cost.argmin(), cost.shape)
            peaks_px.append(np.array([x[column], y[row]]))
            rule_out(peaks_px[-1])
        return peaks_px
