"""ImageNet's VGG-16 as published, with no projection: the features of QATM and of `match`."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from uav_vloc.nets.imagenet import imagenet_input
from uav_vloc.nets.layers import POOL, VGG16, receptive_field_px, stride_px
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.weights import vgg_graph
from uav_vloc.settings import Settings

_WINDOW_PX = 512  # with its margins, within every runner's limit


def cells_shape(image_shape: tuple[int, ...], layer: int) -> tuple[int, int, int]:
    channels = next(width for width in reversed(VGG16[:layer]) if width != POOL)
    return image_shape[0] // stride_px(layer), image_shape[1] // stride_px(layer), channels


@dataclass(frozen=True)
class PlainVgg:
    runner: Runner
    layer: int  # as nets.layers numbers them

    @classmethod
    def open(cls, layer: int, settings: Settings) -> "PlainVgg":
        return cls(open_runner(vgg_graph(layer, settings), settings), layer)

    @property
    def stride_px(self) -> int:
        return stride_px(self.layer)

    def cells(self, bgr: NDArray) -> NDArray[np.float32]:
        """Maps (H, W, 3) grey levels to the layer's output, (H // stride, W // stride, C).

        Windows overlap by what a cell can see, so the result is that of one pass.
        """
        stride = self.stride_px
        cells = np.empty(cells_shape(bgr.shape, self.layer), np.float32)
        step = _WINDOW_PX // stride
        margin = -(-receptive_field_px(self.layer) // (2 * stride))
        corners = list(product(*(range(0, side, step) for side in cells.shape[:2])))
        for row, column in tqdm(corners, "VGG-16", leave=False, disable=None, delay=2):
            top, left = max(row - margin, 0), max(column - margin, 0)
            bottom, right = row + step + margin, column + step + margin
            window = bgr[top * stride : bottom * stride, left * stride : right * stride]
            output = self.runner(imagenet_input(window[None]))[0]
            inner = output[:, row - top :, column - left :][:, :step, :step]
            cells[row : row + step, column : column + step] = inner.transpose(1, 2, 0)
        return cells
