"""A small 3-D U-Net, and the locator that is made of it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.anatomy.locator_io import Output
from cacscore.scan import HU_WINDOW

Triple = tuple[int, int, int]
_POINT, _CUBE = (1, 1, 1), (3, 3, 3)


class Block(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: Triple, stride: Triple = _POINT) -> None:
        z, y, x = ((size - 1) // 2 for size in kernel)
        convolution = nn.Conv3d(inputs, outputs, kernel, stride, padding=(z, y, x), bias=False)
        super().__init__(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(
        self, stem: nn.Module, widths: Sequence[int], top_kernel: Triple, strides: Sequence[Triple]
    ) -> None:
        super().__init__()
        self.strides = strides
        levels = list(pairwise(widths))
        kernels = [top_kernel] + [_CUBE] * (len(levels) - 1)
        self.encoder = nn.ModuleList([nn.Sequential(stem, Block(widths[0], widths[0], top_kernel))])
        self.encoder.extend(
            nn.Sequential(Block(upper, lower, _CUBE, stride), Block(lower, lower, _CUBE))
            for (upper, lower), stride in zip(levels, strides, strict=True)
        )
        self.reduce = nn.ModuleList(Block(lower, upper, _POINT) for upper, lower in levels[::-1])
        self.decoder = nn.ModuleList(
            Block(width, width, kernel)
            for width, kernel in zip(widths[-2::-1], kernels[::-1], strict=True)
        )

    def features(self, image: Tensor) -> Tensor:
        skips = []
        for level in self.encoder:
            skips.append(image := level(image))
        skips.pop()
        for reduce, decode, stride in zip(
            self.reduce, self.decoder, self.strides[::-1], strict=True
        ):
            image = decode(_raised(reduce(image), skips.pop(), stride))
        return image


def _raised(image: Tensor, skip: Tensor, stride: Triple) -> Tensor:
    """Repeats each voxel to fill the level above, and adds that level's own features."""
    if not torch.onnx.is_in_onnx_export():
        _, _, z, y, x = skip.shape
        return functional.interpolate(image, scale_factor=stride)[..., :z, :y, :x] + skip
    # ONNX Runtime's 3-D Resize takes as long as the convolutions. Gathering takes no time.
    image = image.movedim(1, -1)
    for axis in (3, 2, 1):
        sources = torch.arange(skip.shape[axis + 1]).div(stride[axis - 1], rounding_mode="trunc")
        image = image.index_select(axis, sources)
    return image.movedim(-1, 1) + skip


class Locator(UNet):
    """`hu` and `in_scan`, both `[n, 1, z, y, x]`, to the maps of `Output` on the same grid."""

    def __init__(self) -> None:
        # All the work is done at half resolution, which is what lets a CPU train it.
        stem = Block(3, 24, (4, 4, 4), stride=(2, 2, 2))
        super().__init__(stem, (24, 48, 64), _CUBE, [(2, 2, 2)] * 2)
        # Two more blocks at the lowest level let one voxel see the whole heart.
        context = (Block(64, 64, _CUBE) for _ in range(2))
        self.encoder[-1] = nn.Sequential(self.encoder[-1], *context)
        self.head = nn.ConvTranspose3d(24, len(Output), 2, stride=2)

    def forward(self, hu: Tensor, in_scan: Tensor) -> Tensor:
        wide = hu.clamp(*HU_WINDOW) / 200
        fat_to_muscle = hu.clamp(-120, 40) / 50 + 0.8
        image = torch.cat([wide, fat_to_muscle, torch.ones_like(hu)], dim=1) * in_scan
        maps: Tensor = self.head(self.features(image))
        return maps
