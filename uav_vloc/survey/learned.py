"""kornia's HardNet on SIFT's keypoints, and its Key.Net detector with RootSIFT."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from kornia import feature
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import nn

from uav_vloc.errors import InputError
from uav_vloc.survey.sift import sift_frames

PATCH_PX = 32
_RADIUS_PER_DIAMETER = 6.0  # what HardNet's published weights expect round a SIFT keypoint
_BATCH = 256

Extract = Callable[[NDArray, int], tuple[NDArray, NDArray]]


def hardnet(weights: Path) -> Extract:
    network = _loaded(feature.HardNet(pretrained=False), weights)

    @torch.inference_mode()
    def extract(grey: NDArray, count: int) -> tuple[NDArray, NDArray]:
        frames = sift_frames(grey, count)
        return frames[:, :2], _described(network, grey, affine_frames(frames))

    return extract


def keynet(weights: Path) -> Extract:
    detector = feature.KeyNetDetector(pretrained=False).eval()
    _loaded(detector.get_submodule("model"), weights)
    orient, describe = feature.LAFOrienter(19), feature.SIFTDescriptor(PATCH_PX, rootsift=True)

    @torch.inference_mode()
    def extract(grey: NDArray, count: int) -> tuple[NDArray, NDArray]:
        detector.num_features = count
        frames, responses = detector(_image(grey))
        frames = frames[:, responses[0] > 0]
        if frames.numel():
            frames = orient(frames, _image(grey))
        return frames[0, :, :, 2].numpy(), _described(describe, grey, frames)

    return extract


def affine_frames(frames: NDArray) -> torch.Tensor:
    """SIFT's (N, 4) frames as kornia's (1, N, 2, 3), which map a patch onto the image."""
    x, y, diameter_px, angle_deg = frames.T
    axis = _RADIUS_PER_DIAMETER * diameter_px * np.exp(1j * np.radians(angle_deg))
    rows = np.stack([axis.real, -axis.imag, x, axis.imag, axis.real, y], axis=1)
    return torch.from_numpy(rows).float().reshape(1, -1, 2, 3)


def cut_patches(grey: NDArray, frames: torch.Tensor) -> torch.Tensor:
    """(N, 1, 32, 32)."""
    return feature.extract_patches_from_pyramid(_image(grey), frames, PATCH_PX)[0]


def _described(network: nn.Module, grey: NDArray, frames: torch.Tensor) -> NDArray:
    if not frames.numel():
        return np.empty((0, 128))
    return torch.cat([network(some) for some in cut_patches(grey, frames).split(_BATCH)]).numpy()


def _image(grey: NDArray) -> torch.Tensor:
    return torch.from_numpy(grey.astype(np.float32) / 255)[None, None]


def _loaded(network: nn.Module, path: Path) -> nn.Module:
    try:
        if path.suffix == ".safetensors":
            tensors = load_file(path)
        else:
            tensors = torch.load(path, map_location="cpu", weights_only=True)
        state: Any = tensors.get("state_dict", tensors)
        network.load_state_dict(state)
    except Exception as error:  # a file of any content reaches these parsers
        raise InputError(
            f"{path}: does not hold the weights of kornia's {type(network).__name__} "
            "as plain tensors, in a .safetensors or .pth file"
        ) from error
    return network.eval()
