"""Training by the instance loss: each place is a class, and every view shares one classifier."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.nets.place_describer import square
from uav_vloc.recordings.university import PlaceViews
from uav_vloc.train import loop

TRUNK_RATE, NEW_RATE = 1e-3, 1e-2
_AT_ONCE = 32
_DECAY_EVERY = 60 / 160  # of the run, the rate falls to a tenth

# Maps the numbers of some views to the network's input for them.
Inputs = Callable[[NDArray, np.random.Generator], NDArray]


class InstanceLoss(nn.Module):
    def __init__(self, values: int, places: int) -> None:
        super().__init__()
        self.classifier = nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(values, places))

    def forward(self, descriptors: Tensor, places: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.classifier(descriptors), places)


def train_by_place(
    parts: dict[nn.Module, float],
    values: int,
    inputs: Inputs,
    places: NDArray,
    epochs: int,
    checkpoint: Path,
) -> None:
    """Trains a chain of parts, each at its own rate, that ends in a descriptor of `values`.

    Resumes from the checkpoint if there is one.
    """
    names, labels = np.unique(places, return_inverse=True)
    if len(names) < 2:
        raise InputError("training tells places apart, so it needs two or more")
    device = loop.best_device()
    torch.manual_seed(0)
    network, loss_of = nn.Sequential(*parts), InstanceLoss(values, len(names))
    learned = nn.ModuleList([network, loss_of]).to(device).train()
    rates = parts | {loss_of: list(parts.values())[-1]}
    groups = [{"params": part.parameters(), "lr": rate} for part, rate in rates.items()]
    optimiser = torch.optim.SGD(groups, TRUNK_RATE, momentum=0.9, weight_decay=5e-4)
    per_epoch = max(1, len(labels) // _AT_ONCE)
    steps = epochs * per_epoch

    def draw(step: int) -> tuple[Tensor, Tensor]:
        epoch, part = divmod(step, per_epoch)
        chosen = np.random.default_rng(epoch).permutation(len(labels))[part::per_epoch]
        drawn = inputs(chosen, np.random.default_rng([epoch, part]))
        return torch.from_numpy(drawn), torch.from_numpy(labels[chosen])

    first = loop.resume(checkpoint, learned, optimiser)
    batches = loop.batches(draw, range(first, steps), device)
    progress = tqdm(batches, "training", steps, initial=first, mininterval=5)
    for step, (drawn, shown) in enumerate(progress, first):
        torch.manual_seed(step)  # dropout, too, goes on as if never interrupted
        for group, rate in zip(optimiser.param_groups, rates.values(), strict=True):
            group["lr"] = rate / 10 ** int(step / steps / _DECAY_EVERY)
        loss = loss_of(network(drawn.to(device)), shown.to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % loop.CHECKPOINT_STEPS == 0:
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
            loop.save(checkpoint, step + 1, learned, optimiser)
    learned.eval().cpu()


def cropped(views: PlaceViews, side_px: int, prepare: Callable[[NDArray], NDArray]) -> Inputs:
    """Each time, another seven eighths of each picture."""

    def inputs(chosen: NDArray, rng: np.random.Generator) -> NDArray:
        spare_px = side_px // 7
        squares = (square(views.bgr(index), side_px + spare_px) for index in chosen)
        corners = rng.integers(spare_px + 1, size=(len(chosen), 2))
        crops = (bgr[y:, x:] for bgr, (x, y) in zip(squares, corners, strict=True))
        return np.stack([prepare(bgr[:side_px, :side_px]) for bgr in crops])

    return inputs
