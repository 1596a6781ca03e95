"""The optimisation loop and the export that both networks share."""

import logging
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from cacscore.grid import Array
from cacscore.inference import FORMAT_KEY, FORMAT_VERSION
from cacscore.readers.damage import refusing_damage
from cacscore.writers.atomic import write_atomically

logger = logging.getLogger(__name__)
_REPORT_EVERY_STEPS = 50


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_batch(arrays: Sequence[Array], device: torch.device) -> Tensor:
    """Arrays `[z, y, x]` or `[c, z, y, x]` as one float tensor `[n, c, z, y, x]`."""
    stacked = np.array(arrays, np.float32)
    return torch.from_numpy(stacked.reshape(len(arrays), -1, *stacked.shape[-3:])).to(device)


def fit(network: nn.Module, next_loss: Callable[[], Tensor], *, steps: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05)
    warm_up = max(steps // 30, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1, 2 * (1 - step / steps))
    )
    network.train()
    losses, started = [], time.monotonic()
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        loss = next_loss()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % _REPORT_EVERY_STEPS == 0 or step == steps:
            minutes_left = (time.monotonic() - started) / step * (steps - step) / 60
            recent = np.mean(losses[-_REPORT_EVERY_STEPS:])
            logger.info(
                "step %d of %d, loss %.4f, %.0f min left", step, steps, recent, minutes_left
            )
    network.eval()


def load_weights(network: nn.Module, path: Path) -> None:
    with refusing_damage(str(path)):
        network.load_state_dict(safetensors.torch.load_file(path))


def save(
    network: nn.Module, path: Path, *, kind: str, inputs: Sequence[str], outputs: Sequence[str]
) -> None:
    """Writes the network for scoring, and beside it the weights from which training can go on."""
    network = network.cpu().eval()
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    write_atomically(path.with_suffix(".safetensors"), safetensors.torch.save(weights))
    examples = tuple(torch.zeros(1, 1, 16, 64, 64) for _ in inputs)
    any_size = dict.fromkeys((2, 3, 4), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            examples,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=[any_size for _ in inputs],
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes the source path of every layer, which is nobody else's business.
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.value_info,
        *model.graph.initializer,
    ):
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {FORMAT_KEY: f"{kind}/{FORMAT_VERSION}"})
    write_atomically(path, model.SerializeToString())
