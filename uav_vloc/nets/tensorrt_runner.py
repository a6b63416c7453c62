"""Runs an ONNX graph on an NVIDIA GPU, with TensorRT 8.5 to 11 and pycuda."""

# ruff: noqa: I001 (TensorRT first: its absence means "no GPU wanted", pycuda's is a fault)
import tensorrt as trt

import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pycuda.driver as cuda
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.nets.tensorrt_engine import PROFILES, failure, fixed_shape, load_engine


class TensorRtRunner:
    def __init__(self, graph: Path) -> None:
        if not hasattr(trt.IExecutionContext, "execute_async_v3"):
            raise InputError(f"TensorRT {trt.__version__} is too old")
        cuda.init()
        device = cuda.Device(0)
        self.name = f"tensorrt ({trt.__version__}, FP16, {device.name()})"
        self._lock = threading.Lock()
        # The primary context is the one that torch and the rest of the process use.
        self._context = device.retain_primary_context()
        self._session = _Session()
        weakref.finalize(self, _close, self._context, self._session)
        with _current(self._context):
            self._session.open(load_engine(graph, device))
        # Shows that the engine runs, and spares the first frame CUDA's lazy start.
        side_px = PROFILES[0].usual_side_px
        self(np.zeros(fixed_shape(onnx.load(graph)) or (1, 3, side_px, side_px), np.float32))

    def __call__(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        height, width = images.shape[2:]
        fitting = [i for i, each in enumerate(PROFILES) if max(height, width) <= each.max_side_px]
        if not fitting:
            raise InputError(
                f"an image of {width} x {height} px is past the TensorRT runner's limit of "
                f"{PROFILES[-1].max_side_px} px a side; use the cpu runner"
            )
        profile = fitting[0]
        step = PROFILES[profile].max_batch
        with self._lock, _current(self._context):
            starts = range(0, len(images), step)
            parts = [self._session.run(images[i : i + step], profile) for i in starts]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _Session:
    """Everything that lives on the GPU: made, used and freed with the CUDA context current."""

    def open(self, engine: Any) -> None:
        self._execution = engine.create_execution_context()  # keeps the engine alive
        if self._execution is None:
            raise failure("make room for the engine")
        names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        (self._output,) = (n for n in names if engine.get_tensor_mode(n) == trt.TensorIOMode.OUTPUT)
        self._stream = cuda.Stream()
        self._profile: int | None = None
        self._images, self._cells = _Buffer(), _Buffer()

    def run(self, images: NDArray[np.float32], profile: int) -> NDArray[np.float32]:
        if profile != self._profile:
            self._execution.set_optimization_profile_async(profile, self._stream.handle)
            self._profile = profile
        if not self._execution.set_input_shape("images", images.shape):
            raise failure(f"take images of shape {images.shape}")
        self._images.fit(images.shape)
        self._cells.fit(tuple(self._execution.get_tensor_shape(self._output)))
        self._execution.set_tensor_address("images", int(self._images.device))
        self._execution.set_tensor_address(self._output, int(self._cells.device))
        self._images.host[...] = images
        try:
            cuda.memcpy_htod_async(self._images.device, self._images.host, self._stream)
            if not self._execution.execute_async_v3(self._stream.handle):
                raise failure("run the engine")
            cuda.memcpy_dtoh_async(self._cells.host, self._cells.device, self._stream)
        finally:
            self._stream.synchronize()  # no buffer may change while work on it is queued
        return self._cells.host.copy()


class _Buffer:
    """A tensor in page-locked memory and on the device. It grows to the largest shape seen."""

    def __init__(self) -> None:
        self._pinned = np.empty(0, np.float32)

    def fit(self, shape: tuple[int, ...]) -> None:
        size = math.prod(shape)
        if size > self._pinned.size:
            self.device = cuda.mem_alloc(size * self._pinned.itemsize)
            self._pinned = cuda.pagelocked_empty(size, np.float32)
        self.host = self._pinned[:size].reshape(shape)


@contextmanager
def _current(context: Any) -> Iterator[None]:
    """Each thread has its own stack of contexts, and pycuda aborts at exit if one is left on it."""
    context.push()
    try:
        yield
    finally:
        context.pop()


def _close(context: Any, session: _Session) -> None:
    with _current(context):
        vars(session).clear()  # both libraries free an object when its last reference goes
