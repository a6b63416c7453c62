"""Trains the thin descriptor to find a view's cells among those of many map crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import trange

from uav_vloc.files import replacing
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.nets.vgg import Descriptor
from uav_vloc.recordings.places import Place
from uav_vloc.train.augment import Pair, make_pair

_BATCH = 12
# Side in cells, and patches drawn a step. Cells serve QATM; larger patches serve correlation.
_PATCHES = ((1, 512), (3, 192), (7, 64))
_TARGET_SIGMA_CELLS = 0.45
_DRIFT_WEIGHT = 2.0
_CHECKPOINT_STEPS = 250
_BFLOAT16 = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def train_thin(places: Sequence[Place], steps: int, checkpoint: Path) -> Descriptor:
    """Resumes from the checkpoint if there is one."""
    torch.manual_seed(0)
    model = _with_batch_norm(Descriptor(imagenet=False))
    log_sharpness = nn.Parameter(torch.log(torch.tensor([10.0, 16.0, 26.0])))
    model.register_parameter("log_sharpness", log_sharpness)
    decayed = [p for p in model.parameters() if p.ndim > 1]
    others = [p for p in model.parameters() if p.ndim == 1]
    optimiser = torch.optim.AdamW([{"params": decayed}, {"params": others, "weight_decay": 0.0}],
                                  weight_decay=0.05, betas=(0.9, 0.98))  # fmt: skip
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]
    images = [[np.ascontiguousarray(d[..., :3]) for d in place.dates_bgra] for place in places]
    # Slightly more than in proportion to area: large rasters repeat less within themselves.
    share = np.array([dates[0].size for dates in images], float) ** 1.5
    progress = trange(done, steps, initial=done, total=steps, desc="training", mininterval=5)
    mean_loss = 0.0
    for step in progress:
        rng = np.random.default_rng(step)
        turn_deg = rng.uniform(0, 360)  # shared, so that parallel streets are hard negatives
        chosen = rng.choice(len(places), _BATCH, p=share / share.sum())
        loss = _loss(
            model, [make_pair(images[i], turn_deg, rng) for i in chosen], log_sharpness, rng
        )
        for group in optimiser.param_groups:
            group["lr"] = 4e-3 * min((step + 1) / 100, 1.0, (steps - step) / (0.6 * steps))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        mean_loss += 0.01 * (loss.item() - mean_loss)
        progress.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as draft:
                torch.save({**state, "step": step + 1}, draft)
    del model.log_sharpness
    return _without_batch_norm(model.eval())


def _with_batch_norm(model: Descriptor) -> Descriptor:
    layers = model.trunk.features
    for index, layer in enumerate(layers):
        if isinstance(layer, nn.Conv2d):
            layer.bias = None
            layers[index] = nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels))
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _without_batch_norm(model: Descriptor) -> Descriptor:
    layers = model.trunk.features
    for index, layer in enumerate(layers):
        if isinstance(layer, nn.Sequential):
            layers[index] = fuse_conv_bn_eval(*layer)  # type: ignore[type-var, arg-type]
    return model


def _loss(
    model: Descriptor, pairs: Sequence[Pair], log_sharpness: Tensor, rng: np.random.Generator
) -> Tensor:
    """Cross-entropy of where each view patch lies, over every position in every map crop."""
    with torch.autocast("cpu", enabled=_BFLOAT16):
        maps = model(_stack([pair.map_input for pair in pairs])).float()
        views = model(_stack([pair.view_input for pair in pairs])).float()
    valid = np.stack([pair.view_valid[2::CELL_PX, 2::CELL_PX] for pair in pairs])
    map_from_view_px = np.stack([pair.map_from_view_px for pair in pairs])
    total = torch.zeros(())
    for (side, count), sharpness in zip(_PATCHES, log_sharpness.exp(), strict=True):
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
        view_px = np.stack(
            [column * CELL_PX + middle_px, row * CELL_PX + middle_px, 0 * row + 1], 1
        )
        truth = (np.einsum("nij,nj->ni", map_from_view_px[sample], view_px) - middle_px) / CELL_PX
        offsets = np.arange(logits.shape[1]) - truth[..., None]
        along = torch.softmax(
            torch.from_numpy(-0.5 * (offsets / _TARGET_SIGMA_CELLS) ** 2).float(), -1
        )
        target = along[:, 1, :, None] * along[:, 0, None, :]
        own = logits[sample, :, :, np.arange(count)]
        total = total + (logits.flatten(0, 2).logsumexp(0) - (own * target).sum((1, 2))).mean()
    # Zero mean, so that a hole in the map scores as wrong ground does, and no worse.
    drift = sum(cells.mean((0, 2, 3)).square().sum() for cells in (maps, views))
    return total / len(_PATCHES) + _DRIFT_WEIGHT * drift


def _stack(images: Sequence[NDArray]) -> Tensor:
    return torch.from_numpy(np.stack(images)).contiguous(memory_format=torch.channels_last)
