"""Attention-SiamRPN+: a backbone, channel attention, depthwise correlation and RPN heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uav_vloc.nets.anchors import FILTER_CHANNELS, LAYOUTS, RATIOS, Layout
from uav_vloc.nets.imagenet import MEAN_RGB, SPREAD_RGB
from uav_vloc.nets.mobilenet import MobileNet
from uav_vloc.nets.resnet import ResNet50

_SQUEEZE = 16


class AttentionSiamRpn(nn.Module):
    """In two parts, since any crop's cells can serve as a template for later ones."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone_name = backbone
        self.layout = LAYOUTS[backbone]
        self.embed = Embed(MobileNet() if backbone == "light" else ResNet50(), self.layout)
        self.heads = Heads(self.layout)


class Embed(nn.Module):
    """Maps RGB grey levels (B, 3, H, W) to cells (B, 2 C + F, H / 8, W / 8).

    Each of the two stages has C channels. The last F are the online filter's, of length 1.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: MobileNet | ResNet50, layout: Layout) -> None:
        super().__init__()
        self.backbone = backbone
        self.necks = nn.ModuleList(
            nn.Sequential(_Attention(inputs), _projection(inputs, layout.channels))
            for inputs in backbone.channels
        )
        self.for_filter = _projection(sum(backbone.channels), FILTER_CHANNELS)
        for name, values in (("mean", MEAN_RGB), ("spread", SPREAD_RGB)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.cells(self.stages(images)), 1)

    def stages(self, images: Tensor) -> Sequence[Tensor]:
        return self.backbone((images - self.mean) / self.spread)

    def cells(self, stages: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Those for the heads, and those for the filter."""
        plain = self.for_filter(torch.cat(list(stages), 1))
        unit = plain / torch.sqrt((plain * plain).sum(1, keepdim=True) + 1e-3)
        necks = [neck(stage) for neck, stage in zip(self.necks, stages, strict=True)]
        return torch.cat(necks, 1), unit


class Heads(nn.Module):
    """Maps a template's middle (B, 2 C, k, k) and a search crop (B, 2 C, h, w) to (B, 5 A, h, w).

    The five, for each of A anchors: the logit that it is the target; the box's shift in x and y,
    in the anchor's widths and heights; the logarithms of its width and height over the anchor's.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.channels = layout.channels
        self.stages = nn.ModuleList(_Rpn(layout.channels) for _ in range(2))
        self.fusion = nn.Parameter(torch.zeros(2, 2))  # branch, stage

    def forward(self, kernel: Tensor, search: Tensor) -> Tensor:
        parts = (cells.split(self.channels, 1) for cells in (correlate(kernel, search), search))
        outputs = [rpn(*part) for rpn, *part in zip(self.stages, *parts, strict=True)]
        branches = zip(self.fusion.softmax(1), *outputs, strict=True)
        return torch.cat([share[0] * one + share[1] * other for share, one, other in branches], 1)


def correlate(kernel: Tensor, search: Tensor) -> Tensor:
    """Depthwise: each channel of each search crop with the same channel of its own template."""
    batch, channels, side, _ = map(int, kernel.shape)
    scores = nn.functional.conv2d(
        search.reshape(1, batch * channels, *search.shape[2:]),
        kernel.reshape(batch * channels, 1, side, side) / side**2,
        padding=side // 2,
        groups=batch * channels,
    )
    return scores.reshape(search.shape)


class _Attention(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(channels // _SQUEEZE, 16)
        self.gate = nn.Sequential(
            nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1), nn.Sigmoid()
        )

    def forward(self, cells: Tensor) -> Tensor:
        return cells * self.gate(cells.mean((2, 3), keepdim=True))


class _Rpn(nn.Module):
    """Sees the search cells beside the correlation, which has blurred the target's edges."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.level = nn.BatchNorm2d(channels)
        self.mix = nn.Sequential(_projection(2 * channels, channels), nn.ReLU())
        self.classes = _branch(channels, len(RATIOS))
        self.boxes = _branch(channels, 4 * len(RATIOS))

    def forward(self, correlation: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.mix(torch.cat([self.level(correlation), search], 1))
        return self.classes(mixed), self.boxes(mixed)


def _projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _branch(channels: int, outputs: int) -> nn.Module:
    layers = nn.Sequential()
    for _ in range(2):
        layers.append(nn.Conv2d(channels, channels, 5, padding=2, groups=channels, bias=False))
        layers.append(_projection(channels, channels))
        layers.append(nn.ReLU())
    return layers.append(nn.Conv2d(channels, outputs, 1))
