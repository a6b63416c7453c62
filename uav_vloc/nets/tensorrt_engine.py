"""Builds an ONNX graph's TensorRT engine on the device, once. Needs a current CUDA context."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import tensorrt as trt

from uav_vloc.errors import InputError
from uav_vloc.files import cache_dir, replacing
from uav_vloc.nets.half import with_half_convolutions

_PRECISION = "FP16 convolutions, FP32 arithmetic"  # part of the cache key
_WORKSPACE_BYTES = 1 << 30


@dataclass(frozen=True)
class Profile:
    """A range of input shapes that the engine is tuned for."""

    max_batch: int
    usual_side_px: int
    max_side_px: int


# Views, and windows of a map. One profile for both would reserve memory for 16 windows.
PROFILES = (Profile(16, 136, 320), Profile(1, 512, 1024))


class _Log(trt.ILogger):
    """Keeps TensorRT off stderr, and its last error for the message."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.last_error = ""

    def log(self, severity: Any, message: str) -> None:
        if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
            self.last_error = " ".join(message.split())


_LOG = _Log()  # TensorRT keeps the first logger that it is given, for the whole process


def failure(action: str) -> InputError:
    """TensorRT's calls return False or None, and tell only their logger why."""
    reason, _LOG.last_error = _LOG.last_error, ""
    return InputError(f"TensorRT could not {action}: {reason or 'it gave no reason'}")


def load_engine(graph: Path, device: Any) -> Any:
    """The engine from the cache; built anew if it is not there or does not load."""
    content = graph.read_bytes()
    model = onnx.load_from_string(content)
    machine = (trt.__version__, device.name(), device.compute_capability())
    plan_path = _cache_path(".engine", content, machine, _PRECISION, PROFILES, _stride_px(model))
    runtime = trt.Runtime(_LOG)  # the engine keeps it alive
    engine = runtime.deserialize_cuda_engine(plan_path.read_bytes()) if plan_path.exists() else None
    if engine is None:
        logging.getLogger(__name__).warning(
            "Building the TensorRT engine for %s. This happens once and can take minutes.",
            graph.name,
        )
        plan = _build(model, _cache_path(".timing", b"", machine))
        engine = runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise failure(f"load the engine that it built for {graph}")
        _store(plan, plan_path)
    return engine


def _build(model: onnx.ModelProto, timing_path: Path) -> Any:
    builder = trt.Builder(_LOG)
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    needs_flag = trt.__version__.startswith("8.")
    network = builder.create_network(
        1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if needs_flag else 0
    )
    has_switch = hasattr(trt.BuilderFlag, "FP16")  # up to version 10
    parser = trt.OnnxParser(network, _LOG)  # owns the weights, so it must outlive the build
    if not parser.parse(
        (model if has_switch else with_half_convolutions(model)).SerializeToString()
    ):
        raise failure("parse the graph")
    if has_switch:
        _switch_to_half(network, config)

    min_side_px = _stride_px(model)  # anything smaller pools down to nothing
    only = fixed_shape(model)
    for profile in PROFILES[: 1 if only else None]:
        shapes = builder.create_optimization_profile()
        shapes.set_shape(
            "images",
            only or (1, 3, min_side_px, min_side_px),
            only or (1, 3, profile.usual_side_px, profile.usual_side_px),
            only or (profile.max_batch, 3, profile.max_side_px, profile.max_side_px),
        )
        config.add_optimization_profile(shapes)

    timings = config.create_timing_cache(timing_path.read_bytes() if timing_path.exists() else b"")
    if timings is None or not config.set_timing_cache(timings, ignore_mismatch=False):
        timings = config.create_timing_cache(b"")  # damaged, or another device's
        config.set_timing_cache(timings, ignore_mismatch=False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure("build the engine")
    _store(config.get_timing_cache().serialize(), timing_path)
    return plan


def _switch_to_half(network: Any, config: Any) -> None:
    """Allows FP16, except in arithmetic: a cell's sum of squares can pass FP16's 65504."""
    config.set_flag(trt.BuilderFlag.FP16)
    config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    arithmetic = (trt.LayerType.ELEMENTWISE, trt.LayerType.REDUCE, trt.LayerType.UNARY)
    for layer in map(network.get_layer, range(network.num_layers)):
        # The parser's arithmetic on shapes is in integers, and must stay so.
        if layer.type in arithmetic and layer.get_output(0).dtype == trt.float32:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)


def fixed_shape(model: onnx.ModelProto) -> tuple[int, ...] | None:
    """The input's shape, if the graph takes only one. Such a graph has only the first profile."""
    shape = tuple(axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim)
    return shape if all(shape) else None


def _stride_px(model: onnx.ModelProto) -> int:
    """The largest on any one path: branches that stride side by side do not multiply."""
    strides: dict[str, int] = {}
    for node in model.graph.node:
        before = max((strides.get(name, 1) for name in node.input), default=1)
        own = next((each.ints[0] for each in node.attribute if each.name == "strides"), 1)
        strides |= dict.fromkeys(node.output, before * own)
    return max(strides.values())


def _cache_path(suffix: str, content: bytes, *key: object) -> Path:
    digest = hashlib.sha256(content + repr(key).encode()).hexdigest()
    return cache_dir("engines") / f"{digest[:32]}{suffix}"


def _store(content: Any, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
