"""Trains the thin descriptor from random weights, on a GPU if there is one."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import tqdm

from uav_vloc.nets.vgg import Descriptor
from uav_vloc.train import loop
from uav_vloc.train.batches import Dates, Kind, draw_batch
from uav_vloc.train.loss import batch_loss

# The cells that propose a place, and the detail that tells it from its look-alikes.
KINDS = (
    *(Kind(1, 10, False, 12), Kind(3, 3, False, 18), Kind(7, 3, False, 30)),
    *(Kind(1, 10, True, 10), Kind(3, 6, True, 16), Kind(7, 4, True, 30)),
)
_LEARNING_RATE = 5e-3
_AREA_POWER = 2.0  # above 1, since large rasters repeat less within themselves


def train_thin(places: Sequence[Dates], steps: int, pairs: int, checkpoint: Path) -> Descriptor:
    """Resumes from the checkpoint if there is one."""
    device = loop.best_device()
    torch.manual_seed(0)
    model = _with_batch_norm(Descriptor(imagenet=False)).to(device)
    log_sharpness = torch.tensor([kind.sharpness for kind in KINDS], device=device).log()
    learned = nn.ModuleList([model, nn.ParameterList([log_sharpness])])
    (log_sharpness,) = learned[1].parameters()
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in learned.parameters() if p.ndim > 1], "weight_decay": 0.05},
            {"params": [p for p in learned.parameters() if p.ndim == 1], "weight_decay": 0.0},
        ],
        betas=(0.9, 0.98),
    )
    first = loop.resume(checkpoint, learned, optimiser)
    shares = np.array([dates[0].size for dates in places], float) ** _AREA_POWER
    draw = partial(draw_batch, places, shares / shares.sum(), pairs, KINDS)
    batches = loop.batches(draw, range(first, steps), device)
    progress = tqdm(batches, "training", steps, initial=first, mininterval=5)
    losses = []
    for step, batch in enumerate(progress, first + 1):
        loss = batch_loss(model, batch, KINDS, log_sharpness)
        ramp = min(step / 100, 1.0, (steps + 1 - step) / (0.6 * steps))
        for group in optimiser.param_groups:
            group["lr"] = _LEARNING_RATE * ramp
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())  # reading it now would make a GPU wait
        if step % loop.CHECKPOINT_STEPS == 0:
            progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}", refresh=False)
            losses.clear()
            loop.save(checkpoint, step, learned, optimiser)
    return _without_batch_norm(model.eval().cpu())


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
