"""The U-Net that takes the first look at calcium."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.scan import HU_WINDOW
from cacscore.training.networks.unet import Block, UNet

ZONES, CLASSES = 9, 8
# Simulated lesions are plainer than real ones, so training leaves a network too wary of the
# real. In held-out patients, half of those that it gave odds of 1 to 4 were true.
CALCIUM_LOG_ODDS = math.log(4)
_IN_PLANE = (1, 3, 3)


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

    def __init__(self) -> None:
        strides = [(1, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2)]
        super().__init__(Block(4, 16, _IN_PLANE), (16, 32, 48, 64, 96), _IN_PLANE, strides)
        self.head = nn.Conv3d(16, ZONES + CLASSES, 1)

    def forward(self, hu: Tensor) -> tuple[Tensor, Tensor]:
        slices = block_features(hu.flatten(0, 2)[:, None])
        image = slices.reshape(len(hu), -1, *slices.shape[1:]).transpose(1, 2)
        logits = self.head(self.features(image))
        return logits[:, :ZONES], logits[:, ZONES:]
