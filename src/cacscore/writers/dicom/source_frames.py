"""The frames that a Segmentation lies on, and its references to them.

highdicom wants one series of tidy headers, and a scan may come from far less. So it is given
stand-ins, and the references are put right afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from cacscore.grouping import group_by
from cacscore.readers.dicom.header import Header, Parsed
from cacscore.scan import DicomSource, Scan

_SHARED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """`index` counts the frames of its file, and `place` the slices of the input grid."""

    dataset: Dataset
    index: int
    place: int


def source_frames(source: DicomSource) -> list[SourceFrame]:
    """Those that were scored. A file may hold others, such as a second phase."""
    frames = (
        (dataset, index) for dataset in source.headers for index in range(_frame_count(dataset))
    )
    return [
        SourceFrame(dataset, index, place)
        for (dataset, index), place in zip(frames, source.slices, strict=True)
        if place is not None
    ]


def stand_ins(frames: Sequence[SourceFrame], scan: Scan, first: Dataset) -> list[Dataset]:
    """A plain CT slice for each frame, at its stated position. The instance UID is its number."""
    parsed = Parsed()
    headers = [Header(frame.dataset, parsed, frame.index) for frame in frames]
    shared = _dataset(
        **{keyword: first[keyword].value for keyword in _SHARED_UIDS},
        SOPClassUID=uid.CTImageStorage,
        Columns=scan.input_grid.shape[0],
        Rows=scan.input_grid.shape[1],
        ImageOrientationPatient=_decimals(*headers[0].numbers("ImageOrientationPatient", 6)),
        PixelSpacing=_decimals(*headers[0].numbers("PixelSpacing", 2)),
        SliceThickness=_decimals(round(scan.thickness_mm, 6)),
        SpacingBetweenSlices=_decimals(round(scan.input_grid.canonical().increment_mm, 6)),
    )
    slices = [Dataset() for _ in frames]
    slices[0].update(first)  # The patient, the study and the equipment are copied from this one.
    for number, (stand_in, header) in enumerate(zip(slices, headers, strict=True)):
        position = _decimals(*header.numbers("ImagePositionPatient", 3))
        stand_in.update(shared)
        stand_in.update(_dataset(SOPInstanceUID=str(number), ImagePositionPatient=position))
    return slices


def refer_to_sources(
    segmentation: Dataset, frames: Sequence[SourceFrame], datasets: Sequence[Dataset]
) -> None:
    """Replaces each reference to a stand-in for `frames`, and lists all of `datasets`."""
    derivations = [
        group.DerivationImageSequence[0].SourceImageSequence[0]
        for group in segmentation.PerFrameFunctionalGroupsSequence
    ]
    # The segments of one slice share an item, so all are read before any is changed.
    meant = [frames[int(item.ReferencedSOPInstanceUID)] for item in derivations]
    for item, frame in zip(derivations, meant, strict=True):
        item.update(_reference(frame.dataset))
        if _frame_count(frame.dataset) > 1:
            item.ReferencedFrameNumber = frame.index + 1
    own, *others = group_by(datasets, lambda dataset: dataset.StudyInstanceUID)
    segmentation.SourceImageSequence = list(map(_reference, datasets))
    segmentation.ReferencedSeriesSequence = _by_series(own)
    if others:
        segmentation.StudiesContainingOtherReferencedInstancesSequence = [
            _dataset(
                StudyInstanceUID=study[0].StudyInstanceUID,
                ReferencedSeriesSequence=_by_series(study),
            )
            for study in others
        ]


def _by_series(datasets: Sequence[Dataset]) -> list[Dataset]:
    return [
        _dataset(
            SeriesInstanceUID=series[0].SeriesInstanceUID,
            ReferencedInstanceSequence=list(map(_reference, series)),
        )
        for series in group_by(datasets, lambda dataset: dataset.SeriesInstanceUID)
    ]


def _reference(dataset: Dataset) -> Dataset:
    return _dataset(
        ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID
    )


def _frame_count(dataset: Dataset) -> int:
    return Header(dataset, Parsed()).frame_count


def _decimals(*numbers: float) -> list[str]:
    return list(map(format_number_as_ds, map(float, numbers)))


def _dataset(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
