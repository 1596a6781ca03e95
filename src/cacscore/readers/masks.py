"""Reads a user's labels onto a scan. What their values mean is stated, never guessed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.grid import Array, Grid, bounding_box
from cacscore.labels import (
    EXTRACORONARY_LABELS,
    VESSELS,
    Label,
    Labels,
    named_hardware,
)
from cacscore.mask_note import MaskNote, is_as_we_wrote_it, read_note
from cacscore.readers.damage import refusing_damage
from cacscore.readers.image_files import is_image_file, read_image_file
from cacscore.scan import Scan
from cacscore.thin_slices import map_labels_to_slabs

BINARY = "binary"
_NAMED_SCHEMES: dict[str, dict[int, int]] = {
    "cacscore": {label.value: label for label in Label},
    "orcascore": {1: Label.LM_LAD, 2: Label.LCX, 3: Label.RCA},
    BINARY: {},
}
_LABEL_BY_NAME = {label.name: label.value for label in Label} | {"IGNORE": 0}
_MAX_VALUE = np.iinfo(np.int16).max
_ALIGNMENT_VOXELS = 0.25
_STATE_SCHEME = "State its values with --mask-labels cacscore, orcascore, binary or 1=LAD,2=RCA,..."


def parse_scheme(text: str) -> dict[int, int]:
    """Mask values to labels. It is empty for `binary`, whose one value only the mask shows."""
    if text.strip().lower() in _NAMED_SCHEMES:
        return _NAMED_SCHEMES[text.strip().lower()]
    scheme: dict[int, int] = {}
    for pair in text.split(","):
        value, _, name = (part.strip() for part in pair.partition("="))
        label = _LABEL_BY_NAME.get(name.upper().translate(str.maketrans("+- ", "___")))
        if label is None or not value.isdecimal() or not 0 < int(value[:9]) <= _MAX_VALUE:
            raise UsageError(
                f"--mask-labels takes {', '.join(_NAMED_SCHEMES)} or pairs such as 1=LAD, not "
                f"{pair!r}. The names are {', '.join(_LABEL_BY_NAME)}"
            )
        if scheme.setdefault(int(value), label) != label:
            raise UsageError(f"--mask-labels gives the value {value} two meanings")
    return scheme


def is_foreign_scheme(text: str | None) -> bool:
    return text is not None and parse_scheme(text) is not _NAMED_SCHEMES["cacscore"]


def read_mask(path: Path, scan: Scan, scheme_text: str | None, *, in_a_set: bool = False) -> Labels:
    """One scheme is stated for a whole data set, so our own masks `in_a_set` keep theirs."""
    if not is_image_file(path):
        raise RefusedError(
            Cause.BAD_MASK, f"{path} is not an image file", "Give a NIfTI, MetaImage or NRRD mask"
        )
    try:
        stored, grid = read_image_file(path, _whole_numbers)
    except RefusedError as error:
        if error.cause != Cause.NOT_CT:
            raise
        raise RefusedError(
            Cause.BAD_MASK,
            "is not one volume of labels",
            "Save it as a single 3-D label map, in which no segments overlap",
            file=path.name,
        ) from error
    labelled = bounding_box(stored.T)[::-1]  # In the order of its memory, which is far quicker.
    found = np.unique(stored[labelled][stored[labelled] != 0]).tolist()
    with refusing_damage(path.name):
        note = read_note(path)
        if note and scheme_text and is_foreign_scheme(scheme_text):
            note, scheme_text = _one_reading(note, path, found, scheme_text, in_a_set=in_a_set)
    if scheme_text is None and note is None:
        raise RefusedError(
            Cause.BAD_MASK, f"{path.name} does not say what its values mean", _STATE_SCHEME
        )
    scheme, own_scheme = _scheme_for(found, scheme_text), not is_foreign_scheme(scheme_text)
    if unknown := [value for value in found if value not in scheme]:
        raise RefusedError(
            Cause.BAD_MASK,
            f"{path.name} holds values with no stated meaning: {', '.join(map(str, unknown[:8]))}",
            _STATE_SCHEME,
        )
    table = np.zeros(max(scheme) + 1, np.uint8)
    table[list(scheme)] = list(scheme.values())
    named = np.zeros_like(stored, np.uint8)
    named[labelled] = table[stored[labelled]]
    values = _placed(grid.to_canonical(named), grid.canonical(), scan, path.name)
    values = map_labels_to_slabs(values, scan)

    possible = (*VESSELS, *EXTRACORONARY_LABELS) if own_scheme else scheme.values()
    stated = {*(note.assessed if note else possible), *table[found].tolist()}
    assessed = tuple(Label(value) for value in stated - {0, Label.HARDWARE})
    hardware = named_hardware(values, scan.grid, note.hardware if note else ())
    return replace(note or MaskNote(assessed=()), assessed=assessed, hardware=hardware).attached_to(
        values
    )


def _scheme_for(found: list[int], text: str | None) -> dict[int, int]:
    return parse_scheme(text or "cacscore") or dict.fromkeys(found[:1] or [1], Label.CORONARY)


def _one_reading(
    note: MaskNote, path: Path, found: list[int], stated: str, *, in_a_set: bool
) -> tuple[MaskNote, str | None]:
    """The note and scheme that hold. Our header outlives a script that changes the values."""
    scheme = _scheme_for(found, stated)
    reads_otherwise = set(found) <= set(scheme) and any(scheme[value] != value for value in found)
    if not reads_otherwise or is_as_we_wrote_it(path):
        if in_a_set:
            return note, None
        raise RefusedError(
            Cause.BAD_MASK,
            f"{path.name} says that it has cacscore's labels, not {stated}",
            "Leave out --mask-labels",
        )
    if in_a_set:
        raise RefusedError(
            Cause.BAD_MASK,
            f"{path.name} was changed after cacscore wrote it, and may hold {stated} labels",
            "If it does, clear the description in its header. If not, score it again with --mask",
        )
    assessed = tuple(map(Label, set(scheme.values()) - {0}))
    return MaskNote(assessed=assessed, overridden=note.overridden, origin=note.origin), stated


def _whole_numbers(values: Array) -> Array:
    is_float = values.dtype.kind == "f"
    rounded = np.rint(values) if is_float else values
    if not (
        rounded.min() >= 0
        and rounded.max() <= _MAX_VALUE
        and (not is_float or np.abs(values - rounded).max() <= 0.01)
    ):
        raise RefusedError(
            Cause.BAD_MASK,
            f"The mask holds values that are not whole numbers from 0 to {_MAX_VALUE}",
            "Give labels, not probabilities or an image",
        )
    return rounded


def _placed(values: Array, grid: Grid, scan: Scan, name: str) -> Array:
    """The mask on the input's canonical grid. It may be a crop of it, as 3D Slicer saves."""
    target = scan.input_grid.canonical()
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * np.subtract(grid.shape, 1)
    offsets = grid.map_indices_onto(target, corners) - corners
    start = np.rint(offsets[0]).astype(int)
    stop = start + grid.shape
    if (
        np.abs(offsets - start).max() > _ALIGNMENT_VOXELS
        or start.min() < 0
        or any(stop > target.shape)
    ):
        raise RefusedError(
            Cause.BAD_MASK,
            f"{name} does not lie on the scan's grid: it has {_outline(grid)}, and the scan "
            f"{_outline(target)}",
            "Give a mask drawn on this series, with its position and spacing kept",
        )
    return np.pad(values, np.column_stack([start, target.shape - stop]))


def _outline(grid: Grid) -> str:
    shape, spacing_mm, origin_mm = (
        [f"{value:.4g}" for value in values]
        for values in (grid.shape[::-1], grid.spacing_mm[::-1], grid.affine[:3, 3])
    )
    return f"{'x'.join(shape)} voxels of {'x'.join(spacing_mm)} mm from ({', '.join(origin_mm)})"
