"""Pictures to one descriptor each, on whichever runner was chosen."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from uav_vloc.errors import InputError
from uav_vloc.nets.imagenet import imagenet_input
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.weights import SHIPPED, cached_graph, file_sha256
from uav_vloc.settings import Settings

if TYPE_CHECKING:
    from torch import nn

SIDES_PX = range(32, 513)
_AT_ONCE = 16


@dataclass(frozen=True)
class PlaceDescriber:
    runner: Runner
    side_px: int  # that the network was trained at
    identity: str  # of the weights

    @classmethod
    def open(cls, settings: Settings, weights: Path | None = None) -> "PlaceDescriber":
        """`weights` are from `uav-vloc train places`; without them, the shipped ones."""
        path = weights or SHIPPED / "places.safetensors"
        side_px, identity = _side_px(path), file_sha256(path)[:16]

        def model() -> "nn.Module":
            from uav_vloc.nets.place_net import read_weights

            return read_weights(path, settings)

        graph = cached_graph("places", identity, model)
        return cls(open_runner(graph, settings), side_px, identity)

    def describe(self, pictures_bgr: Iterable[NDArray]) -> NDArray[np.float16]:
        """Maps one or more pictures of any size to (N, 512)."""
        squares = (square(bgr, self.side_px) for bgr in pictures_bgr)
        parts = []
        while batch := list(islice(squares, _AT_ONCE)):
            parts.append(self.runner(imagenet_input(np.stack(batch))).astype(np.float16))
        return np.concatenate(parts)[..., 0, 0]


def square(bgr: NDArray, side_px: int) -> NDArray:
    method = cv2.INTER_AREA if min(bgr.shape[:2]) > side_px else cv2.INTER_LINEAR
    return cv2.resize(bgr, (side_px, side_px), interpolation=method)


def _side_px(path: Path) -> int:
    try:
        with safe_open(path, framework="numpy") as file:
            side_px = int((file.metadata() or {}).get("side_px", 0))
    except (OSError, SafetensorError, ValueError):
        side_px = 0
    if side_px not in SIDES_PX:
        raise InputError(f"{path}: is not a file that `uav-vloc train places` wrote")
    return side_px
