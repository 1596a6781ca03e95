"""Trains each network from a data set to a file."""

import logging
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import onnx
import torch

from cacscore.cores import usable_cores
from cacscore.datasets.cases import Case
from cacscore.inference import FORMAT_VERSIONS, load_network
from cacscore.training.networks.calcium import SMALL_CROP, train_calcium_network
from cacscore.training.networks.calcium_cases import CalciumCase, prepare
from cacscore.training.networks.calcium_network import CalciumNetwork
from cacscore.training.networks.calcium_samples import draw_sample
from cacscore.training.networks.export import export_locator, write_calcium_model
from cacscore.training.networks.fitting import save_weights
from cacscore.training.networks.locator import train_locator
from cacscore.training.networks.sampling import drawn
from cacscore.training.networks.scoring_form import measure_steps, scoring_form
from cacscore.training.networks.second_look import SecondLook, train_second_look
from cacscore.training.networks.unet import Locator
from cacscore.training.networks.weights import blend_in, load_looks, save_looks
from cacscore.training.targets import partial_weights, weights_beside

logger = logging.getLogger(__name__)
_CALIBRATION_CROPS = 24


def train_network(
    cases: Sequence[Case],
    out: Path,
    *,
    steps: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    start: Path | None = None,
    from_scratch: bool = False,
    keep: float = 0,
) -> None:
    """Trains the U-Net, and keeps the second look of the model that it goes on from."""
    torch.manual_seed(seed)
    network, second_look = (CalciumNetwork(), SecondLook()) if from_scratch else load_looks(start)
    prepared, unfinished = list(map(prepare, cases)), partial_weights(out)
    if steps != 0:
        before = deepcopy(network)
        default_steps, default_rate = (6100, 3e-3) if from_scratch else (500, 2e-4)
        train_calcium_network(
            network,
            prepared,
            steps=steps or default_steps,
            rate=rate or default_rate,
            seed=seed,
            trained=not from_scratch,
            checkpoint=partial(save_looks, second=second_look, model=unfinished),
        )
        blend_in(network.cpu(), before, keep)
    write_calcium_model(_exported(network, prepared), second_look, out)
    save_looks(network, second_look, out)
    unfinished.unlink(missing_ok=True)
    if not second_look.amends:
        logger.warning("It has no second look. Add one with --method second-look --start %s", out)


def train_only_second_look(
    cases: Sequence[Case], out: Path, *, scans: int | None, seed: int, start: Path
) -> None:
    """Keeps an exported U-Net of today's format, since another export would round differently."""
    is_current = load_network("calcium", start).version == FORMAT_VERSIONS["calcium"]
    network, prepared = load_looks(start)[0], list(map(prepare, cases))
    first_look = onnx.load(start, "protobuf") if is_current else _exported(network, prepared)
    with tempfile.TemporaryDirectory() as folder:
        write_calcium_model(first_look, SecondLook(), alone := Path(folder) / "first.onnx")
        torch.manual_seed(seed)
        second_look = train_second_look(prepared, alone, scans=scans or 2000, seed=seed)
    write_calcium_model(first_look, second_look, out)
    save_looks(network, second_look, out)


def train_heart_locator(cases: Sequence[Case], out: Path, *, steps: int | None, seed: int) -> None:
    torch.manual_seed(seed)
    network = Locator()
    train_locator(network, cases, steps=steps or 4500, seed=seed)
    save_weights(network, weights_beside(out))
    export_locator(network, out)


def _exported(network: CalciumNetwork, cases: Sequence[CalciumCase]) -> onnx.ModelProto:
    draw = partial(draw_sample, shape=SMALL_CROP)
    samples = drawn(cases, draw, count=_CALIBRATION_CROPS, seed=0, workers=usable_cores())
    return scoring_form(network, measure_steps(network, [sample.hu for sample in samples]))
