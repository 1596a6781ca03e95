"""Compares the labels found in one scan with its reference."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Label, Labels, is_coronary
from cacscore.scan import Scan
from cacscore.scoring.convention import Convention
from cacscore.scoring.measure import scorable_labels, scorable_regions
from cacscore.scoring.regions import volume_regions


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Counts that add up over scans. Vessels are compared only where both sides name one."""

    reference_lesions: int
    lesions_found: int
    false_positives: int
    reference_mm3: float
    found_mm3: float
    shared_mm3: float
    named_mm3: float
    same_vessel_mm3: float


def coronary_pixels(
    scan: Scan, labels: Labels, convention: Convention, slices_read: Array
) -> Array:
    """The labels of the scorable coronary pixels, and 0 elsewhere."""
    values = labels.values * is_coronary(labels.values)
    values[~slices_read] = 0
    return scorable_labels(values, scorable_regions(scan.hu, values, scan.grid, convention))


def overlap(reference: Array, found: Array, voxel_mm3: float) -> Overlap:
    true_lesions, found_lesions = volume_regions(reference > 0), volume_regions(found > 0)
    ours, theirs = true_lesions.read(found), true_lesions.read(reference)
    named = (ours > 0) & (ours != Label.CORONARY) & (theirs != Label.CORONARY)
    left = (Label.LM, Label.LAD, Label.LM_LAD)
    merged = (
        ((ours == Label.LM_LAD) | (theirs == Label.LM_LAD))
        & np.isin(ours, left)
        & np.isin(theirs, left)
    )
    return Overlap(
        reference_lesions=true_lesions.count,
        lesions_found=int(np.count_nonzero(true_lesions.sum(ours))),
        false_positives=int(np.sum(found_lesions.sum(found_lesions.read(reference)) == 0)),
        reference_mm3=len(true_lesions.ids) * voxel_mm3,
        found_mm3=len(found_lesions.ids) * voxel_mm3,
        shared_mm3=int(np.count_nonzero(ours)) * voxel_mm3,
        named_mm3=int(named.sum()) * voxel_mm3,
        same_vessel_mm3=int(np.sum(named & ((ours == theirs) | merged))) * voxel_mm3,
    )
