"""Images to descriptor cells, on whichever runner was chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.weights import descriptor_graph, file_sha256
from uav_vloc.settings import Settings

# How far a cell can feel the image: contrast window, receptive field and centring together.
REACH_PX = 80


@dataclass(frozen=True)
class Extractor:
    runner: Runner
    identity: str  # of the weights; descriptors of different identity cannot be compared

    @classmethod
    def open(cls, settings: Settings) -> "Extractor":
        graph = descriptor_graph(settings)
        return cls(open_runner(graph, settings), file_sha256(graph))

    def embed(self, bgr: NDArray, valid: NDArray) -> NDArray[np.float32]:
        """Maps (H, W, 3) and an (H, W) mask to (H / 4, W / 4, C); invalid cells are zero.

        H and W are multiples of CELL_PX. Cell (i, j) is centred on the pixels that it covers.
        """
        return self.embed_all([bgr], [valid])[0]

    def embed_all(self, images: Sequence[NDArray], masks: Sequence[NDArray]) -> NDArray[np.float32]:
        """`embed` for several images of one size."""
        inputs = np.stack([normalise_contrast(*pair) for pair in zip(images, masks, strict=True)])
        cells = self.runner(inputs).transpose(0, 2, 3, 1)
        return np.multiply(cells, np.stack([valid_cells(m) for m in masks])[..., None], order="C")


def valid_cells(valid: NDArray) -> NDArray[np.bool_]:
    """The cells most of whose pixels are valid."""
    size = (valid.shape[1] // CELL_PX, valid.shape[0] // CELL_PX)
    return cv2.resize(valid.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.7
