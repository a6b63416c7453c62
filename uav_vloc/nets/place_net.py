"""ResNet-50 pooled to one descriptor of a place, and its file of weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.nets.backbones import imagenet_backbone
from uav_vloc.nets.resnet import ResNet50
from uav_vloc.settings import Settings

DESCRIPTOR_VALUES = 512


class PooledResNet(ResNet50):
    """Maps (B, 3, H, W) to (B, 2048, 1, 1), with ImageNet's strides in place of dilation."""

    def __init__(self) -> None:
        super().__init__()
        for stage in (self.layer3, self.layer4):
            for name, layer in stage.named_modules():
                if isinstance(layer, nn.Conv2d):
                    layer.dilation, layer.padding = (1, 1), (layer.kernel_size[0] // 2,) * 2
                    if name in ("0.conv2", "0.downsample.0"):
                        layer.stride = (2, 2)

    def forward(self, images: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(images)[1].mean((2, 3), keepdim=True)


class PlaceNet(nn.Module):
    """Maps `imagenet_input` (B, 3, H, W) to (B, 512, 1, 1)."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = PooledResNet()
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(ResNet50.channels[1], DESCRIPTOR_VALUES, bias=False),
            nn.BatchNorm1d(DESCRIPTOR_VALUES),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.trunk(images))[..., None, None]


def untrained(settings: Settings) -> PlaceNet:
    """ImageNet's trunk under a random head."""
    published = load_file(imagenet_backbone("resnet50", settings))
    torch.manual_seed(0)
    model = PlaceNet()
    model.trunk.load_state_dict({name: published[name] for name in model.trunk.state_dict()})
    return model.eval()


def write_weights(model: PlaceNet, side_px: int, path: Path, *, with_trunk: bool) -> None:
    tensors = {
        name: tensor.half().contiguous() if tensor.ndim > 1 else tensor
        for name, tensor in model.state_dict().items()
        if with_trunk or name.startswith("head.")
    }
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, {"side_px": str(side_px)}))


def read_weights(path: Path, settings: Settings) -> PlaceNet:
    """A file with no trunk stands on ImageNet's."""
    tensors = load_file(path)
    with_trunk = any(name.startswith("trunk.") for name in tensors)
    model = PlaceNet() if with_trunk else untrained(settings)
    wanted = {n: t.shape for n, t in model.state_dict().items() if with_trunk or "trunk." not in n}
    if wanted != {name: t.shape for name, t in tensors.items() if t.float().isfinite().all()}:
        raise InputError(f"{path}: does not hold finite weights for each layer of a place network")
    model.load_state_dict(tensors, strict=False)
    return model.eval()
