"""Turns a trained network into the ONNX file that scoring runs."""

import base64
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import nn

from cacscore.inference import FORMAT_VERSIONS, SECOND_LOOK_KEY
from cacscore.methods.network.close_ups import MEASURES
from cacscore.model_files import FORMAT_KEY
from cacscore.training.networks.second_look import SecondLook
from cacscore.training.networks.unet import Locator
from cacscore.writers.atomic import write_atomically

# The shape of an input to trace with, and the axes that may have any size.
_VOLUME, _ROWS = ((1, 1, 24, 96, 128), (2, 3, 4)), ((5, MEASURES), (0,))


def export_locator(network: Locator, path: Path) -> None:
    model = _as_onnx(network, ["hu", "in_scan"], "maps", *_VOLUME)
    write_atomically(path, _encoded(model, "locator"))


def write_calcium_model(first_look: onnx.ModelProto, second_look: SecondLook, path: Path) -> None:
    second = _encoded(_as_onnx(second_look, ["measures"], "amendments", *_ROWS), "second-look")
    held = {SECOND_LOOK_KEY: base64.b64encode(second).decode()}
    write_atomically(path, _encoded(first_look, "calcium", **held))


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


def _encoded(model: onnx.ModelProto, kind: str, **metadata: str) -> bytes:
    graph = model.graph
    # The exporter notes the source path of every layer, which is nobody else's business.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    onnx.helper.set_model_props(model, {FORMAT_KEY: f"{kind}/{FORMAT_VERSIONS[kind]}", **metadata})
    return bytes(model.SerializeToString())
