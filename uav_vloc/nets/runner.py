"""The interface that runs an ONNX graph, and the choice between its two implementations."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from uav_vloc.settings import Settings


class Runner(Protocol):
    name: str  # for people: what runs the graph, and at what precision

    def __call__(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        """Maps (B, 3, H, W) to (B, C, h, w). The result is the caller's to keep."""


def thread_count(settings: Settings) -> int:
    return settings.threads or min(4, os.cpu_count() or 1)


def open_runner(graph: Path, settings: Settings) -> Runner:
    from uav_vloc.nets.cpu import CpuRunner

    return CpuRunner(graph, thread_count(settings))
