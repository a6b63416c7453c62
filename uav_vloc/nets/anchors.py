"""The tracker's crops, cells and anchor boxes, readable without importing torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

STRIDE_PX = 8
RATIOS = (1 / 3, 1 / 2, 1, 2, 3)  # of the anchors' height to their width
# The online filter, for which the network learns cells of their own.
FILTER_CHANNELS = 32
FILTER_CELLS = 5
FILTER_RIDGE = 0.1
FILTER_SIGMA_CELLS = 1.0


@dataclass(frozen=True)
class Layout:
    template_px: int  # the target with its context; it lies in the middle of a search crop
    search_px: int
    kernel_cells: int  # the side of the template's middle, which is correlated
    channels: int  # of each of the two stages

    @property
    def search_cells(self) -> int:
        return -(-self.search_px // STRIDE_PX)

    @cached_property
    def anchors_px(self) -> NDArray[np.float32]:
        """(4, A, h, w): centre x and y from the search crop's middle, width and height."""
        offsets = np.arange(self.search_cells) * STRIDE_PX - middle_px(self.search_px)
        ratio, y, x = np.meshgrid(RATIOS, offsets, offsets, indexing="ij")
        side = self.template_px / 2
        return np.stack([x, y, side / ratio**0.5, side * ratio**0.5]).astype(np.float32)

    def step_px(self, size_px: NDArray) -> float:
        """Frame pixels to a crop's pixel, for a target of this width and height."""
        width, height = size_px + size_px.mean()
        return float(np.sqrt(width * height)) / self.template_px

    @property
    def kernel(self) -> slice:
        """The rows, and the columns, of a crop's cells that serve as a template."""
        first = middle_px(self.search_px) // STRIDE_PX - self.kernel_cells // 2
        return slice(first, first + self.kernel_cells)


LAYOUTS = {"light": Layout(81, 145, 5, 48), "resnet50": Layout(127, 255, 7, 256)}


def middle_px(side_px: int) -> int:
    """The pixel on which a crop is centred: the nearest to its middle that has a cell on it."""
    return round(side_px / 2 / STRIDE_PX) * STRIDE_PX
