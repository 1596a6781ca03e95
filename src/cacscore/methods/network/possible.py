"""What is not counted, but deserves a reader's look."""

from collections.abc import Iterator

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.labels import Label, PossibleLesion, as_point
from cacscore.methods.candidates import SOFT_TISSUE_HU, Search
from cacscore.scan import Scan
from cacscore.scoring.regions import Regions, joined_across_slices

_DENSE_HU, _DENSE_TIMES_NOISE, _MOST_MM2 = 250, 7, 150
_SIZEABLE_MM3, _LARGEST_SPOT_MM3 = 12, 400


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
    shown = counted | near_misses
    rows, together = np.flatnonzero(shown[regions.ids]), joined_across_slices(regions.select(shown))
    touching = np.zeros(len(regions.ids), bool)
    touching[rows] = (together.sum(counted[regions.ids[rows]]) > 0)[together.ids]

    def listed(chosen: Array, names: Array) -> Iterator[tuple[PossibleLesion, bool]]:
        rows, objects = (
            np.flatnonzero(chosen[regions.ids]),
            joined_across_slices(regions.select(chosen)),
        )
        peaks_mm = scan.grid.map_indices_to_patient(objects.peaks(scan.hu, scan.grid))
        for peak_mm, members in zip(peaks_mm, objects.members(), strict=True):
            own = rows[members]
            lesion = PossibleLesion(
                point_mm=as_point(peak_mm),
                location=Label(int(np.bincount(names[own]).argmax())).key,
                volume_mm3=len(own) * scan.grid.voxel_volume_mm3,
                confidence=round(float(chances[regions.ids[own]].max()), 3),
            )
            yield lesion, touching[own[0]]

    return (
        *(
            lesion
            for lesion, touches in listed(near_misses & ~counted, vessels)
            if not touches or lesion.volume_mm3 >= _SIZEABLE_MM3
        ),
        *(
            lesion
            for lesion, _ in listed(spots & ~shown, np.full_like(vessels, Label.CORONARY))
            if _SIZEABLE_MM3 <= lesion.volume_mm3 <= _LARGEST_SPOT_MM3
        ),
    )
