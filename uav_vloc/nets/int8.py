"""A graph's convolutions in 8-bit integers, which an x86 processor runs up to twice as fast."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

_WEIGHT_STEPS = 63  # with a bit more, sums of two products overflow on processors without VNNI
_KEPT_SHARE = 0.99999  # of the values that reach a convolution; the largest others are clipped


def quantised(graph: Path, samples: Iterable[NDArray]) -> bytes:
    """`samples` are inputs of one shape, which show each layer's range."""
    model = onnx.load(graph)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    fed = [node.input[0] for node in convolutions]
    seen = ReferenceEvaluator(model).run(fed, {"images": np.stack(list(samples))})
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    pools = {node.output[0]: node for node in model.graph.node if node.op_type == "MaxPool"}
    before: dict[str, list[onnx.NodeProto]] = {}
    for node, values in zip(convolutions, seen, strict=True):
        # Pooling is faster on integers too.
        first = pools.get(node.input[0], node)
        before[first.name] = _rounded_input(first, np.asarray(values), model.graph)
        before.setdefault(node.name, []).append(_rounded_weights(node, weights, model.graph))
    nodes = [each for node in model.graph.node for each in (*before.get(node.name, ()), node)]
    used = {name for node in nodes for name in node.input}
    constants = [each for each in model.graph.initializer if each.name in used]
    rounded = helper.make_graph(nodes, "int8", model.graph.input, model.graph.output, constants)
    model.graph.CopyFrom(rounded)
    return model.SerializeToString()


def _rounded_input(
    node: onnx.NodeProto, values: NDArray, graph: onnx.GraphProto
) -> list[onnx.NodeProto]:
    name, dtype = node.input[0], np.int8 if values.min() < 0 else np.uint8
    step = np.quantile(np.abs(values), _KEPT_SHARE) / np.iinfo(dtype).max
    scale = _constants(graph, name, step=np.array(step, np.float32), zero=np.zeros((), dtype))
    node.input[0] = f"{name}.rounded"
    return [
        helper.make_node("QuantizeLinear", [name, *scale], [f"{name}.int"]),
        helper.make_node("DequantizeLinear", [f"{name}.int", *scale], [node.input[0]]),
    ]


def _rounded_weights(
    node: onnx.NodeProto, weights: dict[str, NDArray], graph: onnx.GraphProto
) -> onnx.NodeProto:
    name = node.input[1]
    steps = np.abs(weights[name]).max((1, 2, 3), keepdims=True) / _WEIGHT_STEPS + 1e-12
    whole = np.round(weights[name] / steps).astype(np.int8)
    inputs = _constants(graph, name, int=whole, step=steps.ravel(), zero=0 * whole[:, 0, 0, 0])
    node.input[1] = f"{name}.rounded"
    return helper.make_node("DequantizeLinear", inputs, [node.input[1]], axis=0)


def _constants(graph: onnx.GraphProto, prefix: str, **values: NDArray) -> list[str]:
    added = [numpy_helper.from_array(each, f"{prefix}.{name}") for name, each in values.items()]
    graph.initializer.extend(added)
    return [each.name for each in added]
