"""Turns a method's verdicts on pixels into Labels."""

from collections.abc import Iterable

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Confidence, Label, Labels, as_point, is_coronary
from cacscore.scan import Scan
from cacscore.scoring.regions import coronary_regions


def make_labels(
    scan: Scan, voxels: Array, verdicts: Array, confidence: Array, assessed: Iterable[int]
) -> Labels:
    """Each of the voxels `[n, 3]` has a label or 0, and a confidence that it is coronary."""
    values = np.zeros(scan.hu.shape, np.uint8)
    values[*voxels.T] = verdicts
    coronary = is_coronary(verdicts)
    in_array_order = np.argsort(scan.grid.flat_indices(voxels[coronary]))
    lesions = coronary_regions(values, by_vessel=True)
    means = lesions.mean(confidence[coronary][in_array_order])
    peaks = lesions.brightest(scan.hu)
    return Labels(
        values=values,
        assessed=frozenset(map(Label, assessed)),
        confidences=tuple(
            Confidence(point_mm=as_point(point_mm), value=round(float(mean), 3))
            for point_mm, mean in zip(scan.grid.map_indices_to_patient(peaks), means, strict=True)
        ),
    )
