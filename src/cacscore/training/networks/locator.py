"""Trains the heart locator."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cacscore.anatomy.locator_io import Output
from cacscore.datasets.cases import Case
from cacscore.training.networks.fitting import as_batch, best_device, fit
from cacscore.training.networks.locator_samples import draw_heartless_sample, draw_sample, prepare
from cacscore.training.networks.unet import Locator

BATCH = 4
# From a heart-only scan to most of a chest. Square, so that a sample can be transposed.
_SHAPES = ((40, 40, 40), (40, 40, 40), (48, 48, 48), (48, 56, 56))


def train_locator(network: Locator, cases: Sequence[Case], *, steps: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    device = best_device()
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    prepared = [prepare(case) for case in cases]
    chances = np.array([2.0 if case.whole_thorax else 1.0 for case in prepared])

    def next_loss() -> Tensor:
        shape = _SHAPES[rng.integers(len(_SHAPES))]
        samples = [
            (draw_heartless_sample if rng.random() < 0.1 else draw_sample)(rng, prepared[n], shape)
            for n in rng.choice(len(prepared), BATCH, p=chances / chances.sum())
        ]
        hu, in_scan, targets, weights = (
            as_batch([getattr(sample, part) for sample in samples], device)
            for part in ("hu", "in_scan", "targets", "weights")
        )
        return _loss(network(hu, in_scan).contiguous(), targets, weights)

    fit(network, next_loss, steps=steps, rate=4e-3)


def _loss(maps: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    def total(values: Tensor) -> Tensor:
        return values.sum(dim=(0, 2, 3, 4))

    def mean(errors: Tensor, weight: Tensor) -> Tensor:
        return (total(errors * weight) / (total(weight) + 100)).sum()

    structures, offsets, flips = zip(
        *(
            part.tensor_split([Output.TO_TOP, Output.UPSIDE_DOWN], 1)
            for part in (maps, targets, weights)
        ),
        strict=True,
    )
    cross_entropy = functional.binary_cross_entropy_with_logits
    logits, truth, weight = structures
    found = logits.sigmoid()
    # Dice keeps the thin arteries from being outweighed by the background.
    dice = (2 * total(found * truth * weight) + 1) / (total((found**2 + truth**2) * weight) + 1)
    offset_errors = functional.smooth_l1_loss(offsets[0], offsets[1], reduction="none", beta=0.1)
    return (
        3 * mean(cross_entropy(logits, truth, reduction="none"), weight)
        + 0.5 * (1 - dice).sum()
        + mean(offset_errors, offsets[2])
        + 0.5 * mean(cross_entropy(flips[0], flips[1], reduction="none"), flips[2])
    )
