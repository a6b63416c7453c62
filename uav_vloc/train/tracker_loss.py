"""The tracker's loss: the paper's, and one that makes cells which suit the online filter."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import fold, pad, smooth_l1_loss, softplus

from uav_vloc.nets.anchors import (
    FILTER_CELLS,
    FILTER_RIDGE,
    FILTER_SIGMA_CELLS,
    STRIDE_PX,
)
from uav_vloc.nets.siamese import AttentionSiamRpn

_BOX_WEIGHT = 1.2
_HARD_NEGATIVES = 16
_SHARPNESS = 10.0


def pair_losses(
    model: AttentionSiamRpn,
    anchors_px: Tensor,
    stages: Sequence[Tensor],
    boxes_px: Tensor,
    present: Tensor,
) -> Tensor:
    """Class, box and filter loss. `stages` are the backbone's: B references, B search crops."""
    middle = model.layout.kernel
    with torch.autocast(present.device.type, torch.bfloat16, enabled=present.is_cuda):
        for_heads, for_filter = map(_channels_last, model.embed.cells(stages))
        reference, search = for_heads.chunk(2)
        outputs = model.heads(reference[..., middle, middle], search)
    outputs = outputs.float().reshape(len(search), 5, -1)
    return torch.stack(
        [
            *_rpn_losses(outputs, anchors_px.flatten(1), boxes_px[..., None], present),
            _filter_loss(for_filter.float(), anchors_px[:2, 0], boxes_px, present),
        ]
    )


def _channels_last(cells: Tensor) -> Tensor:
    """Keeps the gradient channels last as well: a batch norm is ten times slower on a mixture."""
    cells.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
    return cells


def _rpn_losses(
    outputs: Tensor, anchors: Tensor, boxes: Tensor, present: Tensor
) -> tuple[Tensor, Tensor]:
    centre, size = boxes[:, :2], boxes[:, 2:]
    reach = (size + anchors[2:]) / 2 - (centre - anchors[:2]).abs()
    shared = torch.minimum(reach, torch.minimum(size, anchors[2:])).clamp(min=0).prod(1)
    overlap = shared / (size.prod(1) + anchors[2:].prod(0) - shared)
    # A thin or small box overlaps no anchor by the usual 0.6.
    bar = (0.85 * overlap.amax(1, keepdim=True)).clamp(max=0.6)
    positive, near = (_shares((overlap >= share * bar) & present[:, None]) for share in (1, 0.75))
    negative = (overlap < bar / 2) | ~present[:, None]

    wrong = softplus(outputs[:, 0]) * negative
    missed = (softplus(-outputs[:, 0]) * positive).sum(1)
    classes = missed + wrong.topk(_HARD_NEGATIVES)[0].mean(1) + wrong.mean(1)
    wanted = torch.cat([(centre - anchors[:2]) / anchors[2:], (size / anchors[2:]).log()], 1)
    errors = smooth_l1_loss(outputs[:, 1:], wanted, reduction="none", beta=0.03).sum(1)
    return classes.mean() / 2, _BOX_WEIGHT * (errors * (positive + near)).sum(1).mean()


def _shares(chosen: Tensor) -> Tensor:
    return chosen / chosen.sum(1, keepdim=True).clamp(min=1)


def _filter_loss(cells: Tensor, grid_px: Tensor, boxes_px: Tensor, present: Tensor) -> Tensor:
    """Fits the filter to each reference in closed form, and scores it on the search crop."""
    side, rim = cells.shape[-1], FILTER_CELLS // 2
    reference, search = (cells / FILTER_CELLS).permute(0, 2, 3, 1).chunk(2)
    grid = grid_px.flatten(1) / STRIDE_PX
    # Every cell near the target and a quarter of the others, which keeps the system small.
    rank = (grid % 2).sum(0).clamp(max=1) * grid.abs().amax(0)
    used = rank.argsort(stable=True)[: (side // 2 + 1) ** 2 + 16]
    numbers = torch.arange((side + 2 * rim) ** 2, device=cells.device).reshape(side + 2 * rim, -1)
    windows = numbers.unfold(0, FILTER_CELLS, 1).unfold(1, FILTER_CELLS, 1).flatten(0, 1)[used]
    padded = pad(reference, (0, 0, rim, rim, rim, rim)).flatten(1, 2)
    samples = padded.index_select(1, windows.flatten()).reshape(len(padded), len(used), -1)
    gram = samples @ samples.mT + FILTER_RIDGE * torch.eye(len(used), device=cells.device)
    labels = _bell(grid[None, :, used]).expand(len(gram), -1)[..., None]
    weights = torch.linalg.solve_ex(gram, labels)[0].mT @ samples
    taps = weights.reshape(len(gram), FILTER_CELLS**2, -1).flip(1) @ search.flatten(1, 2).mT
    response = fold(taps, (side, side), FILTER_CELLS, padding=rim).flatten(1)

    wanted = _bell(grid - boxes_px[:, :2, None] / STRIDE_PX) * present[:, None]
    error = torch.where(wanted < 0.05, (response - wanted).relu(), response - wanted)
    peaked = wanted**2 / (wanted**2).sum(1, keepdim=True).clamp(min=1e-6)
    ranking = -(peaked * (_SHARPNESS * response).log_softmax(1)).sum(1)
    return (0.2 * (error**2).sum(1) + 0.2 * ranking).mean()


def _bell(offsets_cells: Tensor) -> Tensor:
    return torch.exp(-(offsets_cells**2).sum(1) / (2 * FILTER_SIGMA_CELLS**2))
