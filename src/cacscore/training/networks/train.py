"""Trains either network from a data set to a file."""

from collections.abc import Sequence
from pathlib import Path

import torch

from cacscore.datasets.cases import Case
from cacscore.inference import MODELS
from cacscore.training.networks.calcium import train_calcium_network
from cacscore.training.networks.fitting import load_weights, save
from cacscore.training.networks.locator import train_locator
from cacscore.training.networks.unet import CalciumNetwork, Locator


def train_network(
    cases: Sequence[Case],
    out: Path,
    *,
    steps: int | None,
    seed: int,
    start: Path | None,
    from_scratch: bool,
) -> None:
    torch.manual_seed(seed)
    network = CalciumNetwork()
    if not from_scratch:
        load_weights(network, (start or MODELS / "calcium").with_suffix(".safetensors"))
    default_steps, rate = (6100, 3e-3) if from_scratch else (500, 3e-4)
    train_calcium_network(network, cases, steps=steps or default_steps, rate=rate, seed=seed)
    save(network, out, kind="calcium", inputs=["hu"], outputs=["zones", "calcium"])


def train_heart_locator(cases: Sequence[Case], out: Path, *, steps: int | None, seed: int) -> None:
    torch.manual_seed(seed)
    network = Locator()
    train_locator(network, cases, steps=steps or 4500, seed=seed)
    save(network, out, kind="locator", inputs=["hu", "in_scan"], outputs=["maps"])
