"""Builds an ONNX graph from calls, as in `graph.Add(graph.Relu(x), 1.0)`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

# From opset 19 on, ONNX Runtime pools four times more slowly.
_OPSETS = {"": 18, "com.microsoft": 1}


class Graph:
    """A string names a value of the graph. Any other input becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self._node, operator)

    def _node(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        name = f"{operator} {len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        tensor = numpy_helper.from_array(array.astype("f4") if array.dtype.kind == "f" else array)
        # Each is stored once, since a model with many constants is slow to load.
        tensor = self._constants.setdefault(tensor.SerializeToString(), tensor)
        tensor.name = tensor.name or f"constant {len(self._constants)}"
        return tensor.name

    def model(
        self, inputs: list[onnx.ValueInfoProto], output: onnx.ValueInfoProto
    ) -> onnx.ModelProto:
        """The last node gives the output."""
        self._nodes[-1].output[0] = output.name
        constants = list(self._constants.values())
        return helper.make_model(
            helper.make_graph(self._nodes, output.name, inputs, [output], constants),
            ir_version=10,
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        )
