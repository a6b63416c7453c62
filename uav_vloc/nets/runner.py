"""The interface that runs an ONNX graph, and the choice between its two implementations."""

import os
import platform
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from uav_vloc.errors import InputError
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.settings import Settings

INT8_NOTE = ", with 8-bit convolutions"  # in such a runner's name
_X86 = ("x86_64", "AMD64")


class Runner(Protocol):
    name: str  # for people: what runs the graph

    def __call__(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        """Maps (B, 3, H, W) to (B, C, h, w). The result is the caller's to keep.

        Every runner takes any B, and H and W up to 1024, from any thread. A graph of one fixed
        shape may have other channels than 3, and sides up to 320.
        """


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(settings: Settings) -> int:
    return settings.threads or min(4, core_count())


def limit_threads(settings: Settings) -> None:
    """For a process of our own: OpenCV and BLAS would each take every core."""
    cv2.setNumThreads(thread_count(settings))
    threadpool_limits(thread_count(settings))


def open_runner(graph: Path, settings: Settings, int8: Path | None = None) -> Runner:
    """The runner that `settings` names; for "auto", TensorRT if it runs this graph.

    `int8` is the same graph in integers, for the processors on which that is faster.
    """
    note = ""
    if settings.runner != "cpu":
        try:
            from uav_vloc.nets.tensorrt_runner import TensorRtRunner

            return TensorRtRunner(graph)
        except Exception as error:  # a half-installed CUDA stack fails in ways without number
            reason = " ".join(str(error).split())
            if settings.runner == "tensorrt":
                raise InputError(
                    f"runner = 'tensorrt': cannot be used: {reason}; it needs TensorRT 8.5 or "
                    "later, pycuda and an NVIDIA GPU"
                ) from error
            if not (isinstance(error, ModuleNotFoundError) and error.name == "tensorrt"):
                note = f"; TensorRT cannot be used: {reason}"
    if int8 and platform.machine() in _X86:
        graph, note = int8, INT8_NOTE + note
    runner = CpuRunner(graph, thread_count(settings))
    runner.name += note
    return runner
