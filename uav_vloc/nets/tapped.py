"""A VGG that gives several of its layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uav_vloc.nets.layers import CELL_PX, stride_px
from uav_vloc.nets.vgg import Vgg


class Tapped(nn.Module):
    """Maps (B, 3, H, W) to these layers' channels, one after another, on cells of CELL_PX."""

    def __init__(self, vgg: Vgg, layers: Sequence[int]) -> None:
        super().__init__()
        self.vgg, self.layers = vgg, layers

    def forward(self, cells: Tensor) -> Tensor:
        taps, layer = [], 0
        for module in self.vgg.features:
            cells = module(cells)
            if isinstance(module, nn.Conv2d):  # a layer ends with its ReLU or its pooling
                continue
            layer += 1
            if layer in self.layers:
                taps.append(_on_cells(cells, stride_px(layer)))
        return torch.cat(taps, 1)


def _on_cells(cells: Tensor, stride: int) -> Tensor:
    if stride > CELL_PX:
        return nn.functional.interpolate(cells, scale_factor=stride / CELL_PX, mode="bilinear")
    return nn.functional.avg_pool2d(cells, CELL_PX // stride) if stride < CELL_PX else cells
