"""A template and an image, zoomed alike to the size that a method works best at."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.taps import STEP_PX


@dataclass(frozen=True)
class Zoom:
    """The template's sides become multiples of STEP_PX, so x and y differ a little."""

    xy: NDArray

    @classmethod
    def by(cls, factor: float, template_shape: tuple[int, ...]) -> "Zoom":
        size_px = np.array(template_shape[1::-1])
        return cls(np.maximum(np.rint(size_px * factor / STEP_PX), 1) * STEP_PX / size_px)

    def size_px(self, shape: tuple[int, ...]) -> list[int]:
        """Width and height of a zoomed picture, with its last row and column repeated."""
        return [math.ceil(round(side) / STEP_PX) * STEP_PX for side in self.xy * shape[1::-1]]

    def of(self, bgr: NDArray) -> NDArray:
        method = cv2.INTER_AREA if self.xy.max() < 1 else cv2.INTER_LINEAR
        zoomed = cv2.resize(bgr, None, fx=self.xy[0], fy=self.xy[1], interpolation=method)
        right, bottom = np.subtract(self.size_px(bgr.shape), zoomed.shape[1::-1])
        return cv2.copyMakeBorder(zoomed, 0, bottom, 0, right, cv2.BORDER_REPLICATE)

    def undone(self, heat: NDArray, stride_px: int, shape: tuple[int, int]) -> NDArray:
        """A zoomed pair's scores, for each pixel of the image that the box's corner can be on."""
        return cv2.warpAffine(
            heat.astype(np.float32),
            np.column_stack([np.diag(self.xy / stride_px), (0, 0)]),
            shape[::-1],
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
