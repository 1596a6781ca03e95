"""The bright regions near the heart that every method chooses among."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Box
from cacscore.scan import Scan, at_least
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, Convention
from cacscore.scoring.regions import Regions, slice_regions

# Tube voltage changes the HU of calcium, and hardly that of blood, muscle and fat.
SOFT_TISSUE_HU = 50.0


@dataclass(frozen=True, eq=False)
class Search:
    """A scan, and the rule by which a method takes pixels for candidates."""

    scan: Scan
    convention: Convention
    overshoot_hu: float = 0  # At the lung's edge, where a sharp kernel leaves a rim.
    noise_hu: float = 0

    def candidates(self, box: Box) -> Regions:
        bright = at_least(self.scan.hu[box], self.convention.threshold_hu)
        return slice_regions(bright, self.scan.grid, self.convention).moved_out_of(box)

    def standard_hu(self, box: Box) -> Array:
        return self.standardised(self.scan.hu[box])

    def standardised(self, hu: Array) -> Array:
        """HU, stretched so that the threshold lies at the 130 HU that models learnt."""
        threshold_hu = self.convention.threshold_hu
        if threshold_hu == STANDARD_THRESHOLD_HU:
            return hu
        gain = (STANDARD_THRESHOLD_HU - SOFT_TISSUE_HU) / (threshold_hu - SOFT_TISSUE_HU)
        return np.asarray(hu + np.maximum(hu - np.float32(SOFT_TISSUE_HU), 0) * (gain - 1))
