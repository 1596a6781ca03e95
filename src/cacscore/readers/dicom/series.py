"""Groups frames into stacks in which each position occurs once."""

import math
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from cacscore.errors import Cause, RefusedError
from cacscore.grouping import group_by
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.acquisition import is_lossy, names_contrast_agent, read_acquisition
from cacscore.readers.dicom.frames import Contents, Damaged, Frame
from cacscore.readers.dicom.header import Header
from cacscore.readers.dicom.identity import comparable_name, read_identity
from cacscore.readers.dicom.phases import RECONSTRUCTION, Phase, instance_order, separate_phases
from cacscore.readers.dicom.pixels import decode_frames
from cacscore.readers.dicom.stack import frames_by_position
from cacscore.readers.dicom.uniformity import odd_frames, typical_frame
from cacscore.scan import Acquisition, Identity

_FEWEST_OF_A_SERIES = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """`name` is what `--series` takes. With `damage`, part of the series cannot be trusted.

    `header` is that of a typical frame, and `odd` names what differs in any other.
    """

    name: str
    frames: list[Frame]
    rivals: int
    header: Header
    odd: dict[Frame, str]
    identity: Identity
    acquisition: Acquisition
    damage: RefusedError | None

    @cached_property
    def folders(self) -> set[PurePosixPath]:
        return {frame.file.name.parent for frame in self.frames}

    def may_own(self, file: Damaged) -> bool:
        """A file cut short can end inside its UID, or before it."""
        own_uid = self.identity.series_uid or ""
        if own_uid and file.series_uid == own_uid:
            return True
        return file.file.name.parent in self.folders and (
            not file.series_uid or (not file.whole_header and own_uid.startswith(file.series_uid))
        )

    def holds(self, frames: list[Frame]) -> bool:
        """Whether one of these frames is in the series, itself or as a copy."""

        def key(frame: Frame) -> Hashable:
            series = frame.series_uid or tuple(map(frame.header.text, RECONSTRUCTION))
            return series, frame.position_mm, instance_order(frame)

        return not set(map(key, frames)).isdisjoint(map(key, self.frames))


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
        attributes = map(frame.header.text, ("PatientID", *RECONSTRUCTION))
        name = comparable_name(frame.header.text("PatientName"))
        return frame.file.name.parent, name, *attributes, geometry

    found = []
    for frames in group_by(contents.frames, stack_key):
        try:
            with refusing_damage(str(frames[0].file.name)):
                phases, damage = separate_phases(frames), None
        except RefusedError as error:
            phases, damage = [Phase(frames)], error
        found += [_describe(phase, damage, contents.damaged) for phase in phases]
    return _named(_without_copies(found))


def lost_series(contents: Contents, found: list[Series]) -> RefusedError | None:
    """Of a series whose files are all damaged, nobody knows whether it was the best."""
    studies = {series.identity.study_uid or "" for series in found}
    lost = [
        file
        for file in contents.damaged
        if not any(series.may_own(file) for series in found) and _could_be_best(file, studies)
    ]
    if len(lost) < _FEWEST_OF_A_SERIES:
        return None
    return RefusedError(
        Cause.CORRUPT,
        f"and {len(lost) - 1} more files cannot be read, and may be the series to score",
        "Export the study again, or choose another series with --series",
        file=str(lost[0].file.name),
    )


def _could_be_best(file: Damaged, studies: set[str]) -> bool:
    """Unless what can be read of its header rules that out."""
    if header := file.header:
        with suppress(RefusedError), refusing_damage(str(file.file.name)):
            own_uid = header.text("StudyInstanceUID") or ""
            return (
                any(study.startswith(own_uid) for study in studies)
                and "DERIVED" not in header.values("ImageType")
                and not names_contrast_agent(header)
            )
    return True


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


def _describe(phase: Phase, damage: RefusedError | None, damaged: list[Damaged]) -> Series:
    frames = phase.frames
    odd = odd_frames(frames)
    header = typical_frame(frames, odd).header
    series = Series(
        name=str(int(header.hint("SeriesNumber") or 0)),
        frames=frames,
        rivals=phase.rivals,
        header=header,
        odd=odd,
        identity=read_identity(header),
        acquisition=read_acquisition(header, lossy=any(is_lossy(each.header) for each in frames)),
        damage=None,
    )
    errors = (file.error for file in damaged if series.may_own(file))
    return replace(series, damage=damage or next(errors, None))


def _named(found: list[Series]) -> list[Series]:
    """By series number, with `.1`, `.2` where several stacks share one."""
    return [
        replace(series, name=f"{series.name}.{part}") if len(namesakes) > 1 else series
        for namesakes in group_by(found, lambda series: series.name)
        for part, series in enumerate(namesakes, start=1)
    ]
