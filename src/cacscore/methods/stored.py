"""Model files of the classical methods: named arrays and a JSON description, and never code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from cacscore.grid import Array
from cacscore.model_files import FORMAT_KEY, MODELS, refusing_bad_model
from cacscore.writers.atomic import write_atomically

_FORMAT_VERSION = 1
_DESCRIPTION = "description"
_ARRAY_MARK = "array"


@dataclass(frozen=True)
class ModelFile:
    path: Path
    kind: str

    def save(self, model: object) -> None:
        """`model` is a dataclass of plain values, arrays and more such dataclasses."""
        arrays: dict[str, Array] = {}

        def set_aside(array: Array) -> object:
            arrays[str(len(arrays))] = np.ascontiguousarray(array)
            return {_ARRAY_MARK: str(len(arrays) - 1)}

        description = msgspec.json.encode(
            {FORMAT_KEY: f"{self.kind}/{_FORMAT_VERSION}", "model": model}, enc_hook=set_aside
        )
        arrays[_DESCRIPTION] = np.frombuffer(description, np.uint8)
        write_atomically(self.path, safetensors.numpy.save(arrays))

    def load[Model](self, model_type: type[Model]) -> tuple[Model, str]:
        """The model, and the file's SHA-256."""
        with refusing_bad_model(self.path, self.kind):
            content = self.path.read_bytes()
            arrays = safetensors.numpy.load(content)
            stored = msgspec.json.decode(arrays[_DESCRIPTION].tobytes())
            if stored[FORMAT_KEY] != f"{self.kind}/{_FORMAT_VERSION}":
                raise ValueError(stored[FORMAT_KEY])

            def fetch(_type: type, mark: Any) -> Array:
                return arrays[mark[_ARRAY_MARK]]

            model = msgspec.convert(stored["model"], model_type, dec_hook=fetch)
        return model, hashlib.sha256(content).hexdigest()


def kind_of_classical(arrays: dict[str, Array]) -> str:
    return str(msgspec.json.decode(arrays[_DESCRIPTION].tobytes())[FORMAT_KEY]).partition("/")[0]


def model_file(kind: str, path: Path | None = None) -> ModelFile:
    return ModelFile(path or MODELS / f"{kind}.safetensors", kind)
