"""Runs an ONNX graph on the processor."""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class CpuRunner:
    def __init__(self, graph: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(graph), options)
        self.name = f"cpu ({threads} threads)"

    def __call__(self, images):
        return self._session.run(None, {"images": images})[0]
