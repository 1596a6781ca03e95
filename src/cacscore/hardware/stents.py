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
_CERTAIN_LENGTH_MM, _CERTAIN_SHARE = 15, 0.55
_POSSIBLE_LENGTH_MM = 9


def find_stents(scan: Scan, values: Array) -> list[Finding]:
    regions = coronary_regions(values, connectivity=26)
    findings = []
    for rows in regions.members():
        voxels = regions.voxels[rows]
        shape = measure_shape(voxels, scan.hu[*voxels.T].astype(np.float32), scan.grid)
        even_mm = shape.even_length_mm(_MIN_MASS_HU_MM2)
        if even_mm >= _POSSIBLE_LENGTH_MM:
            certain = even_mm >= max(_CERTAIN_LENGTH_MM, _CERTAIN_SHARE * shape.length_mm)
            findings.append(Finding(HardwareKind.STENT, voxels, certain))
    return findings
