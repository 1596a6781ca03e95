"""The network that amends the first look, and its training."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cacscore.cores import usable_cores
from cacscore.errors import Cause, RefusedError
from cacscore.methods.network.close_ups import AREA, CORONARY_ODDS, MEASURES, OTHER_ODDS
from cacscore.training.networks.calcium_cases import CalciumCase
from cacscore.training.networks.fitting import fit
from cacscore.training.networks.sampling import drawn
from cacscore.training.networks.second_look_samples import SecondLookSamples, draw_samples

logger = logging.getLogger(__name__)
_STEPS, _BATCH, _WIDTH = 5000, 512, 32
_ODDS_NOISE, _MISS_COST = 1.0, 1.5
_LEAST_OF_A_KIND = 100


class SecondLook(nn.Sequential):
    """Measures `[n, measure]` to `[n]` amounts to add to the first look's log odds."""

    def __init__(self) -> None:
        super().__init__(
            nn.BatchNorm1d(MEASURES, affine=False),
            nn.Linear(MEASURES, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH // 2),
            nn.ReLU(),
            last := nn.Linear(_WIDTH // 2, 1),
            nn.Flatten(0),
        )
        for each in last.parameters():
            nn.init.zeros_(each)

    @property
    def amends(self) -> bool:
        """Untrained, it does not."""
        return any(each.any() for each in self[-2].parameters())


def train_second_look(
    cases: Sequence[CalciumCase], first_look: Path, *, scans: int, seed: int
) -> SecondLook:
    """On what the ONNX network at `first_look` finds in so many simulated scans."""
    logger.info("simulating %d scans for the second look", scans)
    draw = partial(draw_samples, model=first_look)
    return fit_second_look(list(drawn(cases, draw, count=scans, seed=seed, workers=usable_cores())))


def fit_second_look(samples: Sequence[SecondLookSamples]) -> SecondLook:
    measures, truths, weights = (
        torch.from_numpy(np.concatenate(part))
        for part in zip(*(vars(each).values() for each in samples), strict=True)
    )
    if min(coronary := int(truths.sum()), others := len(truths) - coronary) < _LEAST_OF_A_KIND:
        raise RefusedError(
            Cause.BAD_DATASET,
            f"The second look would learn from {coronary} coronary regions and {others} others, "
            f"and needs {_LEAST_OF_A_KIND} of each",
            "Give more scans with coronary calcium or traced arteries, or raise --scans",
        )
    # An error in a large region costs more, and so does a miss, which a reader may never see.
    costs = (measures[:, AREA] / 2).exp() * torch.where(truths, _MISS_COST, 1)
    chances = (weights * costs).cumsum(0)
    network = SecondLook()

    def next_loss() -> Tensor:
        rows = torch.searchsorted(chances, torch.rand(_BATCH, dtype=chances.dtype) * chances[-1])
        seen = measures[rows]
        # The first look has learnt from these patients, and is less sure of others.
        seen[:, [CORONARY_ODDS, OTHER_ODDS]] += _ODDS_NOISE * torch.randn(_BATCH, 2)
        log_odds = seen[:, CORONARY_ODDS] + network(seen)
        return functional.binary_cross_entropy_with_logits(log_odds, truths[rows].float())

    fit(network, next_loss, steps=min(_STEPS, len(truths)), rate=1e-2, weight_decay=0.3)
    return network
