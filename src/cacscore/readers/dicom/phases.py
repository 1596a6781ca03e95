"""Separates the phases, reconstructions and repeats that share one series."""

import hashlib
from collections.abc import Callable, Hashable
from itertools import pairwise
from operator import methodcaller
from statistics import median

from cacscore.errors import Cause, RefusedError
from cacscore.grouping import group_by
from cacscore.readers.dicom.acquisition import phase_percent
from cacscore.readers.dicom.frames import Frame
from cacscore.readers.dicom.header import Header
from cacscore.readers.dicom.pixels import decode_frames
from cacscore.readers.dicom.stack import frames_by_position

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


def separate_phases(frames: list[Frame]) -> list[list[Frame]]:
    positions = frames_by_position(frames)
    if len(positions) == len(frames):
        for key in _INTERLEAVING_KEYS:
            parts = group_by(frames, lambda frame: key(frame.header))  # noqa: B023
            if len(parts) > 1 and all(_runs_through(part, positions) for part in parts):
                return parts
        return [frames]
    for key in _PHASE_KEYS:
        parts = group_by(frames, lambda frame: key(frame.header))  # noqa: B023
        # An attribute that changes from slab to slab cuts the stack up rather than copying it.
        if len(parts) > 1 and sum(_mostly_covers(part, len(positions)) for part in parts) > 1:
            return [phase for part in parts for phase in separate_phases(part)]
    distinct = _distinct_pictures(_without_partial_phases(frames, positions))
    if len({len(pictures) for pictures in distinct}) == 1 and all(map(_are_numbered, distinct)):
        return [list(phase) for phase in zip(*distinct, strict=True)]
    # Where the slabs of a step-and-shoot scan meet, a position can be taken twice.
    if sum(len(pictures) > 1 for pictures in distinct) <= len(distinct) / 4 and all(
        map(_are_numbered, distinct)
    ):
        return [[pictures[0] for pictures in distinct]]
    raise RefusedError(
        Cause.CORRUPT,
        "A series holds different images at the same position, and nothing tells them apart",
        "Export one cardiac phase or reconstruction to a folder of its own",
    )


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
