"""Boxes, and the crops round them. Pixel (0, 0) spans 0 to 1, so a box's corner is an edge."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from uav_vloc.nets.anchors import middle_px

_OUTSIDE_BGR = (110, 110, 110)


class Box(NamedTuple):
    x: float  # of the top left corner, in pixels
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, centre_px: NDArray, size_px: NDArray) -> "Box":
        return cls(*map(float, (*(centre_px - size_px / 2), *size_px)))

    @property
    def centre_px(self) -> NDArray:
        return np.array([self.x + self.w / 2, self.y + self.h / 2])

    @property
    def size_px(self) -> NDArray:
        return np.array([self.w, self.h], float)

    def within(self, width_px: int, height_px: int) -> "Box":
        """The part inside an image, which may be empty."""
        left, right = np.clip([self.x, self.x + self.w], 0, width_px).tolist()
        top, bottom = np.clip([self.y, self.y + self.h], 0, height_px).tolist()
        return Box(left, top, right - left, bottom - top)


def overlap(first: ArrayLike, second: ArrayLike) -> NDArray:
    """Intersection over union of boxes (..., 4) as x, y, w, h."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = np.maximum(far - np.maximum(a[..., :2], b[..., :2]), 0).prod(-1)
    return shared / (a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared)


def crop(bgr: NDArray, centre_px: NDArray, step_px: float | NDArray, side_px: int) -> NDArray:
    """A square whose `middle_px` lies on the centre. `step_px` is the image's pixels to one of
    the crop's, or a 2 x 2 matrix that maps the crop's offsets to the image's.
    """
    linear = step_px * np.eye(2) if np.ndim(step_px) == 0 else np.asarray(step_px)
    reach = np.abs(linear).sum(1) * (side_px / 2 + 3)
    low, high = (np.clip(centre_px + d, 0, bgr.shape[1::-1]).astype(int) for d in (-reach, reach))
    part, centre_px = bgr[low[1] : high[1] + 1, low[0] : high[0] + 1], centre_px - low
    if not part.size:
        return np.full((side_px, side_px, 3), _OUTSIDE_BGR, np.uint8)
    # Sampling alone would alias.
    while abs(np.linalg.det(linear)) > 3 and min(part.shape[:2]) > 1:
        rows, columns = np.array(part.shape[:2]) // 2
        even = part[: 2 * rows, : 2 * columns]
        part = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
        linear, centre_px = linear / 2, centre_px / 2
    shift = centre_px - 0.5 - linear.sum(1) * middle_px(side_px)
    return cv2.warpAffine(
        part,
        np.column_stack([linear, shift]),
        (side_px, side_px),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=_OUTSIDE_BGR,
    )
