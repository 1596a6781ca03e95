"""The two networks. Both are one small 3-D U-Net with different ends."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.anatomy.locator_io import HU_WINDOW, Output

Triple = tuple[int, int, int]
_POINT, _IN_PLANE, _CUBE = (1, 1, 1), (1, 3, 3), (3, 3, 3)


def _block(inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1)) -> nn.Module:
    z, y, x = ((size - 1) // 2 for size in kernel)
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, padding=(z, y, x), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(
        self, stem: nn.Module, widths: Sequence[int], top_kernel: Triple, strides: Sequence[Triple]
    ) -> None:
        super().__init__()
        self.strides = strides
        levels = list(pairwise(widths))
        kernels = [top_kernel] + [_CUBE] * (len(levels) - 1)
        self.encoder = nn.ModuleList(
            [nn.Sequential(stem, _block(widths[0], widths[0], top_kernel))]
        )
        self.encoder.extend(
            nn.Sequential(_block(upper, lower, _CUBE, stride), _block(lower, lower, _CUBE))
            for (upper, lower), stride in zip(levels, strides, strict=True)
        )
        self.reduce = nn.ModuleList(_block(lower, upper, _POINT) for upper, lower in levels[::-1])
        self.decoder = nn.ModuleList(
            _block(width, width, kernel)
            for width, kernel in zip(widths[-2::-1], kernels[::-1], strict=True)
        )

    def features(self, image: Tensor) -> Tensor:
        skips = []
        for level in self.encoder:
            image = level(image)
            skips.append(image)
        skips.pop()
        for reduce, decode, stride in zip(
            self.reduce, self.decoder, self.strides[::-1], strict=True
        ):
            image = decode(functional.interpolate(reduce(image), scale_factor=stride) + skips.pop())
        return image


class Locator(UNet):
    """`hu` and `in_scan`, both `[n, 1, z, y, x]`, to the maps of `Output` on the same grid."""

    def __init__(self) -> None:
        # All the work is done at half resolution, which is what lets a CPU train it.
        stem = _block(3, 24, (4, 4, 4), stride=(2, 2, 2))
        super().__init__(stem, (24, 48, 64), _CUBE, [(2, 2, 2)] * 2)
        # Two more blocks at the lowest level let one voxel see the whole heart.
        context = (_block(64, 64, _CUBE) for _ in range(2))
        self.encoder[-1] = nn.Sequential(self.encoder[-1], *context)
        self.head = nn.ConvTranspose3d(24, len(Output), 2, stride=2)

    def forward(self, hu: Tensor, in_scan: Tensor) -> Tensor:
        wide = hu.clamp(*HU_WINDOW) / 200
        fat_to_muscle = hu.clamp(-120, 40) / 50 + 0.8
        image = torch.cat([wide, fat_to_muscle, torch.ones_like(hu)], dim=1) * in_scan
        maps: Tensor = self.head(self.features(image))
        return maps


class CalciumNetwork(UNet):
    """`hu [n, 1, z, y, x]` to logits of zones and of calcium at half the in-plane resolution."""

    ZONES, CLASSES = 9, 8

    def __init__(self) -> None:
        strides = [(1, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2)]
        super().__init__(_block(3, 16, _IN_PLANE), (16, 32, 48, 64, 96), _IN_PLANE, strides)
        self.head = nn.Conv3d(16, self.ZONES + self.CLASSES, 1)

    def forward(self, hu: Tensor) -> tuple[Tensor, Tensor]:
        hu = hu.clamp(*HU_WINDOW)
        mean = functional.avg_pool3d(hu, (1, 2, 2)) / 150
        peak = (functional.max_pool3d(hu, (1, 2, 2)) - 60).relu() / 70
        bright_share = functional.avg_pool3d((hu >= 130).float(), (1, 2, 2))
        logits = self.head(self.features(torch.cat([mean, peak, bright_share], dim=1)))
        return logits[:, : self.ZONES], logits[:, self.ZONES :]
