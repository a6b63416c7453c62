"""Images to descriptor cells, on whichever runner was chosen."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.layers import CELL_PX
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.weights import THIN_INT8, descriptor_graph, file_sha256
from uav_vloc.settings import Settings

# How far a cell can feel the image: contrast window, receptive field and centring together.
REACH_PX = 80
_INPUT_VERSION = 1  # raise it when contrast.py changes, so that built maps are described again


@dataclass(frozen=True)
class Extractor:
    runner: Runner
    identity: str  # of the weights; descriptors of different identity cannot be compared

    @classmethod
    def open(cls, settings: Settings) -> "Extractor":
        graph = descriptor_graph(settings)
        runner = open_runner(graph, settings, THIN_INT8 if settings.features == "thin" else None)
        return cls(runner, f"{_INPUT_VERSION}-{file_sha256(graph)}")

    def embed(self, bgr: NDArray, valid: NDArray) -> NDArray[np.float32]:
        """Maps (H, W, 3) and an (H, W) mask to (H / 4, W / 4, C); invalid cells are zero.

        H and W are multiples of CELL_PX. Cell (i, j) is centred on the pixels that it covers.
        """
        cells = self.runner(normalise_contrast(bgr, valid)[None])[0].transpose(1, 2, 0)
        return np.multiply(cells, valid_cells(valid)[..., None], order="C")


def valid_cells(valid: NDArray) -> NDArray[np.bool_]:
    """The cells most of whose pixels are valid."""
    size = (valid.shape[1] // CELL_PX, valid.shape[0] // CELL_PX)
    return cv2.resize(valid.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.7
