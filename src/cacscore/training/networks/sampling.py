"""Draws training samples from labelled scans, in worker processes."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from cacscore.labels import is_coronary
from cacscore.training.networks.calcium_cases import CalciumCase

# A forked worker shares the scans. Any other gets its own copy of those gigabytes.
_START_METHOD = "fork" if sys.platform == "linux" else None

type Draw[Sample] = Callable[[np.random.Generator, CalciumCase], Sample]


class _Samples[Sample](Dataset[Sample]):
    """Each has its own seed, so that the number of workers does not change the result."""

    def __init__(self, cases: Sequence[CalciumCase], draw: Draw[Sample], seed: int) -> None:
        self._cases, self._draw, self._seed = cases, draw, seed
        # Real lesions are few, and teach what no simulation does.
        chances = np.array([1 + 2 * is_coronary(each.labels).any() for each in cases])
        self._chances = chances / chances.sum()

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([self._seed, index])
        return self._draw(rng, self._cases[rng.choice(len(self._cases), p=self._chances)])


def drawn[Sample](
    cases: Sequence[CalciumCase], draw: Draw[Sample], *, count: int, seed: int, workers: int
) -> Iterator[Sample]:
    loader = DataLoader(
        _Samples(cases, draw, seed),
        sampler=range(count),
        num_workers=max(workers, 1),
        prefetch_factor=8,
        collate_fn=list,
        worker_init_fn=_use_one_thread,
        generator=torch.Generator(),
        multiprocessing_context=_START_METHOD,
    )
    return (sample for (sample,) in loader)


def _use_one_thread(_worker: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
