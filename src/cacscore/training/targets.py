"""Training replaces no file but an earlier model of the kind that it makes."""

import re
from contextlib import suppress
from pathlib import Path

import safetensors.numpy

from cacscore.errors import UsageError
from cacscore.methods.stored import kind_of_classical
from cacscore.model_files import FORMAT_KEY
from cacscore.presence import exists, is_folder

_NETWORK_KINDS = {"network": "calcium", "second-look": "calcium", "locator": "locator"}
# An entry of ONNX metadata is its key, a tag, a length and its value.
_ONNX_KIND = re.compile(FORMAT_KEY.encode() + rb"\x12.(\w+)/", re.DOTALL)
STEM_WEIGHT = "encoder.0.0.0.weight"
_CALCIUM_OUTPUTS = 17  # Importing the network to ask it would load torch.


def weights_beside(model: Path) -> Path:
    return model.with_suffix(".safetensors")


def partial_weights(model: Path) -> Path:
    return model.with_suffix(".partial.safetensors")


def check_targets(method: str, out: Path) -> None:
    network = _NETWORK_KINDS.get(method)
    # The weights take the name without its suffix, which `lr0.01` and `lr0.001` would share.
    if is_folder(out) or (network and out.suffix.lower() not in ("", ".onnx")):
        raise UsageError("-o takes a file: NAME.onnx for a network, and else NAME.safetensors")
    kind = network or method
    targets = [out, weights_beside(out)] if network else [out]
    if method == "network":
        targets.append(partial_weights(out))
    for path in filter(exists, targets):
        if _kind_of(path) != kind:
            raise UsageError(f"Training would replace {path}, which is no {kind} model. Change -o")


def _kind_of(path: Path) -> str | None:
    with suppress(OSError, safetensors.SafetensorError, KeyError, ValueError):
        content = path.read_bytes()
        if found := _ONNX_KIND.search(content):
            return found[1].decode()
        arrays = safetensors.numpy.load(content)
        own = {name.removeprefix("first."): array for name, array in arrays.items()}
        if STEM_WEIGHT in own:
            return "calcium" if len(own["head.bias"]) == _CALCIUM_OUTPUTS else "locator"
        return kind_of_classical(arrays)
    return None
