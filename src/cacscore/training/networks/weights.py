"""The weights file beside a calcium model, which training goes on from."""

from pathlib import Path

import safetensors.torch
from torch import nn
from torch.nn import functional

from cacscore.model_files import MODELS
from cacscore.readers.damage import refusing_damage
from cacscore.training.networks.calcium_network import (
    CALCIUM_LOG_ODDS,
    ZONES,
    CalciumNetwork,
)
from cacscore.training.networks.fitting import save_weights
from cacscore.training.networks.second_look import SecondLook
from cacscore.training.targets import STEM_WEIGHT, weights_beside

_SHIPPED = MODELS / "calcium.safetensors"


def save_looks(first: CalciumNetwork, second: SecondLook, model: Path) -> None:
    save_weights(_together(first, second), weights_beside(model))


def load_looks(model: Path | None) -> tuple[CalciumNetwork, SecondLook]:
    """By default the shipped ones. A U-Net alone gets an untrained second look."""
    path = weights_beside(model or _SHIPPED)
    first, second = CalciumNetwork(), SecondLook()
    with refusing_damage(str(path)):
        weights = safetensors.torch.load_file(path)
        if any(name.startswith("second.") for name in weights):
            _together(first, second).load_state_dict(weights)
        else:
            # Format 1 lacks the last feature, and was exported with its odds as they were.
            if weights[STEM_WEIGHT].shape[1] == 3:
                weights[STEM_WEIGHT] = functional.pad(
                    weights[STEM_WEIGHT], (0, 0, 0, 0, 0, 0, 0, 1)
                )
                weights["head.bias"][ZONES] += CALCIUM_LOG_ODDS
            first.load_state_dict(weights)
    return first.eval(), second.eval()


def blend_in(network: nn.Module, earlier: nn.Module, share: float) -> None:
    """Between a network and its fine-tuned self lie ones that keep the strengths of both."""
    for own, other in zip(network.parameters(), earlier.parameters(), strict=True):
        own.detach().lerp_(other.detach(), share)


def _together(first: CalciumNetwork, second: SecondLook) -> nn.Module:
    return nn.ModuleDict({"first": first, "second": second})
