"""Trains the calcium U-Net."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cacscore.cores import usable_cores
from cacscore.training.networks.calcium_cases import UNKNOWN, CalciumCase
from cacscore.training.networks.calcium_network import CalciumNetwork
from cacscore.training.networks.calcium_samples import CalciumSample, draw_sample
from cacscore.training.networks.fitting import as_batch, best_device, fit
from cacscore.training.networks.sampling import drawn

SMALL_CROP = (32, 160, 160)
_CROP_AND_BATCH = {"cpu": (SMALL_CROP, 2), "cuda": ((48, 224, 224), 4)}
_ZONE_WEIGHTS = (1, 1, 12, 6, 6, 6, 1.5, 3, 4)
_CALCIUM_WEIGHT = 0.015


def train_calcium_network(
    network: CalciumNetwork,
    cases: Sequence[CalciumCase],
    *,
    steps: int,
    rate: float,
    seed: int,
    trained: bool,
    checkpoint: Callable[[CalciumNetwork], None],
) -> None:
    """A `trained` network keeps its batch statistics, which two crops would measure poorly."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    shape, batch = _CROP_AND_BATCH[device.type]
    network.train(not trained)
    draw = partial(draw_sample, shape=shape)
    stream = drawn(cases, draw, count=steps * batch, seed=seed, workers=usable_cores() - 1)
    # A processor with 16-bit arithmetic trains faster with it, and any other slower.
    in_16_bits = torch.cpu.get_capabilities().get("avx512_bf16", False)

    def next_loss() -> Tensor:
        samples = list(islice(stream, batch))
        with torch.autocast("cpu", torch.bfloat16, enabled=in_16_bits):
            zone_logits, calcium_logits = network(as_batch([each.hu for each in samples], device))
        zones = as_batch([each.zones for each in samples], device)[:, 0].long()
        calcium_loss = torch.stack(list(map(_calcium_loss, calcium_logits.float(), samples))).mean()
        return _zone_loss(zone_logits.float(), zones) + _CALCIUM_WEIGHT * calcium_loss

    fit(network, next_loss, steps=steps, rate=rate, checkpoint=checkpoint)


def _zone_loss(logits: Tensor, zones: Tensor) -> Tensor:
    weights = torch.tensor(_ZONE_WEIGHTS, device=logits.device)
    summed = functional.cross_entropy(logits, zones, weights, ignore_index=UNKNOWN, reduction="sum")
    return summed / zones.numel()


def _calcium_loss(logits: Tensor, sample: CalciumSample) -> Tensor:
    """Cross-entropy of the interpolated probabilities, where several classes may be right."""
    low = np.minimum(sample.indices.astype(int), np.subtract(logits.shape[1:], 2))
    corners = low[:, None] + np.array(list(product((0, 1), repeat=3)))
    shares = np.prod(1 - np.abs(corners - sample.indices[:, None]), axis=2) + 1e-9
    at, log_shares, allowed, weights = (
        torch.from_numpy(part).to(logits.device)
        for part in (corners, np.log(shares), sample.allowed, sample.weights)
    )
    log_chances = logits.permute(1, 2, 3, 0)[*at.unbind(-1)].log_softmax(-1) + log_shares[..., None]
    right = log_chances.masked_fill(~allowed[:, None], -torch.inf).logsumexp((1, 2))
    return -(right * weights).sum().float()
