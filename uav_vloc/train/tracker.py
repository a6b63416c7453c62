"""Trains the tracker's network, on a GPU if there is one."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from uav_vloc.nets.anchors import Layout, middle_px
from uav_vloc.nets.siamese import AttentionSiamRpn
from uav_vloc.train import loop
from uav_vloc.train.pairs import make_pair
from uav_vloc.train.stock import Stock
from uav_vloc.train.tracker_loss import pair_losses

_LEARNING_RATE = 4e-3
_BACKBONE_SHARE = 0.1  # of that rate, as in the paper
_SHOWINGS, _REPLAY_BYTES = 4, 4e9  # on a CPU: how often a pair is used, and the room for them
_ECHO_STEPS = 50  # on a GPU: how much later a pair is shown again


def train_tracker(
    model: AttentionSiamRpn,
    stock: Stock,
    steps: int,
    pairs: int,
    checkpoint: Path,
    most_s: float = math.inf,
) -> AttentionSiamRpn:
    """Resumes from the checkpoint if there is one. The schedule hurries to end within `most_s`.

    Only the light backbone learns, and only on a GPU: ResNet-50 would be too large to ship.
    """
    device = loop.best_device()
    on_gpu = device.type == "cuda"
    model.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    backbone = model.embed.backbone.eval()  # its batch norms keep ImageNet's statistics
    backbone.requires_grad_(on_gpu and model.backbone_name == "light")
    optimiser = _optimiser(model, device)
    first = loop.resume(checkpoint, model, optimiser)
    new_pairs = -(-pairs // (2 if on_gpu else _SHOWINGS))
    draw = partial(_draw, stock, model.layout, new_pairs)
    batches = loop.batches(draw, range(first, steps), device)
    if on_gpu:
        batches = _echoed(batches, device)
    progress = tqdm(batches, "training", steps, initial=first, mininterval=5)
    anchors_px = torch.tensor(model.layout.anchors_px, device=device)
    history, replay, began_s = [], _Replay(), time.monotonic()
    for step, (images, boxes_px, present) in enumerate(progress, first + 1):
        left = (1 - first / steps) * (1 - (time.monotonic() - began_s) / most_s)
        if left <= 0:
            break
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
            stages = model.embed.stages(images.permute(0, 3, 1, 2).float())
        if not on_gpu:
            stages, boxes_px, present = replay.filled(stages, boxes_px, present, pairs, step)
        losses = pair_losses(model, anchors_px, stages, boxes_px, present)
        ramp = min(step / 100, 1.0, min(left, (steps + 1 - step) / steps) / 0.7)
        for group in optimiser.param_groups:
            group["lr"] = _LEARNING_RATE * group["share"] * ramp
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimiser.step()
        history.append(losses.detach())  # reading it now would make a GPU wait
        if step % loop.CHECKPOINT_STEPS == 0:
            classes, box, filter_ = torch.stack(history).mean(0).tolist()
            progress.set_postfix_str(
                f"class {classes:.3f} box {box:.3f} filter {filter_:.3f}", False
            )
            history.clear()
            loop.save(checkpoint, step, model, optimiser)
    return model.eval().cpu()


def _echoed(batches: Iterable[list[Tensor]], device: torch.device) -> Iterator[list[Tensor]]:
    """Adds to each batch an earlier one's mirror image, since a GPU outruns those who draw them."""
    earlier: deque[list[Tensor]] = deque(maxlen=_ECHO_STEPS)
    mirror = torch.tensor([-1, 1, 1, 1], device=device)
    for batch in batches:
        earlier.append([part.to(device, non_blocking=True) for part in batch])
        (images, boxes_px, present), (old, old_boxes_px, old_present) = earlier[-1], earlier[0]
        side_px = old.shape[2]
        old = old.flip(2).roll(2 * middle_px(side_px) + 1 - side_px, 2)
        yield [
            torch.cat([part.unflatten(0, (2, -1)) for part in (images, old)], 1).flatten(0, 1),
            torch.cat([boxes_px, old_boxes_px * mirror]),
            torch.cat([present, old_present]),
        ]


class _Replay:
    """On a CPU a frozen backbone still costs more than the heads, so its results are used again."""

    def __init__(self) -> None:
        self._pairs: deque[list[Tensor]] = deque()

    def filled(
        self, stages: Sequence[Tensor], boxes_px: Tensor, present: Tensor, pairs: int, step: int
    ) -> tuple[Sequence[Tensor], Tensor, Tensor]:
        """The new pairs, and as many earlier ones as make up the number."""
        halves = (
            stage.permute(0, 2, 3, 1).half().unflatten(0, (2, -1)).unbind(1) for stage in stages
        )
        new = list(map(list, zip(*halves, boxes_px, present, strict=True)))
        self._pairs += new
        while len(self._pairs) * sum(part.nbytes for part in new[0]) > _REPLAY_BYTES:
            self._pairs.popleft()
        earlier = np.random.default_rng(step).integers(len(self._pairs), size=pairs - len(new))
        *cells, boxes, flags = zip(*new, *(self._pairs[i] for i in earlier), strict=True)
        stacked = [torch.stack(part, 1).flatten(0, 1).float().permute(0, 3, 1, 2) for part in cells]
        return stacked, torch.stack(boxes), torch.stack(flags)


def _optimiser(model: AttentionSiamRpn, device: torch.device) -> torch.optim.Optimizer:
    backbone = set(model.embed.backbone.parameters())
    heads = [p for p in model.parameters() if p not in backbone]
    groups = [
        {"params": [p for p in heads if p.ndim > 2], "share": 1.0, "weight_decay": 0.05},
        {"params": [p for p in heads if p.ndim <= 2], "share": 1.0},
        {"params": list(model.embed.backbone.parameters()), "share": _BACKBONE_SHARE},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.0, fused=device.type == "cuda")


def _draw(stock: Stock, layout: Layout, pairs: int, step: int) -> list[Tensor]:
    """The step's number fixes its batch, whichever process draws it."""
    rng = np.random.default_rng(step)
    drawn = [make_pair(stock, layout, rng) for _ in range(pairs)]
    references, searches, boxes_px, present = zip(*drawn, strict=True)
    return [torch.from_numpy(np.stack(part)) for part in (references + searches, boxes_px, present)]
