"""Trains either network from a data set to a file."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch.nn import functional

from cacscore.datasets.cases import Case
from cacscore.model_files import MODELS
from cacscore.readers.damage import refusing_damage
from cacscore.training.networks.calcium import sample_crops, train_calcium_network
from cacscore.training.networks.export import (
    CALCIUM_LOG_ODDS,
    export_calcium_network,
    export_locator,
)
from cacscore.training.networks.fitting import save_weights
from cacscore.training.networks.locator import train_locator
from cacscore.training.networks.unet import CalciumNetwork, Locator

_STEM = "encoder.0.0.0.weight"


def load_weights(network: CalciumNetwork, path: Path) -> None:
    with refusing_damage(str(path)):
        weights = safetensors.torch.load_file(path)
        # Format 1 lacks the last feature, and was exported with its odds as they were.
        if weights[_STEM].shape[1] == 3:
            weights[_STEM] = functional.pad(weights[_STEM], (0, 0, 0, 0, 0, 0, 0, 1))
            weights["head.bias"][network.ZONES] += CALCIUM_LOG_ODDS
        network.load_state_dict(weights)


def train_network(
    cases: Sequence[Case],
    out: Path,
    *,
    steps: int | None,
    rate: float | None,
    seed: int,
    start: Path | None,
    from_scratch: bool,
) -> None:
    torch.manual_seed(seed)
    network = CalciumNetwork()
    if not from_scratch:
        load_weights(network, (start or MODELS / "calcium").with_suffix(".safetensors"))
    default_steps, default_rate = (6100, 3e-3) if from_scratch else (500, 2e-4)
    checkpoint = out.with_suffix(".partial.safetensors")
    if steps == 0:
        crops = sample_crops(cases)
    else:
        crops = train_calcium_network(
            network,
            cases,
            steps=steps or default_steps,
            rate=rate or default_rate,
            seed=seed,
            trained=not from_scratch,
            checkpoint=checkpoint,
        )
    export_calcium_network(network, crops, out)
    save_weights(network, out.with_suffix(".safetensors"))
    checkpoint.unlink(missing_ok=True)


def train_heart_locator(cases: Sequence[Case], out: Path, *, steps: int | None, seed: int) -> None:
    torch.manual_seed(seed)
    network = Locator()
    train_locator(network, cases, steps=steps or 4500, seed=seed)
    save_weights(network, out.with_suffix(".safetensors"))
    export_locator(network, out)
