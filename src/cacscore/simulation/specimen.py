"""A scan under simulation, which can still say where its calcium is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from cacscore.grid import Array, Grid
from cacscore.scoring.regions import Regions
from cacscore.simulation.painting import BLUR_MM, Solid, footprint

_BLOOD_HU = 40
_LESION_FROM_HU, _RIM_FROM_HU, _RIM_MM = 40, 20, 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Specimen:
    """`excess_hu` is the part of `hu` that labelled things give, and is blurred along with it.

    `points_mm` lie in those things, and `labels` names each point.
    """

    hu: Array
    excess_hu: Array
    grid: Grid
    points_mm: Array
    labels: Array

    @classmethod
    def of(cls, hu: Array, values: Array, grid: Grid) -> Self:
        hu = hu.astype(np.float32)
        voxels = np.argwhere(values)
        return cls(
            hu=hu,
            excess_hu=np.maximum(hu - _BLOOD_HU, 0) * (values > 0),
            grid=grid,
            points_mm=grid.map_indices_to_patient(voxels),
            labels=values[*voxels.T],
        )

    def with_solids(self, solids: list[Solid], blur_mm: float = BLUR_MM) -> Self:
        hu, excess_hu = self.hu.copy(), self.excess_hu.copy()
        points_mm, labels = [self.points_mm], [self.labels]
        for solid in solids:
            indices = self.grid.map_patient_to_indices(solid.points_mm)
            box, added = footprint(solid, indices, hu.shape, self.grid.spacing_mm, blur_mm)
            hu[box] += added
            if solid.label:
                excess_hu[box] += added
                points_mm.append(solid.points_mm[::10])
                labels.append(np.full(len(points_mm[-1]), solid.label, np.uint8))
        return replace(
            self,
            hu=hu,
            excess_hu=excess_hu,
            points_mm=np.vstack(points_mm),
            labels=np.concatenate(labels),
        )

    def labels_of(self, candidates: Regions) -> Array:
        """For each candidate pixel, the label that a reader who knew the truth would give it.

        A lesion takes the bright pixels that touch it, and one that has faded is no lesion.
        """
        excess_hu = candidates.read(self.excess_hu)
        in_lesion = (candidates.sum(excess_hu >= _LESION_FROM_HU) > 0)[candidates.ids]
        labels = np.zeros(len(excess_hu), np.uint8)
        if in_lesion.any():
            pixels_mm = self.grid.map_indices_to_patient(candidates.voxels[in_lesion])
            distance_mm, nearest = KDTree(self.points_mm).query(pixels_mm)
            belongs = (excess_hu[in_lesion] >= _RIM_FROM_HU) | (distance_mm <= _RIM_MM)
            labels[in_lesion] = self.labels[nearest] * belongs
        return labels
