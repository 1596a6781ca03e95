"""What the calcium U-Net is taught: zones everywhere, and classes at the candidates."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cacscore.training.networks.calcium_cases import UNKNOWN
from cacscore.training.networks.calcium_network import CLASSES, CalciumNetwork
from cacscore.training.networks.calcium_samples import CalciumSample

_ZONE_WEIGHTS = (1, 1, 12, 6, 6, 6, 1.5, 3, 4)
_CALCIUM_WEIGHT = 0.015


class Target(NamedTuple):
    """A sample on the device. Each candidate pixel draws on eight flat `cells` of the output."""

    hu: Tensor
    zones: Tensor
    cells: Tensor
    log_shares: Tensor
    allowed: Tensor
    weights: Tensor


class CalciumLoss:
    def __init__(self, device: torch.device, in_16_bits: bool) -> None:
        self._device, self._in_16_bits = device, in_16_bits
        self._zone_weights = torch.tensor(_ZONE_WEIGHTS, device=device)
        self._corners = torch.tensor(list(product((0, 1), repeat=3)), device=device)

    def target(self, sample: CalciumSample) -> Target:
        hu, zones, indices, allowed, weights = (
            torch.from_numpy(part).to(self._device) for part in vars(sample).values()
        )
        low = torch.minimum(indices.floor(), indices.new_tensor(zones.shape) - 2)
        corners = low[:, None] + self._corners
        shares = (1 - (corners - indices[:, None]).abs()).prod(2) + 1e-9
        z, y, x = corners.int().unbind(2)
        cells = (z * zones.shape[1] + y) * zones.shape[2] + x
        return Target(hu, zones, cells, shares.log().float(), allowed, weights.float())

    def __call__(self, network: CalciumNetwork, batch: Sequence[Target]) -> Tensor:
        hu = torch.stack([each.hu for each in batch])[:, None].float()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_16_bits):
            zone_logits, calcium_logits = network(hu)
        zones = torch.stack([each.zones for each in batch]).long()
        by_cell = functional.cross_entropy(
            zone_logits.float(), zones, self._zone_weights, ignore_index=UNKNOWN, reduction="none"
        )
        return by_cell.mean() + _CALCIUM_WEIGHT * _at_candidates(calcium_logits.float(), batch)


def _at_candidates(logits: Tensor, batch: Sequence[Target]) -> Tensor:
    """Cross-entropy of the interpolated probabilities, where several classes may be right."""
    volume = math.prod(logits.shape[2:])
    cells = torch.cat([each.cells + number * volume for number, each in enumerate(batch)])
    log_shares = torch.cat([each.log_shares for each in batch])
    allowed = torch.cat([each.allowed for each in batch])
    at_cells = logits.movedim(1, -1).reshape(-1, CLASSES).index_select(0, cells.flatten())
    log_chances = at_cells.log_softmax(1).reshape(*cells.shape, CLASSES) + log_shares[..., None]
    right = log_chances.masked_fill(~allowed[:, None], -torch.inf).logsumexp((1, 2))
    return -(right * torch.cat([each.weights for each in batch])).sum() / len(batch)
