"""The two networks. Both are one small 3-D U-Net with different ends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.anatomy.locator_io import Output
from cacscore.scan import HU_WINDOW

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
        top = self.encoder[0](image)
        decoded: Tensor = self.decoder[-1](_raised(self.from_below(top), top, self.strides[0]))
        return decoded

    def from_below(self, top: Tensor) -> Tensor:
        """What the lower levels make of the top one, still at the second level's resolution."""
        skips = [top]
        for level in self.encoder[1:]:
            skips.append(level(skips[-1]))
        image = self.reduce[0](skips.pop())
        for decode, reduce, stride in zip(
            self.decoder[:-1], self.reduce[1:], self.strides[:0:-1], strict=True
        ):
            image = reduce(decode(_raised(image, skips.pop(), stride)))
        return cast(Tensor, image)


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


def block_features(slices: Tensor) -> Tensor:
    """HU `[n, 1, y, x]` to four features of each block of 2 x 2 pixels.

    Only the last, the peak beyond the window, is lost in a clipped scan.
    """
    hu, peak_hu = slices.clamp(*HU_WINDOW), functional.max_pool2d(slices, 2)
    features = (
        functional.avg_pool2d(hu, 2) / 150,
        (peak_hu.clamp(60.0, HU_WINDOW[1]) - 60) / 70,
        functional.avg_pool2d((hu >= 130).float(), 2),
        ((peak_hu - HU_WINDOW[1]).relu() / 50).log1p(),
    )
    return torch.cat(features, dim=1)


class CalciumNetwork(UNet):
    """`hu [n, 1, z, y, x]` to logits of zones and of calcium at half the in-plane resolution."""

    ZONES, CLASSES = 9, 8

    def __init__(self) -> None:
        strides = [(1, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2)]
        super().__init__(_block(4, 16, _IN_PLANE), (16, 32, 48, 64, 96), _IN_PLANE, strides)
        self.head = nn.Conv3d(16, self.ZONES + self.CLASSES, 1)

    def forward(self, hu: Tensor) -> tuple[Tensor, Tensor]:
        slices = block_features(hu.flatten(0, 2)[:, None])
        image = slices.reshape(len(hu), -1, *slices.shape[1:]).transpose(1, 2)
        logits = self.head(self.features(image))
        return logits[:, : self.ZONES], logits[:, self.ZONES :]
