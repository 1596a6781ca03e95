"""Turns a trained network into the ONNX file that scoring runs."""

import base64
import logging
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx
import torch
from torch import nn

from cacscore.grid import Array
from cacscore.inference import FORMAT_VERSIONS, SECOND_LOOK_KEY, import_runtime
from cacscore.methods.network.close_ups import MEASURES
from cacscore.model_files import FORMAT_KEY
from cacscore.training.networks.calcium_network import CalciumForScoring, CalciumNetwork
from cacscore.training.networks.second_look import SecondLook
from cacscore.training.networks.slice_form import in_slice_form
from cacscore.training.networks.unet import Locator
from cacscore.writers.atomic import write_atomically

# The shape of an input to trace with, and the axes that may have any size.
_VOLUME, _ROWS = ((1, 1, 24, 96, 128), (2, 3, 4)), ((5, MEASURES), (0,))


def export_locator(network: Locator, path: Path) -> None:
    model = _as_onnx(network, ["hu", "in_scan"], "maps", *_VOLUME)
    write_atomically(path, _encoded(model, "locator"))


def export_first_look(network: CalciumNetwork, crops: Iterable[Array]) -> onnx.ModelProto:
    """`crops` show what range of values the 8-bit layers must hold."""
    model = _as_onnx(CalciumForScoring(network), ["hu"], "calcium", *_VOLUME)
    return _with_8_bit_depths(model, crops)


def write_calcium_model(first_look: onnx.ModelProto, second_look: SecondLook, path: Path) -> None:
    second = _encoded(_as_onnx(second_look, ["measures"], "amendments", *_ROWS), "second-look")
    held = {SECOND_LOOK_KEY: base64.b64encode(second).decode()}
    write_atomically(path, _encoded(in_slice_form(first_look), "calcium", **held))


def _as_onnx(
    network: nn.Module,
    inputs: Sequence[str],
    output: str,
    shape: tuple[int, ...],
    free_axes: tuple[int, ...],
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(shape) for _ in inputs),
            input_names=inputs,
            output_names=[output],
            dynamic_shapes=[dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC) for _ in inputs],
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _with_8_bit_depths(model: onnx.ModelProto, crops: Iterable[Array]) -> onnx.ModelProto:
    """Only the 3-D levels, which do most of the work. The top level weighs single pixels."""
    import_runtime()
    from onnxruntime import quantization

    class Crops(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = ({"hu": hu[None, None]} for hu in crops)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.feeds, None)

    nodes = model.graph.node
    deep = [
        n
        for n, node in enumerate(nodes)
        if any(each.name == "strides" and len(each.ints) == 3 for each in node.attribute)
    ]
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # It advises a preparation that the exporter has done.
        try:
            quantization.quantize_static(
                model,
                Path(folder) / "model.onnx",
                Crops(),
                nodes_to_quantize=[node.name for node in nodes[deep[0] : deep[-1] + 2]],
                op_types_to_quantize=["Conv", "Relu", "Add", "Gather", "Transpose"],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                # With 7-bit weights no sum saturates on AVX2, so processors agree.
                reduce_range=True,
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(Path(folder) / "model.onnx")


def _encoded(model: onnx.ModelProto, kind: str, **metadata: str) -> bytes:
    graph = model.graph
    # The exporter notes the source path of every layer, which is nobody else's business.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    onnx.helper.set_model_props(model, {FORMAT_KEY: f"{kind}/{FORMAT_VERSIONS[kind]}", **metadata})
    return bytes(model.SerializeToString())
