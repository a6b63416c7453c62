"""A template and an image, zoomed alike to the size that a method works best at."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.taps import MAX_SIDE_PX, STEP_PX

_LARGEST_TEMPLATE_PX = 48  # the root of its area; more detail only costs time
_MOST = 2.0


@dataclass(frozen=True)
class Zoom:
    """The template's sides become multiples of STEP_PX, so x and y differ a little."""

    xy: NDArray

    @classmethod
    def choose(
        cls, template: tuple[int, ...], image: tuple[int, ...], image_px: int, fewest_px: int
    ) -> "Zoom":
        """Shrinks the image towards an area of `image_px`, but no template below `fewest_px`.

        A smaller template is enlarged towards that, while the image stays within that area.
        """
        size_px = np.array(template[1::-1])
        root_px, affordable = math.sqrt(size_px.prod()), math.sqrt(image_px / math.prod(image[:2]))
        wanted = np.clip(root_px, fewest_px, _LARGEST_TEMPLATE_PX) / root_px
        factor = min(wanted, _MOST, max(affordable, min(1.0, fewest_px / root_px)))
        return cls(np.maximum(np.rint(size_px * factor / STEP_PX), 1) * STEP_PX / size_px)

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether the network takes the zoomed picture, with a template's margins."""
        return max(self.size_px(shape)) + 2 * STEP_PX <= MAX_SIDE_PX

    def size_px(self, shape: tuple[int, ...]) -> list[int]:
        """Width and height of a zoomed picture, whose last row and column fill up a step."""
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
