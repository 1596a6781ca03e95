"""The calcium U-Net as scoring runs it, laid out for what ONNX Runtime does quickly.

Volumes are batches of slices, `[z, y, x, channel]`, since its 2-D convolutions are twice as fast
as its 3-D ones. The levels below the top run in 8 bits. The last two levels are decoded only round
the wanted cells, which are a twentieth of a crop.
"""

from collections.abc import Iterable
from typing import cast

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from cacscore.grid import Array
from cacscore.scan import HU_WINDOW
from cacscore.training.networks.calcium_network import (
    CALCIUM_LOG_ODDS,
    CLASSES,
    ZONES,
    CalciumNetwork,
)
from cacscore.training.networks.graph import Graph
from cacscore.training.networks.unet import Block, Triple

# What one step of 8 bits is worth in each block's input and output.
Steps = dict[nn.Module, Array]
_ZERO, _END = np.uint8(0), np.iinfo(np.int64).max
# With 7-bit weights no sum saturates on AVX2.
_TOP_WEIGHT = 64
_RUNTIME_ONLY = "com.microsoft"


def measure_steps(network: CalciumNetwork, crops: Iterable[Array]) -> Steps:
    """So that the values which these crops give just fit. None is below zero but the stem's."""
    steps: Steps = {}

    def note(block: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        own = np.array([inputs[0].amax(), output.amax()]) / 255
        steps[block] = np.maximum(steps.get(block, np.float32(1e-6)), own)

    blocks = [each for each in network.cpu().eval().modules() if isinstance(each, Block)]
    hooks = [block.register_forward_hook(note) for block in blocks]
    with torch.no_grad():
        for hu in crops:
            network(torch.from_numpy(hu)[None, None].float())
    for hook in hooks:
        hook.remove()
    return steps


def scoring_form(network: CalciumNetwork, steps: Steps) -> onnx.ModelProto:
    """`hu` and a mask of `wanted` cells to their calcium logits `[n, class]`, in array order."""
    g = _Layers(steps)
    encoder = [cast(list[Block], list(level.children())) for level in network.encoder]
    decoder, reduce = (cast(list[Block], list(each)) for each in (network.decoder, network.reduce))

    top = g.block_features("hu")
    for block in encoder[0]:
        weights, bias = _folded(block)
        top = g.Relu(g.Conv(top, weights, bias, pads=[1] * 4))
    top = g.Transpose(top, perm=[0, 2, 3, 1])
    image, skips = g.QuantizeLinear(top, steps[encoder[1][0]][0], _ZERO), []
    for first, second in encoder[1:]:
        image = g.convolved(g.convolved(image, first), second)
        skips.append((image, steps[second][1], _ZERO))

    wanted = g.Squeeze("wanted", [0, 1])
    image = g.convolved(skips.pop()[0], reduce[0])
    for level, (decode, stride) in enumerate(zip(decoder, network.strides[:0:-1], strict=False)):
        skip = skips.pop()
        raised = g.raised(image, skip[0], stride), steps[reduce[level]][1], _ZERO
        image = g.QLinearAdd(*raised, *skip, steps[decode][0], _ZERO, domain=_RUNTIME_ONLY)
        if skips:
            image = g.convolved(g.convolved(image, decode), reduce[level + 1])
    image = g.convolved_at(g.cells_below(wanted), image, decoder[-2], reduce[-1])

    cells, (weights, bias) = g.NonZero(wanted), _folded(decoder[-1])
    decoded: str | Array = bias
    tables = g.patch_table(top, cells), g.patch_table(image, cells, coarser=2)
    for row in range(3):  # A row of the kernel at a time needs a third of the memory.
        own, below = (g.Gather(table, g.Gather(rows, row, axis=1)) for table, rows in tables)
        patches = g.Add(own, g.DequantizeLinear(below, steps[reduce[-1]][1]))
        decoded = g.Gemm(g.Flatten(patches), _for_patches(weights[:, :, row, None]).T, decoded)
    weights, bias = (part[ZONES:].numpy(force=True) for part in network.head.parameters())
    g.Gemm(
        g.Relu(decoded),
        weights.reshape(CLASSES, -1).T,
        bias - CALCIUM_LOG_ODDS * np.eye(CLASSES)[0],
    )
    return g.model(
        [
            helper.make_tensor_value_info("hu", TensorProto.FLOAT, [1, 1, "z", "y", "x"]),
            helper.make_tensor_value_info("wanted", TensorProto.BOOL, [1, 1, "z", "y/2", "x/2"]),
        ],
        helper.make_tensor_value_info("calcium", TensorProto.FLOAT, ["n", CLASSES]),
    )


class _Layers(Graph):
    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self._steps = steps

    def block_features(self, hu: str) -> str:
        """As `calcium_network.block_features`."""
        slices = self.Reshape(hu, self.Gather(self.Shape(hu), [2, 1, 3, 4]))
        floor, ceiling = map(float, HU_WINDOW)
        blocks = {"kernel_shape": [2, 2], "strides": [2, 2]}
        peak = self.MaxPool(slices, **blocks)
        bright = self.Cast(self.GreaterOrEqual(slices, 130.0), to=TensorProto.FLOAT)
        return self.Concat(
            self.Div(self.AveragePool(self.Clip(slices, floor, ceiling), **blocks), 150.0),
            self.Div(self.Sub(self.Clip(peak, 60.0, ceiling), 60.0), 70.0),
            self.AveragePool(bright, **blocks),
            self.Log(self.Add(self.Div(self.Relu(self.Sub(peak, ceiling)), 50.0), 1.0)),
            axis=1,
        )

    def convolved(self, image: str, block: Block) -> str:
        (weights, bias), (z_stride, *strides) = _folded(block), cast(Triple, block[0].stride)
        if padding := weights.shape[-1] // 2:
            image = self._with_neighbours(image, z_stride)
        return self._in_8_bits(image, block, weights, bias, pads=[padding] * 4, strides=strides)

    def convolved_at(self, mask: str, image: str, block: Block, pointwise: Block) -> str:
        """Both blocks in turn. The result is zero outside the mask."""
        cells, (weights, bias) = self.NonZero(mask), _folded(block)
        patches = self.Flatten(
            self.Gather(*self.patch_table(self._with_neighbours(image, 1), cells))
        )
        weights = _for_patches(weights)[..., None, None]
        row = self._in_8_bits(self.Unsqueeze(patches, [0, 1]), block, weights, bias)
        values = self.Squeeze(self.convolved(row, pointwise), [0, 1])
        shape = self.Concat(self.Shape(mask), self.Shape(values, start=1), axis=0)
        return self.ScatterND(self.Expand(_ZERO, shape), self.Transpose(cells), values)

    def cells_below(self, mask: str) -> str:
        """The cells of the next level that the patches round a mask draw on."""
        slices = self.Unsqueeze(self.Cast(mask, to=TensorProto.FLOAT), [1])
        pooled = self.MaxPool(slices, kernel_shape=[4, 4], strides=[2, 2], pads=[1] * 4)
        return self.Squeeze(pooled, [1])

    def patch_table(self, image: str, cells: str, coarser: int = 1) -> tuple[str, str]:
        """The image as `[voxel, channel]`, and its rows `[n, 3, 3]` round each of the cells.

        These are `[3, n]`, on a grid that may be finer in plane.
        """
        padded = self.Pad(image, [1] * 4, "", [1, 2])
        height, width = (self.Gather(self.Shape(padded), axis) for axis in (1, 2))
        z, y, x = (self.Gather(cells, axis) for axis in range(3))
        offsets = np.arange(-1, 2)[:, None] + coarser
        ys, xs = (self.Div(self.Add(each, offsets), coarser) for each in (y, x))
        starts = self.Unsqueeze(self.Mul(self.Add(self.Mul(z, height), ys), width), [1])
        return self.Flatten(padded, axis=3), self.Transpose(self.Add(starts, xs), perm=[2, 0, 1])

    def raised(self, image: str, like: str, stride: Triple) -> str:
        for axis in (2, 1, 0):
            places = self.Range(0, self.Gather(self.Shape(like), axis), 1)
            image = self.Gather(image, self.Div(places, stride[axis]), axis=axis)
        return image

    def _with_neighbours(self, image: str, stride: int) -> str:
        """Each slice gets the slices beside it as further channels."""
        padded, ends = self.Pad(image, [1, 1], "", [0]), enumerate((-2, -1, _END))
        return self.Concat(*(self.Slice(padded, [a], [b], [0], [stride]) for a, b in ends), axis=3)

    def _in_8_bits(
        self, image: str, block: Block, weights: Array, bias: Array, **layout: list[int]
    ) -> str:
        """The ReLU comes free, since the output has no values below zero."""
        step_in, step_out = self._steps[block]
        weight_steps = np.maximum(np.abs(weights).max(axis=(1, 2, 3)), 1e-6) / _TOP_WEIGHT
        in_steps: Array = weights / weight_steps.reshape(-1, 1, 1, 1)
        whole_weights = np.rint(in_steps).astype(np.int8)
        return self.QLinearConv(
            *(image, step_in, _ZERO),
            *(whole_weights, weight_steps, np.int8(0)),
            *(step_out, _ZERO),
            np.rint(bias / (weight_steps * step_in)).astype(np.int32),
            domain=_RUNTIME_ONLY,
            channels_last=1,
            **layout,
        )


def _folded(block: Block) -> tuple[Array, Array]:
    """Weights `[output, z and input, y, x]` and bias, with the batch norm folded in."""
    weights, scale, shift, mean, variance, _ = (
        each.numpy(force=True) for each in block.state_dict().values()
    )
    gain = scale / np.sqrt(variance + block[1].eps)
    weights, bias = weights * gain.reshape(-1, 1, 1, 1, 1), shift - mean * gain
    return weights.swapaxes(1, 2).reshape(len(weights), -1, *weights.shape[3:]), bias


def _for_patches(weights: Array) -> Array:
    return weights.transpose(0, 2, 3, 1).reshape(len(weights), -1)
