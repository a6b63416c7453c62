"""ResNet-50 at stride 8, as SiamRPN++ has it. Parameters are named as in ImageNet's checkpoint."""

from torch import Tensor, nn


class ResNet50(nn.Module):
    """Maps (B, 3, H, W) to conv4 and conv5, which are dilated where ImageNet's are strided."""

    channels = (1024, 2048)

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = _stage(64, 64, blocks=3)
        self.layer2 = _stage(256, 128, blocks=4, stride=2)
        self.layer3 = _stage(512, 256, blocks=6, dilation=2)
        self.layer4 = _stage(1024, 512, blocks=3, dilation=4)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        stem = nn.functional.max_pool2d(self.bn1(self.conv1(images)).relu(), 3, 2, 1)
        conv4 = self.layer3(self.layer2(self.layer1(stem)))
        return conv4, self.layer4(conv4)


def _stage(inputs: int, width: int, blocks: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    first = _Bottleneck(inputs, width, stride, max(1, dilation // 2))
    rest = (_Bottleneck(4 * width, width, 1, dilation) for _ in range(blocks - 1))
    return nn.Sequential(first, *rest)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, dilation, dilation, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.append(nn.Conv2d(inputs, 4 * width, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(4 * width))

    def forward(self, cells: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(cells)).relu())).relu()
        return (self.bn3(self.conv3(inner)) + self.downsample(cells)).relu()
