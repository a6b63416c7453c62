"""The published way to fine-tune VGG-16 for QATM: as a classifier of places."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import nn

from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.vgg import Descriptor, Vgg
from uav_vloc.nets.weights import SHIPPED
from uav_vloc.recordings.university import PlaceViews
from uav_vloc.train.instance import TRUNK_RATE, cropped, train_by_place


def train_vgg(
    vgg: Vgg, views: PlaceViews, side_px: int, epochs: int, checkpoint: Path
) -> Descriptor:
    """Fine-tunes all of `vgg`, and gives it up to conv3_3 as features=vgg16 has it."""
    pooled = nn.Sequential(vgg, nn.AdaptiveAvgPool2d(1))
    inputs = cropped(views, side_px, _as_in_flight)
    train_by_place({pooled: TRUNK_RATE}, vgg.channels, inputs, views.places, epochs, checkpoint)
    model, tuned = Descriptor(imagenet=True), vgg.state_dict()
    model.trunk.load_state_dict({name: tuned[name] for name in model.trunk.state_dict()})
    # Fine-tuning leaves each channel where it was, so ImageNet's projection still applies.
    model.projection.load_state_dict(load_file(SHIPPED / "vgg16_projection.safetensors"))
    return model.eval()


def _as_in_flight(bgr: NDArray) -> NDArray:
    return normalise_contrast(bgr, np.ones(bgr.shape[:2], bool))
