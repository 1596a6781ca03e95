"""Runs a trained network with ONNX Runtime."""

import base64
import hashlib
import os
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from cacscore.cores import usable_cores
from cacscore.grid import Array
from cacscore.model_files import FORMAT_KEY, MODELS, refusing_bad_model

FORMAT_VERSIONS = {"calcium": 4, "second-look": 1, "locator": 1}
# A calcium model holds its second look in its metadata, so that the two cannot be parted.
SECOND_LOOK_KEY = "second_look"


def import_runtime() -> ModuleType:
    # ONNX Runtime reports to Microsoft unless told not to before it starts (its Privacy.md).
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


class Network:
    def __init__(self, content: bytes, kind: str) -> None:
        onnxruntime = import_runtime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = usable_cores()
        # A plan for each shape of input costs memory, and no two hearts have the same.
        options.enable_mem_pattern = False
        # Idle threads would otherwise spin on the cores that numpy needs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        found = metadata[FORMAT_KEY]
        self.version = int(found.removeprefix(f"{kind}/"))
        if not 1 <= self.version <= FORMAT_VERSIONS[kind]:
            raise ValueError(f"its format is {found}")
        self.second_look = (
            Network(base64.b64decode(metadata[SECOND_LOOK_KEY]), "second-look")
            if self.version >= 3
            else None
        )

    def run_batch(self, **batches: Array) -> Array:
        """The first output. It and the inputs have a row for each sample."""
        return np.asarray(self._session.run(None, batches)[0])

    def run(self, outputs: Sequence[str], **volumes: Array) -> list[Array]:
        """Inputs are `[z, y, x]` and outputs `[channel, z, y, x]`."""
        batch = {name: volume[None, None] for name, volume in volumes.items()}
        return [maps[0] for maps in self._session.run(outputs, batch)]


def probability(log_odds: ArrayLike) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(np.divide(log_odds, 2)))


def log_odds_of(chances: Array) -> Array:
    chances = np.clip(chances, 1e-3, 1 - 1e-3)
    return np.asarray(np.log(chances / (1 - chances)))


def load_network(kind: str, path: Path | None = None) -> Network:
    """The shipped `calcium` or `locator` network, or one from `cacscore train`."""
    path = path or MODELS / f"{kind}.onnx"
    import_runtime()  # That it cannot start is no fault of the model.
    with refusing_bad_model(path, kind):
        return _load(path.resolve(), path.stat().st_mtime_ns, kind)


@lru_cache(maxsize=4)
def _load(path: Path, _modified_ns: int, kind: str) -> Network:
    return Network(path.read_bytes(), kind)
