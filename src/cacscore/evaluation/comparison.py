"""Compares the labels found in one scan with its reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from cacscore.datasets.cases import Case
from cacscore.grid import Array
from cacscore.labels import LEFT_MAIN_AND_LAD, Label, is_coronary
from cacscore.methods.candidates import Search
from cacscore.scoring.measure import scorable_regions
from cacscore.scoring.regions import Regions, volume_regions

NOISE = "noise"
# As in orCaScore and Shahzad, which every method and reference can be reduced to.
ARTERIES = {"LM_LAD": LEFT_MAIN_AND_LAD, "LCX": (Label.LCX,), "RCA": (Label.RCA,)}


@dataclass(frozen=True)
class Counts:
    """Figures that add up over scans."""

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Overlap(Counts):
    """Vessels are compared only where both sides name one."""

    reference_lesions: int = 0
    lesions_found: int = 0
    own_lesions: int = 0
    false_positives: int = 0
    reference_mm3: float = 0
    found_mm3: float = 0
    shared_mm3: float = 0
    named_mm3: float = 0
    same_vessel_mm3: float = 0


@dataclass(frozen=True)
class Confusion(Counts):
    true_positives: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    true_negatives: int = 0

    @classmethod
    def of(cls, truth: Array, verdicts: Array) -> Confusion:
        return cls(
            *(
                int(np.sum(side & said))
                for side in (truth, ~truth)
                for said in (verdicts, ~verdicts)
            )
        )

    @property
    def sensitivity(self) -> float | None:
        return ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def specificity(self) -> float | None:
        return ratio(self.true_negatives, self.true_negatives + self.false_positives)

    @property
    def errors(self) -> int:
        return self.false_negatives + self.false_positives

    @property
    def count(self) -> int:
        return self.errors + self.true_positives + self.true_negatives

    @property
    def accuracy(self) -> float | None:
        return ratio(self.count - self.errors, self.count)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def counted_pixels(case: Case, search: Search, values: Array) -> Array:
    """The labels of the scorable coronary pixels, within the range that was read."""
    scan = search.scan
    scorable = scorable_regions(scan.hu, values, scan.grid, search.convention)
    own = scorable.read(values)
    was_read = case.was_read(scan.grid.map_indices_to_patient(scorable.voxels), scan.grid)
    pixels = np.zeros(values.shape, np.uint8)
    pixels[*scorable.voxels.T] = own * (is_coronary(own) & was_read)
    return pixels


def overlap(reference: Array, found: Array, voxel_mm3: float) -> Overlap:
    """Both hold the labels of scorable coronary pixels, and 0 elsewhere."""
    true_lesions, own_lesions = volume_regions(reference > 0), volume_regions(found > 0)
    ours, theirs = true_lesions.read(found), true_lesions.read(reference)
    named = (ours > 0) & (ours != Label.CORONARY) & (theirs != Label.CORONARY)
    both_left = np.isin(ours, ARTERIES["LM_LAD"]) & np.isin(theirs, ARTERIES["LM_LAD"])
    merged = both_left & ((ours == Label.LM_LAD) | (theirs == Label.LM_LAD))
    return Overlap(
        reference_lesions=true_lesions.count,
        lesions_found=int(np.count_nonzero(true_lesions.sum(ours))),
        own_lesions=own_lesions.count,
        false_positives=int(np.sum(own_lesions.sum(own_lesions.read(reference)) == 0)),
        reference_mm3=len(true_lesions.ids) * voxel_mm3,
        found_mm3=len(own_lesions.ids) * voxel_mm3,
        shared_mm3=int(np.count_nonzero(ours)) * voxel_mm3,
        named_mm3=int(named.sum()) * voxel_mm3,
        same_vessel_mm3=int(np.sum(named & ((ours == theirs) | merged))) * voxel_mm3,
    )


def overlap_by_artery(reference: Array, found: Array, voxel_mm3: float) -> dict[str, Overlap]:
    return {
        name: overlap(
            reference * np.isin(reference, labels), found * np.isin(found, labels), voxel_mm3
        )
        for name, labels in ARTERIES.items()
    }


def confusion_by_category(
    candidates: Regions, reference: Array, found: Array
) -> dict[str, Confusion]:
    """Kurkure's unit is the in-slice region. Each takes the label of most of its pixels."""
    truth = candidates.commonest(reference)
    verdicts = candidates.mean(is_coronary(candidates.read(found))) > 0.5
    return {
        Label(label).key if label else NOISE: Confusion.of(is_coronary(truth[own]), verdicts[own])
        for label in np.unique(truth).tolist()
        for own in [truth == label]
    }
