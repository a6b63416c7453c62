"""The projection of ImageNet's conv3_3 onto what differs between places but not between dates."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import eigh
from tqdm import trange

from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.vgg import DESCRIPTOR_CHANNELS, Descriptor, Vgg, centre
from uav_vloc.recordings.places import Place

_CROP_PX = 128
_CELL_LENGTH = 3.0  # typical, before the descriptor squashes it to below 1


@torch.no_grad()
def fit_projection(places: Sequence[Place], trunk: Vgg, crops: int = 240) -> Descriptor:
    """Closed form: generalised eigenvectors of the total covariance against that between dates."""
    model = Descriptor(imagenet=True).eval()
    model.trunk = trunk
    rng = np.random.default_rng(0)
    total, between = np.zeros((2, trunk.channels, trunk.channels))
    areas = np.array([place.dates_bgra[0].size for place in places])
    for _ in trange(crops, desc="fitting", disable=None):
        dates = places[rng.choice(len(places), p=areas / areas.sum())].dates_bgra
        top, left = (rng.integers(max(1, side - _CROP_PX + 1)) for side in dates[0].shape[:2])
        pair = [
            dates[date][top : top + _CROP_PX, left : left + _CROP_PX]
            for date in rng.permutation(len(dates))[:2]
        ]
        images = np.stack([normalise_contrast(bgra[..., :3], bgra[..., 3] > 0) for bgra in pair])
        first, second = centre(model.activations(torch.from_numpy(images))).flatten(2).numpy()
        total += (first @ first.T + second @ second.T) / (2 * first.shape[1] * crops)
        between += (first - second) @ (first - second).T / (first.shape[1] * crops)
    between += np.eye(trunk.channels) * 1e-3 * between.diagonal().mean()
    weight = eigh(total, between)[1][:, -DESCRIPTOR_CHANNELS:].T
    weight *= _CELL_LENGTH / np.sqrt(np.trace(weight @ total @ weight.T))
    model.projection.weight.copy_(torch.from_numpy(weight)[..., None, None])
    model.projection.bias = torch.nn.Parameter(torch.zeros(DESCRIPTOR_CHANNELS))
    return model
