"""Runs an ONNX graph on the processor, with OpenVINO (docs/runners.md says why)."""

import sys
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError

# OpenVINO reports every import to its maker, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_LARGE_PX = 512 * 512
# A kernel is made for each layer and image size. By default they pile up to most of a gigabyte.
_KERNELS_KEPT = 512


class CpuRunner:
    def __init__(self, graph: Path, threads: int, *, exact: bool = False) -> None:
        """Computes in bfloat16 where the processor has it, unless `exact`."""
        core = openvino.Core()
        # Left to itself it takes FP16 on Arm, where a cell's sum of squares can overflow.
        reduced = not exact and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if reduced else "f32"
        options = {
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # two processes would be pinned to the same cores
            "CPU_RUNTIME_CACHE_CAPACITY": str(_KERNELS_KEPT),
        }
        try:
            # It computes channels last, and callers want that too: spare both a transposition.
            steps = openvino.preprocess.PrePostProcessor(core.read_model(graph.read_bytes()))
            steps.output().postprocess().convert_layout([0, 2, 3, 1])
            self._model = core.compile_model(steps.build(), "CPU", options)
        except (OSError, RuntimeError) as error:
            reason = str(error).strip().splitlines()[-1]  # the lines before it are a call stack
            raise InputError(f"{graph}: is not a usable ONNX graph: {reason}") from error
        self._request = self._model.create_infer_request()
        self._lock = threading.Lock()
        threads = self._model.get_property("INFERENCE_NUM_THREADS")
        self.name = f"cpu (OpenVINO, {precision}, {threads} thread{'s' * (threads > 1)})"

    def __call__(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        with self._lock:
            cells = self._request.infer({"images": images}, share_inputs=True)[0]
            # The memory that a map's window takes would otherwise stay taken for the whole flight.
            if images.size > 3 * _LARGE_PX:
                self._model.release_memory()
        return cells.transpose(0, 3, 1, 2)
