"""The optimisation loop that the networks share."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from cacscore.errors import UsageError
from cacscore.grid import Array
from cacscore.writers.atomic import write_atomically

logger = logging.getLogger(__name__)
_REPORT_EVERY_S = 30


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_batch(arrays: Sequence[Array], device: torch.device) -> Tensor:
    """Arrays `[z, y, x]` or `[c, z, y, x]` as one float tensor `[n, c, z, y, x]`."""
    stacked = np.array(arrays, np.float32)
    return torch.from_numpy(stacked.reshape(len(arrays), -1, *stacked.shape[-3:])).to(device)


def fit[Trained: nn.Module](
    network: Trained,
    next_loss: Callable[[], Tensor],
    *,
    steps: int,
    rate: float,
    weight_decay: float = 0.05,
    checkpoint: Callable[[Trained], None] | None = None,
) -> None:
    """`checkpoint` is handed the network on the way, so that a broken run is not lost."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=weight_decay)
    warm_up = max(steps // 30, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1, 2 * (1 - step / steps))
    )
    losses: list[Tensor] = []
    started = reported = time.monotonic()
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        torch.autograd.backward(loss := next_loss())
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.detach())  # Reading it now would stall a GPU.
        if (now := time.monotonic()) - reported > _REPORT_EVERY_S or step == steps:
            if not (recent := torch.stack(losses).mean()).isfinite():
                raise UsageError(f"Training diverged by step {step}. Try a lower --rate")
            minutes_left = (now - started) / step * (steps - step) / 60
            logger.info(
                "step %d of %d, loss %.4f, %.0f min left", step, steps, recent, minutes_left
            )
            losses, reported = [], now
            if checkpoint:
                checkpoint(network)
    network.eval()


def save_weights(network: nn.Module, path: Path) -> None:
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    write_atomically(path, safetensors.torch.save(weights))
