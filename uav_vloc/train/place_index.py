"""Trains the place index's network: all of it on a GPU, and only its head on a processor."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from tqdm import trange

from uav_vloc.errors import InputError
from uav_vloc.maps.places import PLACE_PX, STEP_PX
from uav_vloc.nets.imagenet import imagenet_input
from uav_vloc.nets.place_describer import square
from uav_vloc.nets.place_net import DESCRIPTOR_VALUES, PlaceNet
from uav_vloc.recordings.places import Place
from uav_vloc.recordings.university import PlaceViews
from uav_vloc.train.instance import NEW_RATE, TRUNK_RATE, cropped, train_by_place

_VIEWS_A_PLACE = 4
_AT_ONCE = 32


def views_of(places: Sequence[Place]) -> PlaceViews:
    """Squares of the ground, each seen on every date and as far off centre as a view can be."""
    rng = np.random.default_rng(0)
    pictures, numbers = [], []
    squares = [(place.dates_bgra, corner) for place in places for corner in _corners(place)]
    for number, (dates, corner) in enumerate(squares):
        for bgra in islice(cycle(dates), max(_VIEWS_A_PLACE, len(dates))):
            y, x = rng.integers(STEP_PX + 1, size=2) + np.array(corner)
            pictures.append(bgra[y : y + PLACE_PX, x : x + PLACE_PX, :3])
            numbers.append(number)
    if not pictures:
        raise InputError(f"training needs rasters of {PLACE_PX + STEP_PX} px a side or more")
    return PlaceViews(pictures, np.array(numbers))


def _corners(place: Place) -> Iterator[tuple[int, ...]]:
    sides = place.dates_bgra[0].shape[:2]
    return product(*(range(0, side - PLACE_PX - STEP_PX + 1, PLACE_PX) for side in sides))


def train_whole(
    model: PlaceNet, views: PlaceViews, side_px: int, epochs: int, checkpoint: Path
) -> None:
    parts: dict[nn.Module, float] = {model.trunk: TRUNK_RATE, model.head: NEW_RATE}
    inputs = cropped(views, side_px, imagenet_input)
    train_by_place(parts, DESCRIPTOR_VALUES, inputs, views.places, epochs, checkpoint)


def train_head(
    model: PlaceNet, views: PlaceViews, side_px: int, epochs: int, checkpoint: Path
) -> None:
    """The trunk sees each picture once."""
    pooled = _pooled(model, views, side_px)
    train_by_place(
        {model.head: NEW_RATE},
        DESCRIPTOR_VALUES,
        lambda chosen, _: pooled[chosen],
        views.places,
        epochs,
        checkpoint,
    )


@torch.no_grad()
def _pooled(model: PlaceNet, views: PlaceViews, side_px: int) -> NDArray:
    trunk = model.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    parts = []
    for start in trange(0, len(views), _AT_ONCE, desc="ResNet-50", mininterval=5):
        squares = [square(views.bgr(i), side_px) for i in range(len(views))[start:][:_AT_ONCE]]
        parts.append(trunk(torch.from_numpy(imagenet_input(np.stack(squares)))).numpy())
    return np.concatenate(parts)
