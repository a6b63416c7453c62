"""VGG-16's convolutions, at full or reduced width, and the descriptor built on conv3_3."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uav_vloc.nets.layers import CONV3_3, POOL, VGG16

THIN = (16, 16, POOL, 32, 32, POOL, 64, 96, 96)
DESCRIPTOR_CHANNELS = 32
_CENTRING_CELLS = 17


class Vgg(nn.Module):
    """Maps (B, 3, H, W) to (B, C, H / stride, W / stride).

    Parameters are named as in the published ImageNet checkpoint.
    """

    def __init__(self, layers: Sequence[int] = VGG16[:CONV3_3]) -> None:
        super().__init__()
        self.features = nn.Sequential()
        self.channels = 3
        for width in layers:
            if width == POOL:
                self.features.append(nn.MaxPool2d(2))
            else:
                self.features.append(nn.Conv2d(self.channels, width, 3, padding=1))
                self.features.append(nn.ReLU(inplace=True))
                self.channels = width

    def forward(self, images: Tensor) -> Tensor:
        return self.features(images)


class Descriptor(nn.Module):
    """Maps contrast-normalised images (B, 3, H, W) to cells (B, 32, H / 4, W / 4).

    A cell's length is below 1 and says how much it can be trusted.
    """

    def __init__(self, *, imagenet: bool) -> None:
        super().__init__()
        self.imagenet = imagenet
        self.trunk = Vgg() if imagenet else Vgg(THIN)
        self.projection = nn.Conv2d(self.trunk.channels, DESCRIPTOR_CHANNELS, 1)

    def forward(self, images: Tensor) -> Tensor:
        cells = self.projection(self.activations(images))
        if self.imagenet:
            cells = centre(cells)
        return cells / torch.sqrt((cells * cells).sum(1, keepdim=True) + 1.0)

    def activations(self, images: Tensor) -> Tensor:
        """What the projection sees. The root evens out ImageNet's heavy-tailed responses."""
        features = self.trunk(images)
        return torch.sqrt(features) if self.imagenet else features


def centre(cells: Tensor) -> Tensor:
    """Removes the local mean: what a whole neighbourhood shares does not place a cell."""
    reach = _CENTRING_CELLS // 2
    return cells - nn.functional.avg_pool2d(
        cells, _CENTRING_CELLS, stride=1, padding=reach, count_include_pad=False
    )
