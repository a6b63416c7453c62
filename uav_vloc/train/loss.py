"""How badly a descriptor places patches of each view among all the map crops of a batch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uav_vloc.matching.detail import FAINT_ENERGY, NEIGHBOURHOOD_CELLS
from uav_vloc.train.batches import Batch, Kind, Patches

_TARGET_SIGMA_CELLS = 0.45
_DRIFT_WEIGHT = 2.0
_CPU_HAS_BFLOAT16 = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def batch_loss(
    model: nn.Module, batch: Batch, kinds: Sequence[Kind], log_sharpness: Tensor
) -> Tensor:
    device = log_sharpness.device
    with _reduced_precision(device):
        maps, views = (
            model(images.to(device, torch.float, True, memory_format=torch.channels_last)).float()
            for images in (batch.maps, batch.views)
        )
    cells = {False: (maps, views)}
    if any(kind.of_detail for kind in kinds):
        valid = batch.valid.to(device, non_blocking=True)
        cells[True] = detail(maps, torch.ones_like(maps[:1, :1])), detail(views, valid)
    losses = [
        _placing_loss(*cells[kind.of_detail], patches, sharpness)
        for kind, patches, sharpness in zip(kinds, batch.patches, log_sharpness.exp(), strict=True)
    ]
    # Zero mean, so that a hole in the map scores as wrong ground does, and no worse.
    drift = sum(each.mean((0, 2, 3)).square().sum() for each in (maps, views))
    return torch.stack(losses).mean() + _DRIFT_WEIGHT * drift


def detail(cells: Tensor, valid: Tensor) -> Tensor:
    """`matching.detail.detail` with gradients, for cells (B, C, H, W) and a mask (B, 1, H, W)."""
    rows, columns = (
        ((axis[:, None] - axis).abs() <= NEIGHBOURHOOD_CELLS // 2).float()
        for axis in (torch.arange(side, device=cells.device) for side in cells.shape[2:])
    )
    mean = (rows @ (cells * valid) @ columns) / (rows @ valid @ columns).clamp(min=1)
    centred = (cells - mean) * valid
    return centred / torch.sqrt(centred.square().sum(1, keepdim=True) + FAINT_ENERGY)


def _placing_loss(maps: Tensor, views: Tensor, patches: Patches, sharpness: Tensor) -> Tensor:
    """Cross-entropy of where each patch lies, over every position in every map crop."""
    cells, pair, truth_cells = (each.to(maps.device, non_blocking=True) for each in patches)
    count, side, _ = cells.shape
    flat = views.permute(0, 2, 3, 1).flatten(0, 2)
    kernels = flat.index_select(0, cells.flatten()).unflatten(0, cells.shape).permute(0, 3, 1, 2)
    with _reduced_precision(maps.device):
        logits = nn.functional.conv2d(maps, kernels * (sharpness / side**2))
    offsets = torch.arange(logits.shape[2], device=maps.device) - truth_cells[..., None]
    along = torch.softmax(-0.5 * (offsets / _TARGET_SIGMA_CELLS) ** 2, -1)
    target = (along[:, 1, :, None] * along[:, 0, None, :]).flatten(1)
    logits = logits.permute(0, 2, 3, 1).flatten(1, 2).float()  # (pair, position, patch)
    own = logits.gather(0, pair.expand(1, logits.shape[1], count))[0].T
    return (logits.flatten(0, 1).logsumexp(0) - (own * target).sum(1)).mean()


def _reduced_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, device.type == "cuda" or _CPU_HAS_BFLOAT16)
