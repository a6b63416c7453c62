"""The light backbone: MobileNetV2's first five stages, named as in ImageNet's checkpoint."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu6

_STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1))  # channels, blocks, stride
_EXPANSION = 6


class MobileNet(nn.Module):
    """Maps (B, 3, H, W) to two stages at stride 8. H and W are one over a multiple of 16.

    Dilating would take four times the work. So each deep stage is enlarged instead, and joined
    by the last stage of stride 8, which knows where the edges are.
    """

    channels = (32 + 64, 32 + 96)

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        self.blocks = nn.ModuleList([nn.Sequential(_Separable(32, 16))])
        inputs = 16
        for width, blocks, stride in _STAGES:
            rest = (_Inverted(width, width, 1) for _ in range(blocks - 1))
            self.blocks.append(nn.Sequential(_Inverted(inputs, width, stride), *rest))
            inputs = width

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        stages = [relu6(self.bn1(self.conv_stem(images)))]
        for block in self.blocks:
            stages.append(block(stages[-1]))
        fine, *deep = stages[-3:]
        enlarged = (interpolate(d, fine.shape[2:], None, "bilinear", True) for d in deep)
        return tuple(torch.cat([fine, cells], 1) for cells in enlarged)


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(inputs, inputs, 3, 1, 1, groups=inputs, bias=False)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv_pw = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)

    def forward(self, cells: Tensor) -> Tensor:
        return self.bn2(self.conv_pw(relu6(self.bn1(self.conv_dw(cells)))))


class _Inverted(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        wide = _EXPANSION * inputs
        self.conv_pw = nn.Conv2d(inputs, wide, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(wide)
        self.conv_dw = nn.Conv2d(wide, wide, 3, stride, 1, groups=wide, bias=False)
        self.bn2 = nn.BatchNorm2d(wide)
        self.conv_pwl = nn.Conv2d(wide, outputs, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(outputs)
        self.residual = inputs == outputs

    def forward(self, cells: Tensor) -> Tensor:
        wide = relu6(self.bn2(self.conv_dw(relu6(self.bn1(self.conv_pw(cells))))))
        narrow = self.bn3(self.conv_pwl(wide))
        return cells + narrow if self.residual else narrow
