"""What our own masks say of themselves, in the NIfTI header."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from cacscore.labels import Confidence, Doubt, Hardware, Label, Labels
from cacscore.readers.image_files import is_nifti

# The description begins with this. Editors such as ITK-SNAP keep it but drop extensions.
SCHEME = "cacscore-labels/1"
COMMENT_EXTENSION_CODE = 6


@dataclass(frozen=True, kw_only=True)
class MaskNote:
    """What the voxel values cannot say. It is stored as JSON in a comment extension."""

    assessed: tuple[Label, ...]
    hardware: tuple[Hardware, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    confidences: tuple[Confidence, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, labels: Labels, warnings: tuple[str, ...] = ()) -> "MaskNote":
        return cls(
            assessed=tuple(sorted(labels.assessed)),
            hardware=labels.hardware,
            doubts=labels.doubts,
            confidences=labels.confidences,
            warnings=warnings,
        )


def describe(note: MaskNote, flags: list[str]) -> str:
    """At most the 80 characters of NIfTI's `descrip`."""
    return " ".join([SCHEME, ",".join(str(label.value) for label in note.assessed), *flags])


def read_note(path: Path) -> MaskNote | None:
    """None unless the mask is one of ours."""
    import nibabel

    if not is_nifti(path):
        return None
    header = nibabel.load(path).header
    assert isinstance(header, nibabel.Nifti1Header)
    scheme, *words = header["descrip"].item().decode("latin-1").split() or [""]
    if scheme != SCHEME:
        return None
    for extension in header.extensions:
        if extension.get_code() == COMMENT_EXTENSION_CODE:
            return msgspec.json.decode(extension.content, type=MaskNote)
    return MaskNote(assessed=tuple(Label(int(value)) for value in words[0].split(",")))
