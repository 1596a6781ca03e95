"""Scores labelled scans as a user would, and measures the agreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.evaluation.comparison import Overlap, coronary_pixels, overlap
from cacscore.pipeline import run
from cacscore.settings import Settings
from cacscore.summary import convention_for


@dataclass(frozen=True, kw_only=True)
class CaseOutcome:
    """A refused scan has all its lesions missed, and no score."""

    name: str
    refusal: str | None
    agatston: float | None
    overlap: Overlap


@dataclass(frozen=True, kw_only=True)
class Figures:
    """A ratio with nothing to divide by is None."""

    scans: int
    refused: int
    reference_lesions: int
    lesions_found: int
    lesion_sensitivity: float | None
    false_positives_per_scan: float | None
    volume_f1: float | None
    vessel_agreement: float | None
    zero_scans: int
    zero_scans_scored_zero: int


def evaluate_case(case: Case, settings: Settings, model: Path | None) -> CaseOutcome:
    try:
        scored, refusal = run(case.scan_path, settings, model=model), None
    except RefusedError as error:
        if error.cause == Cause.BAD_MODEL:
            raise
        scored, refusal = None, str(error)
    scan = scored.scan if scored else case.read_scan()
    convention, slices_read = (
        convention_for(scan.acquisition, settings),
        case.slices_read(scan.grid),
    )
    reference = coronary_pixels(scan, case.read_labels(scan), convention, slices_read)
    found = (
        coronary_pixels(scan, scored.labels, convention, slices_read)
        if scored
        else np.zeros_like(reference)
    )
    return CaseOutcome(
        name=case.name,
        refusal=refusal,
        agatston=scored.result.total.agatston if scored else None,
        overlap=overlap(reference, found, scan.grid.voxel_volume_mm3),
    )


def pool(outcomes: Sequence[CaseOutcome]) -> Figures:
    def summed(name: str) -> float:
        return float(sum(getattr(outcome.overlap, name) for outcome in outcomes))

    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    refused = sum(outcome.refusal is not None for outcome in outcomes)
    zero = [outcome for outcome in outcomes if not outcome.overlap.reference_lesions]
    return Figures(
        scans=len(outcomes),
        refused=refused,
        reference_lesions=int(summed("reference_lesions")),
        lesions_found=int(summed("lesions_found")),
        lesion_sensitivity=ratio(summed("lesions_found"), summed("reference_lesions")),
        false_positives_per_scan=ratio(summed("false_positives"), len(outcomes) - refused),
        volume_f1=ratio(2 * summed("shared_mm3"), summed("reference_mm3") + summed("found_mm3")),
        vessel_agreement=ratio(summed("same_vessel_mm3"), summed("named_mm3")),
        zero_scans=len(zero),
        zero_scans_scored_zero=sum(outcome.agatston == 0 for outcome in zero),
    )
