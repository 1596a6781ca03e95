"""Tells stents from plaque. Both can be as bright, but only a stent is even along its length."""

import numpy as np

from cacscore.grid import Array
from cacscore.hardware.findings import Finding
from cacscore.hardware.shape import measure_shape
from cacscore.labels import HardwareKind
from cacscore.scan import Scan
from cacscore.scoring.regions import coronary_regions

# In the training scans, plaque of this mass is even over at most 13 mm and a third of its length.
_MIN_MASS_HU_MM2 = 3000
# Pairs of an even length in mm and its share of the whole. A short plaque tapers, and a stent not.
_CERTAIN = ((15, 0.55), (10, 0.7))
_POSSIBLE = ((9, 0.0), (7, 0.5))


def find_stents(scan: Scan, values: Array) -> list[Finding]:
    regions = coronary_regions(values, connectivity=26)
    findings = []
    for rows in regions.members():
        voxels = regions.voxels[rows]
        shape = measure_shape(voxels, scan.hu[*voxels.T].astype(np.float32), scan.grid)
        even_mm = shape.even_length_mm(_MIN_MASS_HU_MM2)
        certain, possible = (
            any(even_mm >= max(least_mm, share * shape.length_mm) for least_mm, share in rules)
            for rules in (_CERTAIN, _POSSIBLE)
        )
        if possible:
            findings.append(Finding(HardwareKind.STENT, voxels, certain))
    return findings
