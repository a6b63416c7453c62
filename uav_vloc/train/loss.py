"""How badly a descriptor places patches of each view among all the map crops of a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uav_vloc.matching.detail import FAINT_ENERGY, NEIGHBOURHOOD_CELLS
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.train.augment import Pair

_TARGET_SIGMA_CELLS = 0.45
_DRIFT_WEIGHT = 2.0
_BFLOAT16 = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())

Patches = Sequence[tuple[int, int, bool]]  # side in cells, how many, and whether of the detail


def batch_loss(
    model: nn.Module,
    pairs: Sequence[Pair],
    patches: Patches,
    log_sharpness: Tensor,
    rng: np.random.Generator,
) -> Tensor:
    with torch.autocast("cpu", enabled=_BFLOAT16):
        maps = model(_stack([pair.map_input for pair in pairs])).float()
        views = model(_stack([pair.view_input for pair in pairs])).float()
    valid = np.stack([pair.view_valid[2::CELL_PX, 2::CELL_PX] for pair in pairs])
    cells = {False: (maps, views)}
    if any(of_detail for _, _, of_detail in patches):
        mask = torch.from_numpy(valid[:, None]).float()
        cells[True] = detail(maps, torch.ones(1, 1, *maps.shape[2:])), detail(views, mask)
    map_from_view_px = np.stack([pair.map_from_view_px for pair in pairs])
    losses = [
        _placing_loss(*cells[of_detail], valid, map_from_view_px, side, count, sharpness, rng)
        for (side, count, of_detail), sharpness in zip(patches, log_sharpness.exp(), strict=True)
    ]
    # Zero mean, so that a hole in the map scores as wrong ground does, and no worse.
    drift = sum(each.mean((0, 2, 3)).square().sum() for each in (maps, views))
    return torch.stack(losses).mean() + _DRIFT_WEIGHT * drift


def detail(cells: Tensor, valid: Tensor) -> Tensor:
    """`matching.detail.detail` with gradients, for cells (B, C, H, W) and a mask (B, 1, H, W)."""
    rows, columns = (
        (
            (torch.arange(side)[:, None] - torch.arange(side)).abs() <= NEIGHBOURHOOD_CELLS // 2
        ).float()
        for side in cells.shape[2:]
    )
    mean = (rows @ (cells * valid) @ columns) / (rows @ valid @ columns).clamp(min=1)
    centred = (cells - mean) * valid
    return centred / torch.sqrt(centred.square().sum(1, keepdim=True) + FAINT_ENERGY)


def _placing_loss(
    maps: Tensor,
    views: Tensor,
    valid: NDArray,
    map_from_view_px: NDArray,
    side: int,
    count: int,
    sharpness: Tensor,
    rng: np.random.Generator,
) -> Tensor:
    """Cross-entropy of where each patch lies, over every position in every map crop."""
    half = side // 2
    starts = np.argwhere(valid[:, half : valid.shape[1] - half, half : valid.shape[2] - half])
    sample, row, column = starts[rng.choice(len(starts), count, replace=False)].T
    span = np.arange(side)
    patches = views.permute(0, 2, 3, 1)[
        sample[:, None, None],
        (row[:, None] + span)[:, :, None],
        (column[:, None] + span)[:, None],
    ].permute(0, 3, 1, 2)
    with torch.autocast("cpu", enabled=_BFLOAT16):
        logits = nn.functional.conv2d(maps, patches * (sharpness / side**2))
    logits = logits.float().permute(0, 2, 3, 1)
    middle_px = (CELL_PX * side - 1) / 2
    view_px = np.stack([column * CELL_PX + middle_px, row * CELL_PX + middle_px, 0 * row + 1], 1)
    truth = (np.einsum("nij,nj->ni", map_from_view_px[sample], view_px) - middle_px) / CELL_PX
    offsets = np.arange(logits.shape[1]) - truth[..., None]
    along = torch.softmax(torch.from_numpy(-0.5 * (offsets / _TARGET_SIGMA_CELLS) ** 2).float(), -1)
    target = along[:, 1, :, None] * along[:, 0, None, :]
    own = logits[sample, :, :, np.arange(count)]
    return (logits.flatten(0, 2).logsumexp(0) - (own * target).sum((1, 2))).mean()


def _stack(images: Sequence[NDArray]) -> Tensor:
    return torch.from_numpy(np.stack(images)).contiguous(memory_format=torch.channels_last)
