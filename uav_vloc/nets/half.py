"""Writes FP16 into an ONNX graph, for TensorRT 11, which has no switch for it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Nearly all of the work. The rest stays FP32: a cell's sum of squares can pass FP16's 65504.
_HALF_OPERATORS = {"Conv", "Relu", "MaxPool"}


def with_half_convolutions(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that convolves in FP16. Its input and output are still FP32."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    single = {*weights, *(tensor.name for tensor in graph.input)}  # values at hand in FP32
    half: set[str] = set()  # values at hand in FP16, as "<name>.half"

    def in_half(name: str) -> str:
        twin = f"{name}.half"
        if name in weights:
            values = numpy_helper.to_array(weights[name]).astype(np.float16)
            weights[twin] = numpy_helper.from_array(values, twin)
        elif name not in half:
            nodes.append(helper.make_node("Cast", [name], [twin], to=TensorProto.FLOAT16))
            half.add(name)
        return twin

    def in_single(name: str) -> str:
        if name in half and name not in single:
            nodes.append(helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT))
            single.add(name)
        return name

    for original in graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.op_type in _HALF_OPERATORS:
            node.input[:] = [name and in_half(name) for name in original.input]
            node.output[0] += ".half"
            half.add(original.output[0])
        else:
            node.input[:] = [in_single(name) for name in original.input]
            single.update(original.output)
        nodes.append(node)
    for output in graph.output:
        in_single(output.name)

    used = {name for node in nodes for name in node.input}
    initializers = [tensor for name, tensor in weights.items() if name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, initializers),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )
