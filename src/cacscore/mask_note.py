"""What our own masks say of themselves, in the NIfTI header."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib

from cacscore.grid import Array
from cacscore.labels import Confidence, Doubt, Hardware, Label, Labels, Origin, PossibleLesion
from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.readers.image_files import is_nifti, open_nifti
from cacscore.result import Result

# The description begins with this. Editors such as ITK-SNAP keep it but drop extensions.
SCHEME = "cacscore-labels/1"
COMMENT_EXTENSION_CODE = 6
_LOST_OVERRIDE = {
    "unknown": "The mask was made so, and an editor has dropped the note of the cause"
}


@dataclass(frozen=True, kw_only=True)
class MaskNote:
    """What the voxel values cannot say. It is stored as JSON in a comment extension."""

    assessed: tuple[Label, ...]
    hardware: tuple[Hardware, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    confidences: tuple[Confidence, ...] = ()
    possible: tuple[PossibleLesion, ...] = ()
    overridden: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    origin: Origin | None = None

    def attached_to(self, values: Array) -> Labels:
        return Labels(
            values=values,
            assessed=frozenset(self.assessed),
            hardware=self.hardware,
            doubts=self.doubts,
            confidences=self.confidences,
            possible=self.possible,
            overridden=self.overridden,
            origin=self.origin,
        )

    @classmethod
    def of(cls, labels: Labels, result: Result) -> MaskNote:
        return cls(
            assessed=tuple(sorted(labels.assessed)),
            hardware=labels.hardware,
            doubts=labels.doubts,
            confidences=labels.confidences,
            possible=labels.possible,
            overridden=result.overridden,
            warnings=result.warnings,
            origin=labels.origin,
        )


def describe(note: MaskNote, values: Array, flags: list[str]) -> str:
    """At most the 80 characters of NIfTI's `descrip`."""
    assessed = ",".join(str(label.value) for label in note.assessed)
    return " ".join([SCHEME, assessed, _checksum(values), *flags])


def read_note(path: Path) -> MaskNote | None:
    """None unless the mask is one of ours."""
    if not is_nifti(path):
        return None
    with open_nifti(path) as (image, _):
        scheme, *words = _words(image)
        if scheme != SCHEME:
            return None
        for extension in image.header.extensions:
            if extension.get_code() == COMMENT_EXTENSION_CODE:
                return msgspec.json.decode(extension.content, type=MaskNote)
    return MaskNote(
        assessed=tuple(Label(int(value)) for value in words[0].split(",")),
        overridden=_LOST_OVERRIDE if "overridden" in words else {},
    )


def read_input_hash(path: Path | None) -> str | None:
    """That of the scan which a mask was made on, if it says."""
    if not (path and is_file(path)):
        return None
    with refusing_damage(path.name):
        note = read_note(path)
    return note.origin.input_hash if note and note.origin else None


def is_as_we_wrote_it(path: Path) -> bool:
    with open_nifti(path) as (image, _):
        scheme, *words = _words(image)
        return scheme == SCHEME and words[1] == _checksum(np.asarray(image.dataobj))


def _words(image: Any) -> list[str]:
    return list(image.header["descrip"].item().decode("latin-1").split() or [""])


def _checksum(values: Array) -> str:
    return f"{isal_zlib.crc32(np.ascontiguousarray(values.T, np.uint8).data):08x}"
