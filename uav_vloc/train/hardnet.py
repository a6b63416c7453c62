"""Trains kornia's HardNet on patches round SIFT's keypoints, each seen in two made-up ways."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from kornia.feature import HardNet
from numpy.typing import NDArray
from torch import nn
from tqdm import tqdm

from uav_vloc.errors import InputError
from uav_vloc.recordings.pictures import read_picture
from uav_vloc.survey.learned import affine_frames, cut_patches
from uav_vloc.survey.sift import sift_frames
from uav_vloc.train.loop import CHECKPOINT_STEPS, best_device, resume, save

_MAX_PATCHES = 200_000  # pairs; 2 kB each
_PX_PER_KEYPOINT = 200
_SAME_SPOT_PX = 3
# One sigma, as shares of a patch's radius: what SIFT gets wrong, and what the viewpoint changes.
_WARP, _SHIFT = 0.07, 0.015
_RATE = 3e-3


def train_hardnet(pictures: Sequence[Path], steps: int, pairs: int, checkpoint: Path) -> nn.Module:
    torch.manual_seed(0)
    device = best_device()
    network = HardNet(pretrained=False).train().to(device)
    optimiser = torch.optim.Adam(network.parameters())
    done = resume(checkpoint, network, optimiser)
    stock = _stock(pictures, min(_MAX_PATCHES, steps * pairs))
    if len(stock) < pairs:
        raise InputError(f"{pictures[0]}: the pictures have {len(stock)} keypoints, too few")
    for step in tqdm(range(done, steps), "training", steps, False, initial=done, disable=None):
        chosen = np.random.default_rng(step).choice(len(stock), pairs, replace=False)
        patches = stock[chosen].to(device).flatten(0, 1)[:, None] / 255
        loss = hardest_negative_loss(network(patches).unflatten(0, (pairs, 2)))
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % CHECKPOINT_STEPS == 0:
            save(checkpoint, step + 1, network, optimiser)
    return network.cpu().eval()


def hardest_negative_loss(descriptors: torch.Tensor) -> torch.Tensor:
    """For (N, 2, C) pairs: each should be nearer by 1 than any other that either half meets."""
    distances = (2 - 2 * descriptors[:, 0] @ descriptors[:, 1].T).clamp(min=1e-6).sqrt()
    others = distances + 10 * torch.eye(len(distances), device=distances.device)
    nearest = torch.minimum(others.amin(0), others.amin(1))
    return (1 + distances.diagonal() - nearest).relu().mean()


def _stock(pictures: Sequence[Path], count: int) -> torch.Tensor:
    """(N, 2, 32, 32) bytes, with N about `count` at most."""
    rng = np.random.default_rng(0)
    stock = [torch.empty((0, 2, 32, 32), dtype=torch.uint8)]
    for path in tqdm(pictures, "patches", leave=False, disable=None):
        grey = cv2.cvtColor(read_picture(path), cv2.COLOR_BGR2GRAY)
        frames = sift_frames(grey, min(grey.size // _PX_PER_KEYPOINT, count // len(pictures) + 1))
        # SIFT gives some spots twice, and the copy would be the hardest negative.
        frames = frames[np.unique(frames[:, :2] // _SAME_SPOT_PX, True, axis=0)[1]]
        if len(frames):
            stock.append(torch.cat([_seen(grey, frames, rng) for _ in range(2)], dim=1))
    return torch.cat(stock)


def _seen(grey: NDArray, frames: NDArray, rng: np.random.Generator) -> torch.Tensor:
    """(N, 1, 32, 32) bytes, through another lens, exposure and angle."""
    lit: NDArray = 255 * (grey.astype(np.float32) / 255) ** rng.uniform(0.7, 1.4)
    lit = cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.3, 1.0))
    lit = lit + rng.uniform(1, 5) * rng.standard_normal(grey.shape, np.float32)
    affine = affine_frames(frames)
    error = rng.normal(0, (_WARP, _WARP, _SHIFT), (len(frames), 2, 3))
    moved = affine + affine[..., :2] @ torch.from_numpy(error).float()
    return (255 * cut_patches(lit, moved)).round().clamp(0, 255).byte()
