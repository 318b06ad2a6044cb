"""Writing ONNX graphs, with matrix products in 32, 16 or 8 bits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from coseg.core.arrays import Array
from coseg.networks.prepared import Precision

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
_CONTRIB = "com.microsoft"
_GELU_DEPTH = 0.17  # GELU never goes below minus this.


class Graph:
    """Collects ONNX nodes. Values are known by their names; arrays become constants.

    At any precision, a graph takes and gives 32-bit floats.
    """

    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        self._halves: set[str] = set()
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str) -> str:
        return self.rounded(self.exact_input(name))

    def exact_input(self, name: str, dtype: type = np.float32) -> str:
        """For indices and angles. What follows from it alone stays exact until it is `rounded`."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def rounded(self, value: str) -> str:
        """A 32-bit value, in the floats that the graph works in."""
        if self._precision == "half":
            self._halves.add(value := self.op("Cast", value, to=TensorProto.FLOAT16))
        return value

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        """Its constants take the precision of its other inputs."""
        is_half = any(isinstance(value, str) and value in self._halves for value in inputs)
        names = [
            each if isinstance(each, str) else self._constant(each, is_half) for each in inputs
        ]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        if is_half:
            self._halves.add(output)
        return output

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape, np.int64))

    def gelu(self, value: str) -> str:
        """The quicker tanh form is off by 0.0005 at most, far less than 8 bits are."""
        return self.op("FastGelu" if self._precision == "int8" else "Gelu", value, domain=_CONTRIB)

    def attention(self, query: str, key: str, value: str, heads: int) -> str:
        """All three are (batch, tokens, width)."""
        return self.op("MultiHeadAttention", query, key, value, domain=_CONTRIB, num_heads=heads)

    def float_linear(self, value: str, matrix: Array, bias: Array) -> str:
        return self.op("Add", self.op("MatMul", value, matrix), bias)

    def linear(self, value: str, matrix: Array, bias: Array) -> str:
        if self._precision != "int8":
            return self.float_linear(value, matrix, bias)
        levels, steps = _quantise(matrix)
        return self.op("DynamicQuantizeMatMul", value, levels, steps, "", bias, domain=_CONTRIB)

    def linear_after_gelu(self, hidden: str, matrix: Array, bias: Array) -> str:
        """A few tokens fire enormously here, so each token gets an 8-bit range of its own."""
        if self._precision != "int8":
            return self.float_linear(hidden, matrix, bias)
        peak = self.op("Max", self.op("ReduceMax", hidden, axes=[-1]), np.array([_GELU_DEPTH]))
        scaled = self.op("Mul", hidden, self.op("Reciprocal", peak))
        update = self.linear(scaled, matrix, np.zeros_like(bias))
        return self.op("Add", self.op("Mul", update, peak), bias)

    def serialise(self, outputs: Mapping[str, str]) -> bytes:
        named = [
            helper.make_node("Cast", [value], [name], to=TensorProto.FLOAT)
            if value in self._halves
            else helper.make_node("Identity", [value], [name])
            for name, value in outputs.items()
        ]
        declared = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs]
        graph = helper.make_graph(
            self._nodes + named, "coseg", self._inputs, declared, self._constants
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _constant(self, array: Array, is_half: bool) -> str:
        name = f"constant{len(self._constants)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float16 if is_half else np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _quantise(matrix: Array) -> tuple[Array, Array]:
    """8-bit levels, and each column's step.

    x86 processors without VNNI add the products of two neighbouring rows in 16 bits, which
    saturate. They cannot if the two levels add up to 128 at most, since inputs are in 0..255.
    """
    pairs = np.add.reduceat(matrix, np.arange(0, len(matrix), 2))
    steps = np.abs(np.vstack([matrix, pairs])).max(0).clip(1e-20) / 127
    return np.round(matrix / steps).astype(np.int8), steps
