"""Separates the phases, reconstructions and repeats that share one series."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from itertools import chain, pairwise
from operator import methodcaller
from statistics import median
from typing import NamedTuple

import numpy as np

from cacscore.errors import Cause, RefusedError
from cacscore.grouping import group_by
from cacscore.readers.dicom.acquisition import phase_percent
from cacscore.readers.dicom.frames import Frame
from cacscore.readers.dicom.header import Header
from cacscore.readers.dicom.pixels import decode_frames
from cacscore.readers.dicom.stack import frames_by_position, gaps_mm

RECONSTRUCTION = ("SeriesNumber", "SliceThickness", "ConvolutionKernel", "KVP")
_SAME_THROUGH_A_STACK = (*RECONSTRUCTION, "TemporalPositionIndex", "TemporalPositionIdentifier")
_PHASE_ATTRIBUTES = (
    *_SAME_THROUGH_A_STACK,
    "NominalCardiacTriggerDelayTime",
    "TriggerTime",
    "StackID",
    "AcquisitionNumber",
    "ImageType",
    "FrameType",
)
_PHASE_KEYS: list[Callable[[Header], Hashable]] = [
    phase_percent,
    *(methodcaller("text", keyword) for keyword in _PHASE_ATTRIBUTES),
]
_INTERLEAVING_KEYS: list[Callable[[Header], Hashable]] = [
    phase_percent,
    *(
        methodcaller("text", keyword)
        for keyword in ("ConvolutionKernel", "TemporalPositionIdentifier", "AcquisitionNumber")
    ),
]


class Phase(NamedTuple):
    """`rivals` counts the other pictures of its positions that belong to no phase."""

    frames: list[Frame]
    rivals: int = 0


def separate_phases(frames: list[Frame]) -> list[Phase]:
    positions = frames_by_position(frames)
    if len(positions) == len(frames):
        by_number = [_passes(positions)] if _overlap(frames) else []
        for parts in chain(_divisions(frames, _INTERLEAVING_KEYS), by_number):
            if len(parts) > 1 and all(_runs_through(part, positions) for part in parts):
                return list(map(Phase, parts))
        return [Phase(frames)]
    for parts in _divisions(frames, _PHASE_KEYS):
        # An attribute that changes from slab to slab cuts the stack up rather than copying it.
        if len(parts) > 1 and sum(_mostly_covers(part, len(positions)) for part in parts) > 1:
            return [phase for part in parts for phase in separate_phases(part)]
    distinct = _distinct_pictures(_without_partial_phases(frames, positions))
    are_numbered = all(map(_are_numbered, distinct))
    if are_numbered and _are_numbered_in_step(distinct):
        return [Phase(list(phase)) for phase in zip(*distinct, strict=True)]
    main = _main_run(distinct)
    # Where the slabs of a step-and-shoot scan meet, a position can be taken twice.
    few_repeat = sum(len(pictures) > 1 for pictures in distinct) <= len(distinct) / 4
    if main or (few_repeat and are_numbered):
        chosen = [pictures[0] for pictures in _preferring(main, distinct)]
        return [Phase(chosen, rivals=sum(map(len, distinct)) - len(chosen))]
    raise RefusedError(
        Cause.CORRUPT,
        "A series holds different images at the same position, and nothing tells them apart",
        "Export one cardiac phase or reconstruction to a folder of its own",
    )


def _divisions(
    frames: list[Frame], keys: list[Callable[[Header], Hashable]]
) -> Iterator[list[list[Frame]]]:
    for key in keys:
        yield group_by(frames, lambda frame: key(frame.header))  # noqa: B023


def _overlap(frames: list[Frame]) -> bool:
    """Whether every other slice would cover the stack too."""
    thickness_mm = frames[0].header.positive("SliceThickness") or 0
    return len(frames) > 1 and thickness_mm > 1.5 * gaps_mm(frames).mean()


def _passes(positions: list[list[Frame]]) -> list[list[Frame]]:
    """In the order of instance numbers, a pass ends where the table goes back."""
    places = {frame: place for place, frames in enumerate(positions) for frame in frames}
    ordered = sorted(places, key=instance_order)
    if len(ordered) < 2 or not _are_numbered(ordered):
        return [ordered]
    steps = [places[after] - places[before] for before, after in pairwise(ordered)]
    forwards = median(steps)
    starts = [number for number, step in enumerate(steps, start=1) if step * forwards <= 0]
    return [ordered[start:stop] for start, stop in pairwise([0, *starts, len(ordered)])]


def _main_run(positions: list[list[Frame]]) -> set[Frame]:
    """An acquisition or pass with nearly every position, beside an aborted run or a key image."""
    frames = list(chain.from_iterable(positions))
    for part in chain(*_divisions(frames, _PHASE_KEYS), _passes(positions)):
        if len(part) == len(frames_by_position(part)) >= 0.9 * len(positions):
            return set(part)
    return set()


def _without_partial_phases(frames: list[Frame], positions: list[list[Frame]]) -> list[list[Frame]]:
    """Where most of the stack is of one phase, another only fills the places that it lacks."""

    def kind(frame: Frame) -> Hashable:
        return phase_percent(frame.header), *map(frame.header.text, _SAME_THROUGH_A_STACK)

    main = {
        frame
        for part in group_by(frames, kind)
        if _mostly_covers(part, len(positions))
        for frame in part
    }
    return _preferring(main, positions)


def _preferring(main: set[Frame], positions: list[list[Frame]]) -> list[list[Frame]]:
    return [[frame for frame in place if frame in main] or place for place in positions]


def _runs_through(part: list[Frame], positions: list[list[Frame]]) -> bool:
    """Whether it is a stack of its own between the others' slices, and not a few slabs."""
    members = set(part)
    places = [place for place, (frame,) in enumerate(positions) if frame in members]
    steps = [after - before for before, after in pairwise(places)]
    return (
        len(steps) > 2
        and places[-1] - places[0] > 0.6 * len(positions)
        and max(steps) <= 2 * median(steps) + 1
    )


def _mostly_covers(frames: list[Frame], position_count: int) -> bool:
    return len(frames_by_position(frames)) > position_count * 0.6


def instance_order(frame: Frame) -> tuple[float, int]:
    return frame.header.hint("InstanceNumber") or 0, frame.index


def _are_numbered(frames: list[Frame]) -> bool:
    return len(set(map(instance_order, frames))) == len(frames)


def _are_numbered_in_step(positions: list[list[Frame]]) -> bool:
    """Scanners number phases by position, slab or stack. An export may number them at random."""
    numbers = [[sum(instance_order(frame)) for frame in frames] for frames in positions]
    if len(set(map(len, numbers))) > 1:
        return False
    # Within a slab, each phase counts up or down by one amount.
    steps = [np.unique(np.diff(phase)) for phase in zip(*numbers, strict=True)]
    return len(steps) == 1 or max(map(len, steps)) <= max(3, len(positions) / 5)


def _distinct_pictures(positions: list[list[Frame]]) -> list[list[Frame]]:
    """Copies are told by their pixels, since anonymisers renew or repeat instance UIDs."""
    repeated = [frame for frames in positions if len(frames) > 1 for frame in frames]
    hashes = {
        frame: hashlib.sha256(hu.tobytes()).digest() for frame, hu, _ in decode_frames(repeated)
    }
    return [
        sorted({hashes.get(frame): frame for frame in frames}.values(), key=instance_order)
        for frames in positions
    ]
