"""What is not counted, but deserves a reader's look."""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.labels import Label, PossibleLesion, as_point
from cacscore.methods.candidates import SOFT_TISSUE_HU, Search
from cacscore.scan import Scan
from cacscore.scoring.regions import Regions, joined_across_slices

_DENSE_HU, _DENSE_TIMES_NOISE, _MOST_MM2 = 250, 7, 150
_SIZEABLE_MM3 = 12


def dense_in_heart(search: Search, heart: Heart | None, regions: Regions) -> Array:
    """The regions that are surely calcium. The U-Net misses that of side branches."""
    if not (heart and heart.convincing):
        return np.zeros(regions.count, bool)
    grid, hu = search.scan.grid, search.standardised(regions.read(search.scan.hu))
    least_hu = max(_DENSE_HU, SOFT_TISSUE_HU + _DENSE_TIMES_NOISE * search.noise_hu)
    dense = regions.sum(hu >= least_hu + max(search.overshoot_hu, 0)) > 0
    dense &= regions.sizes * grid.pixel_area_mm2 < _MOST_MM2
    own = regions.select(dense)
    dense[dense] = own.mean(heart.contains(heart.mask, own.voxels, grid)) == 1
    return dense


def possible_lesions(
    scan: Scan,
    regions: Regions,
    *,
    counted: Array,
    near_misses: Array,
    spots: Array,
    chances: Array,
    vessels: Array,
) -> tuple[PossibleLesion, ...]:
    """Each argument has a row for each region, but `vessels`, which has one for each voxel.

    A small object is listed only if it is a near miss that touches no counted lesion.
    """
    shown = counted | near_misses | spots
    rows, together = np.flatnonzero(shown[regions.ids]), joined_across_slices(regions.select(shown))
    touching = np.zeros(len(regions.ids), bool)
    touching[rows] = (together.sum(counted[regions.ids[rows]]) > 0)[together.ids]
    rows = rows[~counted[regions.ids[rows]]]
    objects = joined_across_slices(regions.select(shown & ~counted))
    peaks_mm = scan.grid.map_indices_to_patient(objects.peaks(scan.hu, scan.grid))
    found = []
    for peak_mm, members in zip(peaks_mm, objects.members(), strict=True):
        own, volume_mm3 = rows[members], len(members) * scan.grid.voxel_volume_mm3
        named = own[near_misses[regions.ids[own]]]
        if volume_mm3 >= _SIZEABLE_MM3 or (named.size and not touching[own[0]]):
            label = np.bincount(vessels[named]).argmax() if named.size else Label.CORONARY
            found.append(
                PossibleLesion(
                    point_mm=as_point(peak_mm),
                    location=Label(int(label)).key,
                    volume_mm3=volume_mm3,
                    confidence=round(float(chances[regions.ids[own]].max()), 3),
                )
            )
    return tuple(found)
