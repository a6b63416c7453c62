"""What both trainings share: the device, batches drawn in parallel, and checkpoints."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import cv2
import torch
from torch import nn
from torch.utils.data import DataLoader

from uav_vloc.errors import InputError
from uav_vloc.files import replacing
from uav_vloc.nets.runner import core_count

CHECKPOINT_STEPS = 250
_Batch = TypeVar("_Batch")


def best_device() -> torch.device:
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batches(draw: Callable[[int], _Batch], steps: range, device: torch.device) -> Iterable[_Batch]:
    """Drawn by the cores that a GPU leaves idle."""
    on_gpu = device.type == "cuda"
    workers = max(0, core_count() - 2) if on_gpu else 0
    if workers:
        cv2.setNumThreads(0)  # its pool of threads does not survive a fork
    return DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=draw,  # type: ignore[arg-type]
        num_workers=workers,
        pin_memory=on_gpu,
        multiprocessing_context="fork" if workers else None,  # shares the images
    )


def save(checkpoint: Path, step: int, learned: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    with replacing(checkpoint) as draft:
        torch.save((step, learned.state_dict(), optimiser.state_dict()), draft)


def resume(checkpoint: Path, learned: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """The number of steps already done."""
    if not checkpoint.exists():
        return 0
    try:
        step, weights, moments = torch.load(checkpoint, "cpu", weights_only=True)
        learned.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    except Exception as error:  # torch's errors share no narrower base
        raise InputError(f"{checkpoint}: is not this training's checkpoint; move it") from error
    return step
