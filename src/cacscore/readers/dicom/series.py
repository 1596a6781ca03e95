"""Groups frames into stacks in which each position occurs once."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import methodcaller
from pathlib import PurePosixPath
from statistics import median

from cacscore.errors import Cause, RefusedError
from cacscore.grouping import group_by
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.acquisition import phase_percent, read_acquisition
from cacscore.readers.dicom.frames import Contents, Damaged, Frame
from cacscore.readers.dicom.header import Header
from cacscore.readers.dicom.identity import read_identity
from cacscore.readers.dicom.pixels import decode_frames
from cacscore.readers.dicom.stack import frames_by_position
from cacscore.scan import Acquisition, Identity

_RECONSTRUCTION = ("SeriesNumber", "SliceThickness", "ConvolutionKernel", "KVP")
_PHASE_ATTRIBUTES = (
    *_RECONSTRUCTION,
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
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
        for keyword in ("ConvolutionKernel", "TemporalPositionIdentifier")
    ),
]


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """`name` is what `--series` takes. With `damage`, part of the series cannot be trusted."""

    name: str
    frames: list[Frame]
    identity: Identity
    acquisition: Acquisition
    damage: RefusedError | None

    @property
    def header(self) -> Header:
        return self.frames[len(self.frames) // 2].header

    @property
    def folders(self) -> set[PurePosixPath]:
        return {frame.file.name.parent for frame in self.frames}

    def holds(self, frames: list[Frame]) -> bool:
        """Whether one of these frames is in the series, itself or as a copy."""
        keys = {(frame.series_uid, frame.position_mm, _order(frame)) for frame in frames}
        return any((own.series_uid, own.position_mm, _order(own)) in keys for own in self.frames)


def find_series(contents: Contents) -> list[Series]:
    positions_with_uid = Counter(
        uid for uid, _ in {(each.series_uid, each.position_mm) for each in contents.frames}
    )
    geometries: list[tuple[float, ...]] = []

    def stack_key(frame: Frame) -> Hashable:
        # Headers round these differently from slice to slice, so near is taken for equal.
        own = (*frame.shape, *frame.cosines, *(5 * size for size in frame.pixel_mm))
        geometry = next(
            (known for known in geometries[-100:] if math.dist(known, own) < 0.005), own
        )
        if geometry is own:
            geometries.append(own)
        # Some anonymisers drop the series UID, and some give every file its own.
        if frame.series_uid and positions_with_uid[frame.series_uid] > 1:
            return frame.series_uid, frame.header.text("PatientID"), geometry
        attributes = map(frame.header.text, ("PatientID", "PatientName", *_RECONSTRUCTION))
        return frame.file.name.parent, *attributes, geometry

    found = []
    for frames in group_by(contents.frames, stack_key):
        try:
            with refusing_damage(str(frames[0].file.name)):
                phases, damage = _separate_phases(frames), None
        except RefusedError as error:
            phases, damage = [frames], error
        found += [_describe(phase, damage, contents.damaged) for phase in phases]
    return _named(_without_copies(found))


def _without_copies(found: list[Series]) -> list[Series]:
    """Without UIDs, a copy in another folder looks like another series but for its pixels."""

    def middle_picture(series: Series) -> Hashable:
        middle = (
            frames_by_position(series.frames)[len(series.frames) // 2] if not series.damage else []
        )
        try:
            return next((hu.tobytes() for _, hu, _ in decode_frames(middle)), series)
        except RefusedError:
            return series

    kept = []
    for alike in group_by(
        found, lambda series: frozenset(frame.position_mm for frame in series.frames)
    ):
        apart = len({frozenset(series.folders) for series in alike}) == len(alike) > 1
        anonymous = not any(series.identity.series_uid for series in alike)
        kept += (
            [copies[0] for copies in group_by(alike, middle_picture)]
            if apart and anonymous
            else alike
        )
    return kept


def _separate_phases(frames: list[Frame]) -> list[list[Frame]]:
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
            return [phase for part in parts for phase in _separate_phases(part)]
    distinct = _distinct_pictures(positions)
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


def _order(frame: Frame) -> tuple[float, int]:
    return frame.header.hint("InstanceNumber") or 0, frame.index


def _are_numbered(frames: list[Frame]) -> bool:
    return len(set(map(_order, frames))) == len(frames)


def _distinct_pictures(positions: list[list[Frame]]) -> list[list[Frame]]:
    """Copies are told by their pixels, since anonymisers renew or repeat instance UIDs."""
    repeated = [frame for frames in positions if len(frames) > 1 for frame in frames]
    hashes = {
        frame: hashlib.sha256(hu.tobytes()).digest() for frame, hu, _ in decode_frames(repeated)
    }
    return [
        sorted({hashes.get(frame): frame for frame in frames}.values(), key=_order)
        for frames in positions
    ]


def _describe(frames: list[Frame], damage: RefusedError | None, damaged: list[Damaged]) -> Series:
    header = frames[len(frames) // 2].header
    series = Series(
        name=str(int(header.hint("SeriesNumber") or 0)),
        frames=frames,
        identity=read_identity(header),
        acquisition=read_acquisition(header),
        damage=None,
    )
    folders, own_uid = series.folders, series.identity.series_uid
    errors = (
        file.error
        for file in damaged
        # A file cut short can end inside its UID, or before it.
        if (own_uid and file.series_uid == own_uid)
        or (
            file.file.name.parent in folders
            and (
                not file.series_uid
                or (not file.whole_header and (own_uid or "").startswith(file.series_uid))
            )
        )
    )
    return replace(series, damage=damage or next(errors, None))


def _named(found: list[Series]) -> list[Series]:
    """By series number, with `.1`, `.2` where several stacks share one."""
    return [
        replace(series, name=f"{series.name}.{part}") if len(namesakes) > 1 else series
        for namesakes in group_by(found, lambda series: series.name)
        for part, series in enumerate(namesakes, start=1)
    ]
