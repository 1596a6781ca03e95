"""Trains the calcium U-Net."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from cacscore.cores import granted_cores, usable_cores
from cacscore.training.networks.calcium_cases import CalciumCase
from cacscore.training.networks.calcium_loss import CalciumLoss
from cacscore.training.networks.calcium_network import CalciumNetwork
from cacscore.training.networks.calcium_samples import draw_sample
from cacscore.training.networks.fitting import best_device, fit
from cacscore.training.networks.sampling import drawn

SMALL_CROP, _LARGE_CROP = (32, 160, 160), (40, 192, 192)
_SMALL_BATCH, _LARGE_BATCH = 2, 8
# Samples that are kept for reuse fill about a quarter of a GPU.
_BYTES_PER_KEPT = 20_000_000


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
    network.train(not trained)
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
        shape, size, fresh, cores = _LARGE_CROP, _LARGE_BATCH, 1, granted_cores()
        kept = torch.cuda.get_device_properties(device).total_memory // _BYTES_PER_KEPT
        in_16_bits = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        shape, cores = SMALL_CROP, usable_cores()
        size = fresh = kept = _SMALL_BATCH
        # A processor with 16-bit arithmetic trains faster with it, and any other slower.
        in_16_bits = torch.cpu.get_capabilities().get("avx512_bf16", False)
    loss, draw = CalciumLoss(device, in_16_bits), partial(draw_sample, shape=shape)
    samples = drawn(cases, draw, count=size + steps * fresh, seed=seed, workers=cores - 1)
    batches = replayed(map(loss.target, samples), size=size, fresh=fresh, kept=kept, seed=seed)

    def next_loss() -> Tensor:
        return loss(network, next(batches))

    fit(network, next_loss, steps=steps, rate=rate, checkpoint=checkpoint)


def replayed[T](
    samples: Iterator[T], *, size: int, fresh: int, kept: int, seed: int
) -> Iterator[list[T]]:
    """Batches from the latest samples, since a GPU learns far faster than they are simulated."""
    rng, latest = np.random.default_rng(seed), deque(islice(samples, size), kept)
    while True:
        yield [latest[index] for index in rng.choice(len(latest), size, replace=False)]
        latest.extend(islice(samples, fresh))
