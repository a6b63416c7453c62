"""Four layers of ImageNet's VGG-16 from one pass, on one grid of cells."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.imagenet import imagenet_input, imagenet_vgg
from uav_vloc.nets.layers import CELL_PX, VGG16, stride_px
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.weights import cached_graph
from uav_vloc.settings import Settings

if TYPE_CHECKING:
    from torch import nn

TAPS = {"conv1_2": 2, "conv2_2": 5, "conv3_3": 9, "conv4_3": 13}  # as nets.layers numbers them
DEEPEST = max(TAPS.values())
STEP_PX = stride_px(DEEPEST)
MAX_SIDE_PX = 1024


@dataclass(frozen=True)
class VggTaps:
    runner: Runner

    @classmethod
    def open(cls, settings: Settings) -> "VggTaps":
        def model() -> "nn.Module":
            vgg = imagenet_vgg(DEEPEST, settings)

            from uav_vloc.nets.tapped import Tapped

            return Tapped(vgg, tuple(TAPS.values())).eval()

        return cls(open_runner(cached_graph("vgg16", "taps", model), settings))

    def cells(self, bgr: NDArray) -> dict[str, NDArray[np.float32]]:
        """Maps (H, W, 3), in multiples of STEP_PX, to each layer's (H / 4, W / 4, C)."""
        cells = self.runner(imagenet_input(bgr[None]))[0].transpose(1, 2, 0)
        ends = np.cumsum([VGG16[layer - 1] for layer in TAPS.values()])
        return dict(zip(TAPS, np.split(cells, ends[:-1], 2), strict=True))

    def template_cells(self, bgr: NDArray) -> dict[str, NDArray[np.float32]]:
        """As `cells`, with the rim drawn out so that the network does not take it for an edge."""
        padded = cv2.copyMakeBorder(bgr, STEP_PX, STEP_PX, STEP_PX, STEP_PX, cv2.BORDER_REPLICATE)
        inner = slice(STEP_PX // CELL_PX, -STEP_PX // CELL_PX)
        return {layer: cells[inner, inner] for layer, cells in self.cells(padded).items()}
