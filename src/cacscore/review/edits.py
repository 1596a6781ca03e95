"""A reviewer's edits, and the labels that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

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
_SAME_POINT_MM = 0.1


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
    values, implants = labels.values.copy(), _implants(labels, grid)
    touched: set[int] = set()
    for edit in edits:
        flat = from_runs(edit.runs)
        hit = [item for item, _ in implants if _flat_index(item.centre_mm, grid) in flat]
        implants = [
            (replace(item, centre_mm=_centre(rest, grid)) if item in hit else item, rest)
            for item, own in implants
            if len(rest := np.setdiff1d(own, flat)) or item not in hit
        ]
        if edit.hardware:
            vessels = {label.key for label in CORONARY_LABELS if label in values.flat[flat]}
            vessels.update(*(item.vessels for item in hit))
            added = Hardware(
                kind=edit.hardware, centre_mm=_centre(flat, grid), vessels=tuple(sorted(vessels))
            )
            implants.append((added, flat))
        values.flat[flat] = edit.label
        touched.update(flat.tolist())

    def untouched[Remark: (Doubt, Confidence, PossibleLesion)](
        remarks: tuple[Remark, ...],
    ) -> tuple[Remark, ...]:
        return tuple(each for each in remarks if _flat_index(each.point_mm, grid) not in touched)

    return replace(
        labels,
        values=values,
        hardware=named_hardware(values, grid, tuple(item for item, _ in implants)),
        doubts=untouched(labels.doubts),
        confidences=untouched(labels.confidences),
        possible=untouched(labels.possible),
    )


def _implants(labels: Labels, grid: Grid) -> list[tuple[Hardware, Array]]:
    """Each with its flat indices, so that it stays until the last of them is relabelled.

    A piece of hardware belongs to the implants whose centre it holds, or else to the sternal
    wires, which come in pieces, or else to the nearest.
    """
    if not labels.hardware:
        return []
    pieces = volume_regions(labels.values == Label.HARDWARE.value, connectivity=26)
    points_mm, flat = grid.map_indices_to_patient(pieces.voxels), grid.flat_indices(pieces.voxels)
    centres_mm = np.array([item.centre_mm for item in labels.hardware])
    gaps_mm = np.full((pieces.count, len(centres_mm)), np.inf)
    np.minimum.at(gaps_mm, pieces.ids, np.linalg.norm(points_mm[:, None] - centres_mm, axis=2))
    wires = np.array([item.kind == HardwareKind.STERNAL_WIRES for item in labels.hardware])
    to_wires_mm: Array = gaps_mm[:, wires]
    gaps_mm[:, wires] = to_wires_mm.clip(max=2 * _SAME_POINT_MM)
    owned = gaps_mm < gaps_mm.min(axis=1, keepdims=True) + _SAME_POINT_MM
    return [
        (item, flat[own[pieces.ids]]) for item, own in zip(labels.hardware, owned.T, strict=True)
    ]


def _centre(flat: Array, grid: Grid) -> Point:
    return central_point(np.column_stack(np.unravel_index(flat, grid.shape)), grid)


def _flat_index(point_mm: Point, grid: Grid) -> int:
    return int(np.ravel_multi_index(tuple(grid.voxel_at(point_mm)), grid.shape, mode="clip"))
