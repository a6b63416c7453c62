"""Trains the thin descriptor from random weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import trange

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.nets.vgg import Descriptor
from uav_vloc.recordings.places import Place
from uav_vloc.train.augment import make_pair
from uav_vloc.train.loss import Patches, batch_loss

_BATCH = 12
_CHECKPOINT_STEPS = 250


@dataclass(frozen=True)
class _Stage:
    twelfths: int  # of the steps
    learning_rate: float
    area_power: float  # above 1, since large rasters repeat less within themselves
    patches: Patches
    sharpness: tuple[float, ...]  # of each kind of patch's softmax, to start with


# First what proposes a place; then also the detail that tells it from its look-alikes.
_STAGES = (
    _Stage(7, 4e-3, 1.5, ((1, 512, False), (3, 192, False), (7, 64, False)), (10, 16, 26)),
    _Stage(
        5,
        2.5e-3,
        2.0,
        ((1, 192, False), (7, 48, False), (1, 256, True), (3, 128, True), (7, 64, True)),
        (12, 30, 10, 16, 30),
    ),
)


def train_thin(places: Sequence[Place], steps: int, checkpoint: Path) -> Descriptor:
    """Resumes from the checkpoint if there is one."""
    torch.manual_seed(0)
    model = _with_batch_norm(Descriptor(imagenet=False))
    state: dict = {"step": 0}
    if checkpoint.exists():
        try:
            state = torch.load(checkpoint, weights_only=True)
            model.load_state_dict(state["model"])
        except Exception as error:  # torch's errors share no narrower base
            raise InputError(f"{checkpoint}: is not this training's checkpoint; move it") from error
    ends = (np.cumsum([stage.twelfths for stage in _STAGES]) * steps // 12).tolist()
    for stage, start, end in zip(_STAGES, [0, *ends], ends, strict=False):
        resumed = state if state["step"] > start else None
        if state["step"] < end:
            _train_stage(model, places, stage, range(start, end), resumed, checkpoint)
    return _without_batch_norm(model.eval())


def _train_stage(
    model: Descriptor,
    places: Sequence[Place],
    stage: _Stage,
    steps: range,
    resumed: dict | None,
    checkpoint: Path,
) -> None:
    log_sharpness = nn.Parameter(
        resumed["sharpness"] if resumed else torch.tensor(stage.sharpness).log()
    )
    decayed = [p for p in model.parameters() if p.ndim > 1]
    others = [log_sharpness, *(p for p in model.parameters() if p.ndim == 1)]
    groups = [{"params": decayed, "weight_decay": 0.05}, {"params": others, "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    if resumed:
        optimiser.load_state_dict(resumed["optimiser"])
    images = [[np.ascontiguousarray(d[..., :3]) for d in place.dates_bgra] for place in places]
    share = np.array([dates[0].size for dates in images], float) ** stage.area_power
    first = resumed["step"] if resumed else steps.start
    progress = trange(first, steps.stop, initial=first, total=steps.stop, mininterval=5)
    mean_loss = 0.0
    for step in progress:
        rng = np.random.default_rng(step)
        turn_deg = rng.uniform(0, 360)  # shared, so that parallel streets are hard negatives
        chosen = rng.choice(len(places), _BATCH, p=share / share.sum())
        pairs = [make_pair(images[index], turn_deg, rng) for index in chosen]
        loss = batch_loss(model, pairs, stage.patches, log_sharpness, rng)
        ramp = min((step - steps.start + 1) / 100, 1.0, (steps.stop - step) / (0.6 * len(steps)))
        for group in optimiser.param_groups:
            group["lr"] = stage.learning_rate * ramp
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        mean_loss += max(0.01, 1 / (step - first + 1)) * (loss.item() - mean_loss)
        progress.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as draft:
                torch.save({**state, "sharpness": log_sharpness.data, "step": step + 1}, draft)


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
