"""A strict stand-in for TensorRT and pycuda, which runs the graph on the processor.

It offers only the calls that a generation has, and fails as the real libraries do: with None or
False and a line to the logger. What would crash or corrupt memory on a GPU goes into `faults`.
"""

import enum
import itertools
import json
import math
import sys
import threading
import weakref
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx

from uav_vloc.nets.cpu import openvino

VERSIONS = ("8.5.2.2", "8.6.2.3", "10.3.0", "10.13.3.9", "11.0.0.114")
DataType = enum.Enum("DataType", "FLOAT HALF INT32")
LayerType = enum.Enum(
    "LayerType",
    "CONVOLUTION ACTIVATION POOLING ELEMENTWISE REDUCE UNARY CONSTANT CAST "
    "SCALE SHUFFLE SLICE CONCATENATION GATHER RESIZE SHAPE",
)
TensorIOMode = enum.Enum("TensorIOMode", "NONE INPUT OUTPUT")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
# Each of these is in the list of operators that TensorRT 8.5's parser supports.
LAYER_TYPES = {
    "Conv": LayerType.CONVOLUTION,
    **dict.fromkeys(("Relu", "Clip", "Sigmoid"), LayerType.ACTIVATION),
    **dict.fromkeys(("MaxPool", "AveragePool"), LayerType.POOLING),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), LayerType.ELEMENTWISE),
    **dict.fromkeys(("ReduceSum", "ReduceMean"), LayerType.REDUCE),
    "BatchNormalization": LayerType.SCALE,
    **dict.fromkeys(("Reshape", "Squeeze"), LayerType.SHUFFLE),
    **dict.fromkeys(("Slice", "Split"), LayerType.SLICE),
    "Concat": LayerType.CONCATENATION,
    "Gather": LayerType.GATHER,
    "Resize": LayerType.RESIZE,
    "Shape": LayerType.SHAPE,
    "Sqrt": LayerType.UNARY,
    "Constant": LayerType.CONSTANT,
    **dict.fromkeys(("Cast", "Identity"), LayerType.CAST),
}


@dataclass
class Machine:
    version: str
    gpu: str | None = "Orin"
    capability: tuple[int, int] = (8, 7)
    failing: str = ""  # the TensorRT call that runs out of memory
    builds: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    memory: dict = field(default_factory=dict)  # device address: contents
    local: threading.local = field(default_factory=threading.local)
    streams: weakref.WeakValueDictionary = field(default_factory=weakref.WeakValueDictionary)
    addresses: itertools.count = field(default_factory=lambda: itertools.count(1 << 32, 1 << 32))
    logger: object = None

    @property
    def major(self):
        return int(self.version.split(".")[0])

    @property
    def contexts(self):
        return vars(self.local).setdefault("stack", [])

    @property
    def identity(self):
        return json.dumps([self.version, self.gpu, self.capability]).encode()

    def require(self, condition, fault):
        if not condition:
            self.faults.append(fault)
            raise AssertionError(fault)

    def in_context(self, call):
        self.require(self.contexts, f"{call} with no current context")

    def complain(self, message):
        self.logger.log(ILogger.ERROR, message)

    def fails(self, call):
        self.in_context(call)
        if call == self.failing:
            self.complain(f"{call}: Cuda Runtime\n(out of memory)")
        return call == self.failing


machine: Machine


