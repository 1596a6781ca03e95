"""Trains the calcium network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cacscore.datasets.cases import Case
from cacscore.methods.network.crop import TRAINING_SHAPE
from cacscore.training.networks.calcium_samples import UNKNOWN, draw_sample, prepare
from cacscore.training.networks.fitting import as_batch, best_device, fit
from cacscore.training.networks.unet import CalciumNetwork

BATCH = 4
CPU_SHAPE = (24, 128, 128)
_ZONE_WEIGHTS = (1, 1, 12, 6, 6, 6, 1.5, 3, 4)
_NEAR_HEART_WEIGHT = 11


def train_calcium_network(
    network: CalciumNetwork, cases: Sequence[Case], *, steps: int, rate: float, seed: int
) -> None:
    rng = np.random.default_rng(seed)
    device = best_device()
    shape = CPU_SHAPE if device.type == "cpu" else TRAINING_SHAPE
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    prepared = [prepare(case) for case in cases]

    def next_loss() -> Tensor:
        samples = [
            draw_sample(rng, prepared[n], shape) for n in rng.integers(len(prepared), size=BATCH)
        ]
        hu, zones, allowed, bright = (
            as_batch([getattr(sample, part) for sample in samples], device)
            for part in ("hu", "zones", "allowed", "bright")
        )
        zone_logits, calcium_logits = network(hu)
        return _zone_loss(zone_logits, zones[:, 0].long()) + _calcium_loss(
            calcium_logits, allowed, bright, zones
        )

    fit(network, next_loss, steps=steps, rate=rate)


def _zone_loss(logits: Tensor, zones: Tensor) -> Tensor:
    weights = torch.tensor(_ZONE_WEIGHTS, device=logits.device)
    summed = functional.cross_entropy(logits, zones, weights, ignore_index=UNKNOWN, reduction="sum")
    return summed / zones.numel()


def _calcium_loss(logits: Tensor, allowed: Tensor, bright: Tensor, zones: Tensor) -> Tensor:
    """Cross-entropy on bright voxels, where any of several classes may be right."""
    right = (
        logits.log_softmax(dim=1).masked_fill(allowed == 0, -torch.inf).logsumexp(1, keepdim=True)
    )
    weights = bright * torch.where(zones > 0, _NEAR_HEART_WEIGHT, 1)
    return -(right * weights).sum() / (weights.sum() + 1)
