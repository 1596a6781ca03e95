"""The labels as a DICOM Segmentation."""

import highdicom
import numpy as np
from PIL import ImageColor
from pydicom import Dataset
from pydicom.sr.codedict import codes

from cacscore import __version__, wording
from cacscore.grid import Array, bounding_box
from cacscore.labels import Label
from cacscore.report.colours import COLOURS
from cacscore.scan import DicomSource
from cacscore.scored import Scored
from cacscore.scoring.measure import scorable_labels, scorable_regions
from cacscore.thin_slices import map_labels_to_input
from cacscore.writers.dicom.common import MANUFACTURER, SITES, new_instance
from cacscore.writers.dicom.source_frames import refer_to_sources, source_frames, stand_ins


def make_segmentation(scored: Scored, source: DicomSource, description: str) -> Dataset:
    """It has a segment for each label that is measured. A zero score has one, which is empty."""
    values = _as_measured(scored)
    box = bounding_box(values)
    present = [Label(value) for value in np.unique(values[box]) if value] or [Label.CORONARY]
    numbers = np.zeros(len(Label) + 1, np.uint8)
    numbers[present] = range(1, len(present) + 1)
    numbered = np.zeros_like(values)
    numbered[box] = numbers[values[box]]
    slices = map_labels_to_input(numbered, scored.scan).T
    frames, occupied = source_frames(source), slices.max(axis=(1, 2))
    labelled = [frame for frame in frames if occupied[frame.place]]
    frames = labelled or frames
    result = scored.result
    kind = (
        "MANUAL"
        if result.provenance.method == "mask"
        else "SEMIAUTOMATIC"
        if result.review.reviewer
        else "AUTOMATIC"
    )
    algorithm = highdicom.AlgorithmIdentificationSequence(
        MANUFACTURER, codes.DCM.ArtificialIntelligence, __version__
    )
    segments = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=label.key,
            segmented_property_category=codes.SCT.PhysicalObject
            if label == Label.HARDWARE
            else codes.SCT.MorphologicallyAbnormalStructure,
            segmented_property_type=codes.SCT.PhysicalObject
            if label == Label.HARDWARE
            else codes.SCT.PathologicCalcification,
            algorithm_type=kind,
            algorithm_identification=None if kind == "MANUAL" else algorithm,
            anatomic_regions=[SITES[label]],
            display_color=highdicom.color.CIELabColor.from_rgb(
                *ImageColor.getrgb(COLOURS[label])[:3]
            ),
        )
        for number, label in enumerate(present, start=1)
    ]
    segmentation = highdicom.seg.Segmentation(
        source_images=stand_ins(frames, scored.scan, source.headers[0]),
        pixel_array=slices[[frame.place for frame in frames]],
        segmentation_type="BINARY",
        segment_descriptions=segments,
        omit_empty_frames=bool(labelled),
        device_serial_number="none",
        content_label="CALCIUM",
        content_description=wording.headline(result),
        **new_instance(9002, f"{description} labels"),
    )
    refer_to_sources(segmentation, frames, source.headers)
    return segmentation


def _as_measured(scored: Scored) -> Array:
    """Labels can reach below the threshold, and a viewer must find the reported volumes."""
    scan, values = scored.scan, scored.labels.values
    regions = scorable_regions(scan.hu, values, scan.grid, scored.result.provenance.convention)
    kept, box = scorable_labels(values, regions), bounding_box(values)
    kept[box][values[box] == Label.HARDWARE] = Label.HARDWARE
    return kept