def install(monkeypatch, version, **features):
    """Makes `import tensorrt` and `import pycuda.driver` give the fakes, until the test ends."""
    global machine
    machine = Machine(version, **features)
    typed = machine.major >= 11
    flags = "TF32" if typed else "TF32 FP16 OBEY_PRECISION_CONSTRAINTS"
    creation = {"EXPLICIT_BATCH": 0} if not typed else {}
    creation |= {"STRONGLY_TYPED": 1} if machine.major >= 10 else {}
    shared = (ILogger, Builder, OnnxParser, Runtime, IExecutionContext)
    tensorrt = _module(
        "tensorrt",
        *(*shared, LayerType, TensorIOMode, MemoryPoolType),
        enum.Enum("BuilderFlag", flags),
        enum.IntEnum("NetworkDefinitionCreationFlag", creation),
        float32=DataType.FLOAT,
        __version__=version,
    )
    copies = (memcpy_htod_async, memcpy_dtoh_async)
    driver = _module(
        "pycuda.driver", init, Device, Stream, pagelocked_empty, *copies, mem_alloc=DeviceAllocation
    )
    for module in (tensorrt, driver, _module("pycuda", driver=driver)):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    for name in ("uav_vloc.nets.tensorrt_engine", "uav_vloc.nets.tensorrt_runner"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the test's end drops the module
        del sys.modules[name]
    return machine


def _module(name, *members, **named):
    module = ModuleType(name)
    vars(module).update({member.__name__: member for member in members}, **named)
    return module


# pycuda.driver


def init():
    if machine.gpu is None:
        raise RuntimeError("cuInit failed: no CUDA-capable device is detected")
    machine.local.initialised = True


class Device:
    def __init__(self, number):
        machine.require(vars(machine.local).get("initialised"), "Device before init")

    def name(self):
        return machine.gpu

    def compute_capability(self):
        return machine.capability

    def retain_primary_context(self):
        owner = machine
        return SimpleNamespace(
            push=lambda: owner.contexts.append("primary"), pop=lambda: owner.contexts.pop()
        )


class Stream:
    """Work is done only on `synchronize`, so that a result read too early is wrong."""

    def __init__(self):
        machine.in_context("Stream")
        self.handle = next(machine.addresses)
        self.queue = []
        machine.streams[self.handle] = self

    def synchronize(self):
        machine.in_context("synchronize")
        while self.queue:
            self.queue.pop(0)()


class DeviceAllocation:
    def __init__(self, size_bytes):
        machine.in_context("mem_alloc")
        machine.require(type(size_bytes) is int and size_bytes > 0, "mem_alloc of a bad size")
        self._machine, self._address = machine, next(machine.addresses)
        machine.memory[self._address] = np.full(size_bytes // 4, np.nan, np.float32)

    def __int__(self):
        return self._address

    def __del__(self):
        if not self._machine.contexts:
            self._machine.faults.append("device memory freed with no current context")
        del self._machine.memory[self._address]


class _Pinned(np.ndarray):
    def copy(self):
        return np.array(self)


def pagelocked_empty(shape, dtype):
    machine.in_context("pagelocked_empty")
    return np.full(shape, np.nan, dtype).view(_Pinned)


def _on_device(address, shape):
    size = math.prod(shape)
    machine.require(len(machine.memory.get(int(address), ())) >= size, "access past an allocation")
    return machine.memory[int(address)][:size].reshape(shape)


def _enqueue_copy(host, stream, copy):
    machine.in_context("memcpy")
    machine.require(isinstance(host, _Pinned) and host.flags.c_contiguous, "pageable host memory")
    stream.queue.append(copy)


def memcpy_htod_async(device, host, stream):
    _enqueue_copy(host, stream, lambda: np.copyto(_on_device(device, host.shape), host))


def memcpy_dtoh_async(host, device, stream):
    _enqueue_copy(host, stream, lambda: np.copyto(host, _on_device(device, host.shape)))


# tensorrt


class ILogger:
    INTERNAL_ERROR, ERROR, WARNING = range(3)

    def __init__(self):
        self._made = True


def _adopt(logger):
    machine.require(logger._made, "a logger that did not call ILogger.__init__")
    machine.require(machine.logger in (None, logger), "a second logger, which would be ignored")
    machine.logger = logger
    logger.log(ILogger.WARNING, "CUDA lazy loading is not enabled")


class _Layer:
    """Version 11's: types come from the graph alone."""

    __slots__ = ("_dtype", "type")

    def __init__(self, kind, dtype):
        self.type, self._dtype = kind, dtype

    def get_output(self, index):
        return SimpleNamespace(dtype=self._dtype)


class _WeaklyTypedLayer(_Layer):
    __slots__ = ("output_type", "precision")

    def set_output_type(self, index, dtype):
        machine.require(self._dtype == DataType.FLOAT, "a float type forced on a shape")
        self.output_type = dtype


class _Network:
    def __init__(self, flags):
        self.flags, self.model, self.layers = flags, None, []

    @property
    def num_layers(self):
        return len(self.layers)

    def get_layer(self, index):
        return self.layers[index]


class OnnxParser:
    def __init__(self, network, logger):
        _adopt(logger)
        self._network = network

    def parse(self, content):
        model = onnx.load_from_string(content)
        onnx.checker.check_model(model, full_check=True)  # types must agree, as in version 11
        unknown = {node.op_type for node in model.graph.node} - set(LAYER_TYPES)
        if machine.major == 8 and not self._network.flags & 1:
            machine.complain("This version of the ONNX parser needs an explicit batch dimension")
        elif unknown or model.opset_import[0].version > 17:
            machine.complain(f"No importer registered for op: {unknown}")
        else:
            layer = _Layer if machine.major >= 11 else _WeaklyTypedLayer
            self._network.model = model
            self._network.layers = [
                layer(LayerType.ELEMENTWISE, DataType.INT32),  # arithmetic on shapes
                *(layer(LAYER_TYPES[node.op_type], DataType.FLOAT) for node in model.graph.node),
            ]
        return self._network.model is not None


class _Profile(dict):
    def set_shape(self, name, low, usual, high):
        if not all(a <= b <= c for a, b, c in zip(low, usual, high, strict=True)):
            raise RuntimeError("Shape provided for max is inconsistent with other shapes.")
        self[name] = (low, high)


class _Config:
    __slots__ = ("flags", "profiles", "timings")

    def __init__(self):
        self.flags, self.profiles, self.timings = set(), [], None

    def set_memory_pool_limit(self, pool, size_bytes):
        machine.require(pool in MemoryPoolType and size_bytes > 0, "a bad memory pool")

    def set_flag(self, flag):
        self.flags.add(flag.name)

    def add_optimization_profile(self, profile):
        self.profiles.append(profile)
        return len(self.profiles) - 1

    def create_timing_cache(self, content):
        if content[:1] not in (b"", b"["):
            return machine.complain("Failed to deserialize the timing cache")
        return SimpleNamespace(given=bytes(content), serialize=lambda: memoryview(machine.identity))

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache.given not in (b"", machine.identity) and not ignore_mismatch:
            return False
        self.timings = cache
        return True

    def get_timing_cache(self):
        return self.timings


class Builder:
    def __init__(self, logger):
        machine.in_context("Builder")
        _adopt(logger)

    def create_builder_config(self):
        return _Config()

    def create_network(self, flags=0):
        return _Network(flags)

    def create_optimization_profile(self):
        return _Profile()

    def build_serialized_network(self, network, config):
        if machine.fails("build_serialized_network"):
            return None
        if not config.profiles:
            return machine.complain("Network has dynamic inputs, but no optimization profile")
        ranges = [profile[network.model.graph.input[0].name] for profile in config.profiles]
        content = network.model.SerializeToString()
        if not all(min(_output_shape(content, low)) > 0 for low, _ in ranges):
            return machine.complain("Profile kMIN values are not self-consistent")
        machine.builds.append(SimpleNamespace(network=network, config=config))
        header = json.dumps([ranges, len(content)]).encode()
        return memoryview(b"\n".join([machine.identity, header, content]))


def _output_shape(content, input_shape):
    model = onnx.load_from_string(content)
    axes = model.graph.input[0].type.tensor_type.shape.dim
    for axis, size in zip(axes, input_shape, strict=True):
        machine.require(axis.dim_value in (0, size), "a fixed axis was given another size")
        axis.dim_value = size
    output = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output[0]
    return tuple(axis.dim_value for axis in output.type.tensor_type.shape.dim)


class Runtime:
    def __init__(self, logger):
        _adopt(logger)

    def deserialize_cuda_engine(self, plan):
        if machine.fails("deserialize_cuda_engine"):
            return None
        identity, header, content = [*bytes(plan).split(b"\n", 2), b"", b""][:3]
        if identity != machine.identity or json.loads(header)[1] != len(content):
            return machine.complain("Serialization assertion failed")
        return _Engine(json.loads(header)[0], content)


class _Engine:
    num_io_tensors = 2

    def __init__(self, ranges, content):
        self.ranges, self.content = ranges, content
        graph = onnx.load_from_string(content).graph
        self.names = (graph.input[0].name, graph.output[0].name)

    def get_tensor_name(self, index):
        return self.names[index]

    def get_tensor_mode(self, name):
        return (TensorIOMode.INPUT, TensorIOMode.OUTPUT)[self.names.index(name)]

    def create_execution_context(self):
        return None if machine.fails("create_execution_context") else IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._profile, self._shape, self._addresses = engine, 0, None, {}
        core = openvino.Core()
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        self._run = core.compile_model(core.read_model(engine.content), "CPU", options)

    def set_optimization_profile_async(self, index, handle):
        machine.require(handle in machine.streams, "the default stream")
        machine.require(0 <= index < len(self._engine.ranges), "no such profile")
        self._profile, self._shape, self._addresses = index, None, {}
        return True

    def set_input_shape(self, name, shape):
        low, high = self._engine.ranges[self._profile]
        fits = all(a <= b <= c for a, b, c in zip(low, shape, high, strict=True))
        if name != self._engine.names[0] or not fits:
            machine.complain("Input dimensions do not satisfy the optimization profile")
            return False
        self._shape = shape
        return True

    def get_tensor_shape(self, name):
        machine.require(name == self._engine.names[1] and self._shape, "shape asked too early")
        return list(_output_shape(self._engine.content, self._shape))

    def set_tensor_address(self, name, address):
        machine.require(name in self._engine.names and type(address) is int, "a bad address")
        self._addresses[name] = address
        return True

    def execute_async_v3(self, handle):
        if machine.fails("execute_async_v3"):
            return False
        machine.require(handle in machine.streams, "the default stream")
        machine.require(self._shape and len(self._addresses) == 2, "an unset shape or address")
        shape, (source, target) = self._shape, map(self._addresses.get, self._engine.names)

        def run():
            cells = self._run(_on_device(source, shape))[0]
            _on_device(target, cells.shape)[...] = cells

        machine.streams[handle].queue.append(run)
        return True
