"""The place index: one descriptor for each square of a map, to rank them for a view."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from uav_vloc.files import cache_dir, replacing
from uav_vloc.maps.built import BuiltMap, Level
from uav_vloc.matching.reduction import Reduction, fit_reduction
from uav_vloc.nets.place_describer import PlaceDescriber

PLACE_PX = 96
STEP_PX = 48  # between places, so a view lies within half of this of one, each way
_FIT_PLACES = 5000
_AT_ONCE = 8192


@dataclass(frozen=True)
class PlaceIndex:
    """The places of one level."""

    describer: PlaceDescriber
    east_north_m: NDArray  # (N, 2) of their middles
    reduction: Reduction
    vectors: NDArray  # (N, d)

    @classmethod
    def open(
        cls, built: BuiltMap, level: int, describer: PlaceDescriber, reduction: str = "plain"
    ) -> "PlaceIndex":
        """Describes the level once, and from then on reads the user's cache."""
        path = cache_dir("places") / f"{_key(built, level)}-{describer.identity}.safetensors"
        return cls.of(*_cached(built.levels[level], describer, path), describer, reduction)

    @classmethod
    def of(
        cls, east_north_m: NDArray, descriptors: NDArray, describer: PlaceDescriber, reduction: str
    ) -> "PlaceIndex":
        fitted = fit_reduction(reduction, descriptors[:: 1 + len(descriptors) // _FIT_PLACES])
        parts = np.split(descriptors, range(_AT_ONCE, len(descriptors), _AT_ONCE))
        return cls(describer, east_north_m, fitted, np.concatenate([*map(fitted, parts)]))

    def rank(self, view_bgr: NDArray, count: int) -> NDArray:
        """East and north (count, 2) of the likeliest places for the view's middle, best first.

        The view is north up and at the level's scale.
        """
        scores = self.scores(describe_view(view_bgr, self.describer))
        return self.east_north_m[np.argsort(-scores)[:count]]

    def scores(self, descriptor: NDArray) -> NDArray:
        """Each place's cosine with a view's descriptor."""
        return self.vectors @ self.reduction(descriptor)


def describe_view(bgr: NDArray, describer: PlaceDescriber) -> NDArray:
    middle_xy = [(side - 1) / 2 for side in bgr.shape[1::-1]]
    return describer.describe([cv2.getRectSubPix(bgr, (PLACE_PX, PLACE_PX), middle_xy)])[0]


def describe_places(level: Level, describer: PlaceDescriber) -> tuple[NDArray, NDArray]:
    """East and north (N, 2), and descriptors (N, 512), of the squares that show any ground."""

    def square(x: int, y: int) -> NDArray:
        return level.bgra[y : y + PLACE_PX, x : x + PLACE_PX]

    ys, xs = (
        np.arange(0, max(side - STEP_PX, 1), STEP_PX).clip(0, max(side - PLACE_PX, 0)).tolist()
        for side in level.bgra.shape[:2]
    )
    corners = [(x, y) for y in ys for x in xs if square(x, y)[..., 3].any()]
    progress = tqdm(corners, "place index", leave=False, disable=None, delay=2)
    descriptors = describer.describe(square(x, y)[..., :3] for x, y in progress)
    middle_xy = (np.array(square(0, 0).shape[1::-1]) - 1) / 2
    return level.pixels.to_east_north_m(corners + middle_xy), descriptors


def _cached(level: Level, describer: PlaceDescriber, path: Path) -> tuple[NDArray, NDArray]:
    with suppress(OSError, SafetensorError):  # absent or damaged
        kept = load_file(path)
        return kept["east_north_m"], kept["descriptors"]
    east_north_m, descriptors = describe_places(level, describer)
    with replacing(path) as draft:
        save_file({"east_north_m": east_north_m, "descriptors": descriptors}, draft)
    return east_north_m, descriptors


def _key(built: BuiltMap, level: int) -> str:
    """The coarsest level stands for the imagery: the finest may take a gigabyte to read."""
    layout = PLACE_PX, STEP_PX, built.levels[level].pixels, built.levels[level].bgra.shape
    key = hashlib.sha256(repr(layout).encode())
    key.update(np.ascontiguousarray(built.levels[-1].bgra).data)
    return key.hexdigest()[:32]
