"""Trains the calcium network."""

import os
from collections import deque
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from cacscore.cores import usable_cores
from cacscore.datasets.cases import Case
from cacscore.grid import Array
from cacscore.labels import is_coronary
from cacscore.training.networks.calcium_cases import UNKNOWN, prepare
from cacscore.training.networks.calcium_samples import CalciumSample, draw_sample
from cacscore.training.networks.fitting import as_batch, best_device, fit
from cacscore.training.networks.unet import CalciumNetwork

_CROP_AND_BATCH = {"cpu": ((32, 160, 160), 2), "cuda": ((48, 224, 224), 4)}
_ZONE_WEIGHTS = (1, 1, 12, 6, 6, 6, 1.5, 3, 4)
_CALCIUM_WEIGHT = 0.015
_RECENT_CROPS = 24


class _Samples(Dataset[CalciumSample]):
    """Each has its own seed, so that the number of workers does not change the result."""

    def __init__(self, cases: Sequence[Case], shape: tuple[int, ...], seed: int) -> None:
        self._cases, self._shape, self._seed = list(map(prepare, cases)), shape, seed
        # Real lesions are few, and teach what no simulation does.
        chances = np.array([1 + 2 * is_coronary(each.labels).any() for each in self._cases])
        self._chances = chances / chances.sum()

    def __getitem__(self, index: int) -> CalciumSample:
        rng = np.random.default_rng([self._seed, index])
        case = self._cases[rng.choice(len(self._cases), p=self._chances)]
        return draw_sample(rng, case, self._shape)


def train_calcium_network(
    network: CalciumNetwork,
    cases: Sequence[Case],
    *,
    steps: int,
    rate: float,
    seed: int,
    trained: bool,
    checkpoint: Path,
) -> list[Array]:
    """Returns the last crops that it saw.

    A `trained` network keeps its batch statistics, which two crops would measure poorly.
    """
    device = best_device()
    shape, batch = _CROP_AND_BATCH[device.type]
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    network.train(not trained)
    batches = iter(
        DataLoader(
            _Samples(cases, shape, seed),
            batch,
            sampler=range(steps * batch),
            num_workers=1 if device.type == "cpu" else usable_cores() - 1,
            collate_fn=list,
            worker_init_fn=_use_one_thread,
        )
    )
    recent = deque[Array](maxlen=_RECENT_CROPS)

    def next_loss() -> Tensor:
        samples = next(batches)
        recent.extend(each.hu for each in samples)
        zone_logits, calcium_logits = network(as_batch([each.hu for each in samples], device))
        zones = as_batch([each.zones for each in samples], device)[:, 0].long()
        calcium_loss = torch.stack(list(map(_calcium_loss, calcium_logits, samples))).mean()
        return _zone_loss(zone_logits, zones) + _CALCIUM_WEIGHT * calcium_loss

    fit(network, next_loss, steps=steps, rate=rate, checkpoint=checkpoint)
    return list(recent)


def sample_crops(cases: Sequence[Case]) -> list[Array]:
    """As training would show them."""
    samples = _Samples(cases, _CROP_AND_BATCH["cpu"][0], seed=0)
    return [samples[index].hu for index in range(_RECENT_CROPS)]


def _use_one_thread(_worker: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)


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
