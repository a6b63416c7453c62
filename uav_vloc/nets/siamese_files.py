"""The tracker's network to and from its file of weights, and to the graphs that runners take."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.nets.backbones import imagenet_backbone
from uav_vloc.nets.export import export_onnx
from uav_vloc.nets.siamese import AttentionSiamRpn
from uav_vloc.nets.tracker_graphs import backbone_of, graph_paths
from uav_vloc.settings import Settings

_BACKBONE = "embed.backbone."


def untrained(backbone: str, settings: Settings) -> AttentionSiamRpn:
    """ImageNet's backbone under random heads."""
    published = load_file(imagenet_backbone(backbone, settings))
    torch.manual_seed(0)
    model = AttentionSiamRpn(backbone)
    trunk = model.embed.backbone
    trunk.load_state_dict({name: published[name] for name in trunk.state_dict()})
    return model


def write_weights(model: AttentionSiamRpn, path: Path) -> None:
    """In FP16, and without ResNet-50, which training leaves as ImageNet's."""
    tensors = {
        name: tensor.half().contiguous() if tensor.ndim > 1 else tensor
        for name, tensor in _own_tensors(model).items()
    }
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, {"backbone": model.backbone_name}))


def read_weights(path: Path, settings: Settings) -> AttentionSiamRpn:
    backbone, tensors = backbone_of(path), load_file(path)
    model = AttentionSiamRpn(backbone) if backbone == "light" else untrained(backbone, settings)
    shapes = {name: tensor.shape for name, tensor in _own_tensors(model).items()}
    if shapes != {name: t.shape for name, t in tensors.items() if t.float().isfinite().all()}:
        raise InputError(f"{path}: does not hold finite weights for each layer of the tracker")
    model.load_state_dict(tensors, strict=False)
    return model.eval()


def export_graphs(model: AttentionSiamRpn, stem: Path) -> None:
    """Writes STEM.embed.onnx and STEM.heads.onnx."""
    embed, heads = graph_paths(stem)
    layout, cells = model.layout, model.layout.search_cells
    export_onnx(model.embed.eval(), embed, (1, 3, layout.search_px, layout.search_px))
    shape = (1, 2 * layout.channels, cells + layout.kernel_cells, cells)
    export_onnx(_StackedHeads(model).eval(), heads, shape)


def _own_tensors(model: AttentionSiamRpn) -> dict[str, Tensor]:
    whole = model.backbone_name == "light"
    return {n: t for n, t in model.state_dict().items() if whole or not n.startswith(_BACKBONE)}


class _StackedHeads(nn.Module):
    """A runner has one input: the search crop's cells, with the template's under their left end."""

    def __init__(self, model: AttentionSiamRpn) -> None:
        super().__init__()
        self.heads, self.side = model.heads, model.layout.kernel_cells

    def forward(self, stacked: Tensor) -> Tensor:
        return self.heads(stacked[:, :, -self.side :, : self.side], stacked[:, :, : -self.side])
