"""A reviewer's edits, and the labels that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.labels import (
    CORONARY_LABELS,
    Confidence,
    Doubt,
    Hardware,
    HardwareKind,
    Label,
    Labels,
    Point,
    PossibleLesion,
    central_point,
    named_hardware,
)
from cacscore.scoring.regions import volume_regions

# Pairs of a first flat index and a length, in the scan's array order.
Runs = tuple[tuple[int, int], ...]
Remark = TypeVar("Remark", Doubt, Confidence, PossibleLesion)


@dataclass(frozen=True, kw_only=True)
class Edit:
    """One line of the log. It names voxels, not lesions, so that it means the same for ever."""

    action: Literal["relabel", "add", "remove", "split", "confirm", "undo", "save"]
    reviewer: str
    time: str
    description: str = ""
    label: int = 0
    hardware: HardwareKind | None = None
    runs: Runs = ()


def to_runs(flat: Array) -> Runs:
    flat = np.sort(flat)
    starts = np.flatnonzero(np.diff(flat, prepend=-2) != 1)
    return tuple(
        zip(flat[starts].tolist(), np.diff(starts, append=len(flat)).tolist(), strict=True)
    )


def from_runs(runs: Runs) -> Array:
    return np.concatenate(
        [np.empty(0, int), *(np.arange(start, start + length) for start, length in runs)]
    )


def in_force(log: Sequence[Edit]) -> list[Edit]:
    """The edits that no later line undid. The log itself never loses a line."""
    edits: list[Edit] = []
    for edit in log:
        if edit.action == "undo":
            edits.pop()
        elif edit.action != "save":
            edits.append(edit)
    return edits


def apply_edits(labels: Labels, edits: Sequence[Edit], grid: Grid) -> Labels:
    values, hardware = labels.values.copy(), list(labels.hardware)
    touched: set[int] = set()
    for edit in edits:
        flat = from_runs(edit.runs)
        hit = [item for item in hardware if _flat_index(item.centre_mm, grid) in flat]
        hardware = [item for item in hardware if item not in hit]
        hardware += [rest for item in hit if (rest := _what_remains(item, flat, values, grid))]
        if edit.hardware:
            vessels = {label.key for label in CORONARY_LABELS if label in values.flat[flat]}
            vessels.update(*(item.vessels for item in hit))
            centre_mm = central_point(np.column_stack(np.unravel_index(flat, values.shape)), grid)
            hardware.append(
                Hardware(kind=edit.hardware, centre_mm=centre_mm, vessels=tuple(sorted(vessels)))
            )
        values.flat[flat] = edit.label
        touched.update(flat.tolist())

    def untouched(remarks: tuple[Remark, ...]) -> tuple[Remark, ...]:
        return tuple(each for each in remarks if _flat_index(each.point_mm, grid) not in touched)

    return replace(
        labels,
        values=values,
        hardware=named_hardware(values, grid, tuple(hardware)),
        doubts=untouched(labels.doubts),
        confidences=untouched(labels.confidences),
        possible=untouched(labels.possible),
    )


def _what_remains(item: Hardware, flat: Array, values: Array, grid: Grid) -> Hardware | None:
    """An implant that loses its middle to an edit is still there."""
    pieces = volume_regions(values == Label.HARDWARE, connectivity=26)
    own = grid.flat_indices(pieces.voxels)
    same = np.isin(pieces.ids, pieces.ids[own == _flat_index(item.centre_mm, grid)])
    rest = pieces.voxels[same & ~np.isin(own, flat)]
    return replace(item, centre_mm=central_point(rest, grid)) if len(rest) else None


def _flat_index(point_mm: Point, grid: Grid) -> int:
    return int(np.ravel_multi_index(tuple(grid.voxel_at(point_mm)), grid.shape, mode="clip"))
