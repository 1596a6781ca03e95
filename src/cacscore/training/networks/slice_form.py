"""Rewrites an 8-bit U-Net so that it gives the same numbers sooner.

ONNX Runtime spends most of a 3-D convolution on finding each voxel's neighbours. So each becomes a
2-D one on a batch of slices, which have the slices beside them as further channels.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cacscore.grid import Array
from cacscore.inference import import_runtime

_END = np.iinfo(np.int64).max


def in_slice_form(model: onnx.ModelProto) -> onnx.ModelProto:
    model = _with_channels_last(model)
    graph = model.graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        channels_last = (node.domain, node.op_type) == ("com.microsoft", "QLinearConv")
        is_deep = channels_last and constants[node.input[3]].shape[2:] == (3, 3, 3)
        nodes += _on_slices(node, constants) if is_deep else [node]
    kept = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    domains = {node.domain for node in nodes}
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept),
        ir_version=model.ir_version,
        opset_imports=[each for each in model.opset_import if each.domain in domains],
    )


def _with_channels_last(model: onnx.ModelProto) -> onnx.ModelProto:
    """As ONNX Runtime would run it, less the one step that depends on the processor."""
    onnxruntime = import_runtime()
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.optimized_model_filepath = str(Path(folder) / "model.onnx")
        onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers={"NchwcTransformer"},
        )
        return onnx.load(options.optimized_model_filepath)


def _on_slices(node: onnx.NodeProto, constants: dict[str, Array]) -> Iterator[onnx.NodeProto]:
    """For a padded convolution of `[1, z, y, x, channel]`. It changes `constants`."""
    (name,), (volume, scale, zero, weights, *others) = node.output, node.input
    z_stride, *strides = helper.get_node_attr_value(node, "strides")
    outputs, _, _, *in_plane = constants[weights].shape
    constants[weights] = constants[weights].swapaxes(1, 2).reshape(outputs, -1, *in_plane)

    def integers(*values: int) -> str:
        constants[key := f"integers {values}"] = np.array(values, np.int64)
        return key

    def step(kind: str, inputs: list[str], made: str, **attributes: int) -> onnx.NodeProto:
        return helper.make_node(kind, inputs, [f"{name} {made}"], **attributes)  # type: ignore[arg-type]

    z = integers(0)
    yield step("Squeeze", [volume, z], "slices")
    yield step("Pad", [f"{name} slices", integers(1, 1), zero, z], "padded")
    for start, end in enumerate((-2, -1, _END)):
        bounds = [integers(start), integers(end), z, integers(z_stride)]
        yield step("Slice", [f"{name} padded", *bounds], str(start))
    yield step("Concat", [f"{name} {start}" for start in range(3)], "stacked", axis=3)
    yield helper.make_node(
        "QLinearConv",
        [f"{name} stacked", scale, zero, weights, *others],
        [f"{name} filtered"],
        domain=node.domain,
        channels_last=1,
        pads=[1] * 4,
        strides=strides,
    )
    yield helper.make_node("Unsqueeze", [f"{name} filtered", z], [name])
