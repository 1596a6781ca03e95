"""Turns a trained network into the ONNX file that scoring runs."""

import logging
import math
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.grid import Array
from cacscore.inference import FORMAT_VERSIONS, import_runtime
from cacscore.model_files import FORMAT_KEY
from cacscore.training.networks.unet import CalciumNetwork, Locator, block_features
from cacscore.writers.atomic import write_atomically

# Simulated lesions are plainer than real ones, so training leaves the network too wary of the
# real. In held-out patients, half of those that it gave odds of 1 to 4 were true.
CALCIUM_LOG_ODDS = math.log(4)


def export_locator(network: Locator, path: Path) -> None:
    _write(_as_onnx(network, ["hu", "in_scan"], "maps"), "locator", path)


def export_calcium_network(network: CalciumNetwork, crops: Iterable[Array], path: Path) -> None:
    """`crops` show what range of values the 8-bit layers must hold."""
    model = _as_onnx(CalciumForScoring(network), ["hu"], "calcium")
    _write(_with_8_bit_depths(model, crops), "calcium", path)


class CalciumForScoring(nn.Module):
    """The calcium logits of one crop, with the top level as a batch of slices.

    ONNX Runtime's 2-D convolutions are twice as fast as its 3-D ones.
    """

    def __init__(self, network: CalciumNetwork) -> None:
        super().__init__()
        self.network = network.cpu().eval()

    def forward(self, hu: Tensor) -> Tensor:
        network = self.network
        top = block_features(hu[0].transpose(0, 1))
        for block in network.encoder[0].children():
            top = _in_slices(block, top)
        below = network.from_below(top.transpose(0, 1)[None])[0].transpose(0, 1)
        top = _in_slices(network.decoder[-1], functional.interpolate(below, scale_factor=2) + top)
        weight, bias = (part[network.ZONES :] for part in network.head.parameters())
        bias = torch.cat([bias[:1] - CALCIUM_LOG_ODDS, bias[1:]])
        return functional.conv2d(top, weight[:, :, 0], bias).transpose(0, 1)[None]


def _in_slices(block: nn.Module, slices: Tensor) -> Tensor:
    weight, scale, shift = block.parameters()
    mean, variance, _ = block.buffers()
    filtered = functional.conv2d(slices, weight[:, :, 0], padding=1)
    return functional.batch_norm(filtered, mean, variance, scale, shift).relu()


def _as_onnx(network: nn.Module, inputs: Sequence[str], output: str) -> onnx.ModelProto:
    any_size = dict.fromkeys((2, 3, 4), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(1, 1, 24, 96, 128) for _ in inputs),
            input_names=inputs,
            output_names=[output],
            dynamic_shapes=[any_size for _ in inputs],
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


def _write(model: onnx.ModelProto, kind: str, path: Path) -> None:
    graph = model.graph
    # The exporter notes the source path of every layer, which is nobody else's business.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    onnx.helper.set_model_props(model, {FORMAT_KEY: f"{kind}/{FORMAT_VERSIONS[kind]}"})
    write_atomically(path, model.SerializeToString())
