"""Labels calcium with the calcium network."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array, Box, Grid
from cacscore.inference import load_network, log_odds_of, probability
from cacscore.labels import EXTRACORONARY_LABELS, VESSELS, Doubt, Label, Labels, as_point
from cacscore.methods.candidates import Search
from cacscore.methods.network.first_look import OTHER_CALCIUM_CLASSES, VESSEL_CLASSES, first_look
from cacscore.methods.network.fused import with_coronary_parts_apart
from cacscore.methods.network.plates import log_odds_by_place
from cacscore.methods.network.possible import dense_in_heart, possible_lesions
from cacscore.methods.network.second_look import LOOK_ABOVE, second_look
from cacscore.methods.network.sides import on_their_side
from cacscore.methods.verdicts import make_labels
from cacscore.scoring.regions import Regions

_POSSIBLE_ABOVE, _CORONARY_ABOVE = 0.3, 0.5
# A faint spot that stands alone is far less often calcium. Format 1 had no such rule.
_FIRST_LESION_ABOVE = 0.8


class NetworkMethod:
    def __init__(self, model: Path | None = None) -> None:
        self._network = load_network("calcium", model)
        self.model_sha256 = self._network.sha256

    def label(self, search: Search, heart: Heart | None) -> Labels:
        network, grid = self._network, search.scan.grid
        box = heart.box(grid, with_aorta=True) if heart else _middle(grid)
        regions = search.candidates(box)
        by_pixel = first_look(network, search, box, regions.voxels)
        # Nearly all candidates are bone, which needs no more work.
        wanted = regions.sum(by_pixel[:, 0] < 1 - LOOK_ABOVE) > 0
        wanted |= dense_in_heart(search, heart, regions)
        by_pixel, regions = by_pixel[wanted[regions.ids]], regions.select(wanted)
        regions = with_coronary_parts_apart(regions, by_pixel, grid)
        by_region = regions.mean(by_pixel)
        coronary = by_region[:, VESSEL_CLASSES].sum(axis=1)
        other = by_pixel[:, OTHER_CALCIUM_CLASSES].sum(axis=1)
        chances, plausible = np.array([coronary, coronary]), coronary > _POSSIBLE_ABOVE
        if network.second_look:
            chances = second_look(
                network.second_look, search, regions, coronary, regions.mean(other)
            )
            # A region that counts must keep a pixel when other calcium is divided from it.
            chances = np.minimum(chances, 1 - other[regions.argmax(-other)])
            plausible = chances[0] > _POSSIBLE_ABOVE  # Its place never hides a lesion from review.
            if heart and heart.convincing:
                lowered = log_odds_by_place(heart, grid, regions.select(plausible))
                chances[:, plausible] = probability(log_odds_of(chances[:, plausible]) + lowered)
            # What is turned down is noise or a plate, and not the likeliest other calcium.
            by_region[:, 0] += np.maximum(coronary - chances[0], 0)
        coronary, confidence = chances
        any_is_sure = network.version == 1 or (coronary > _FIRST_LESION_ABOVE).any()
        counted = (coronary > _CORONARY_ABOVE) & any_is_sure
        both = by_pixel + by_region[regions.ids]
        likeliest = Label.LM + both[:, VESSEL_CLASSES].argmax(axis=1)
        vessels = on_their_side(likeliest, heart, grid, regions.voxels)
        verdicts = _verdicts(regions, both, by_region, other, counted, vessels)
        if heart:
            behind = _descending(regions, heart, grid)[regions.ids]
            verdicts[(verdicts == Label.ASCENDING_AORTA) & behind] = Label.DESCENDING_AORTA
        assessed = (*VESSELS, *EXTRACORONARY_LABELS)
        labels = make_labels(
            search.scan, regions.voxels, verdicts, confidence[regions.ids], assessed
        )
        possible = possible_lesions(
            search.scan,
            regions,
            counted=counted,
            near_misses=plausible,
            spots=dense_in_heart(search, heart, regions) & (regions.sum(verdicts) == 0),
            chances=confidence,
            vessels=vessels,
        )
        moved = regions.select(counted & (regions.sum(vessels != likeliest) > 0))
        doubts = tuple(
            Doubt(point_mm=as_point(point_mm), reason="vessel unsure")
            for point_mm in grid.map_indices_to_patient(moved.brightest(search.scan.hu))
        )
        return replace(labels, possible=possible, doubts=doubts)


def _verdicts(
    regions: Regions, both: Array, by_region: Array, other: Array, counted: Array, vessels: Array
) -> Array:
    """Each pixel's class. `both` adds its own chances and its region's.

    A plaque can run from the aortic wall into an artery, so a counted region may be divided.
    """
    beside = Label.ASCENDING_AORTA + both[:, OTHER_CALCIUM_CLASSES].argmax(axis=1)
    in_artery = other < 1 - _CORONARY_ABOVE
    no_vessel = by_region.copy()
    no_vessel[:, VESSEL_CLASSES] = 0
    not_counted = no_vessel.argmax(axis=1)[regions.ids]
    divided = np.where(in_artery, vessels, beside)
    return np.where(counted[regions.ids], divided, not_counted)


def _descending(regions: Regions, heart: Heart, grid: Grid) -> Array:
    """Whether each region lies behind the midpoint between the two parts of the aorta."""
    heart_rows = heart.indices(heart.mask, grid)[:, 1]
    front = heart.indices(heart.ascending_aorta, grid)[:, 1]
    back = heart.indices(heart.descending_aorta, grid)[:, 1]
    front_row = np.median(front if front.size else heart_rows)
    back_row = np.median(back) if back.size else heart_rows.max() + 10 / grid.spacing_mm[1]
    return np.asarray(regions.mean(regions.voxels)[:, 1] > (front_row + back_row) / 2)


def _middle(grid: Grid) -> Box:
    """Where to look when the user insists on a scan in which no heart was found."""
    reach = np.minimum(np.divide(grid.shape, 2), np.divide((120, 130, 130), grid.spacing_mm))
    return tuple(
        slice(int(n / 2 - r), int(n / 2 + r)) for n, r in zip(grid.shape, reach, strict=True)
    )
