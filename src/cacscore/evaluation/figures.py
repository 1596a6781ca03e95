"""Pools the outcomes of scans into the figures of both papers and of orCaScore."""

from collections.abc import Sequence
from dataclasses import dataclass

from cacscore.evaluation.comparison import ARTERIES, Confusion, Overlap, ratio
from cacscore.evaluation.outcomes import TOTAL, CaseOutcome
from cacscore.evaluation.statistics import (
    Agreement,
    CategoryAgreement,
    SignedRank,
    agreement,
    bootstrap,
    category_agreement,
    signed_rank,
)
from cacscore.grouping import group_by
from cacscore.risk.categories import CAC_DRS, cac_drs
from cacscore.risk.hoff import BANDS, hoff_band

SCORES = ("agatston", "volume_mm3", "mass_mg")
NOT_RIGHT_DOMINANT = 0.13  # Shahzad's figure for the population.
_READER_PAIRS = (("reference", "second_reader"), ("reference", "found"), ("second_reader", "found"))

Figure = dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class ReaderComparison:
    agreement: Agreement
    wilcoxon: SignedRank | None


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The manual defines each. What the scans cannot define is None or absent."""

    scans: int
    refused: int
    counts: Overlap
    detection: Figure
    intervals: dict[str, tuple[float, float]]
    errors_by_category: dict[str, Figure]
    orcascore: dict[str, Figure]
    agreement: dict[str, dict[str, Agreement]]
    readers: dict[str, dict[str, ReaderComparison]]
    zero: CategoryAgreement | None
    cac_drs: CategoryAgreement | None
    hoff: CategoryAgreement | None
    left_dominance: Figure


def pool(outcomes: Sequence[CaseOutcome], seed: int = 0) -> Figures:
    """There must be at least one outcome."""
    scored = [
        (outcome, outcome.found[TOTAL], outcome.reference[TOTAL])
        for outcome in outcomes
        if outcome.found
    ]
    unclipped = [
        (outcome, true.agatston, found.agatston)
        for outcome, found, true in scored
        if not outcome.clipped
    ]
    bands = [
        (hoff_band(true, outcome.age, outcome.sex), hoff_band(found, outcome.age, outcome.sex))
        for outcome, true, found in unclipped
        if outcome.age and outcome.sex
    ]
    any_calcium = ("zero", "above zero")
    counts = Overlap.pooled(outcome.overlap for outcome in outcomes)
    by_artery = {
        name: Overlap.pooled(outcome.overlap_by_artery[name] for outcome in outcomes)
        for name in ARTERIES
    }
    return Figures(
        scans=len(outcomes),
        refused=len(outcomes) - len(scored),
        counts=counts,
        detection=detection(outcomes),
        intervals=bootstrap(group_by(outcomes, lambda outcome: outcome.patient), detection, seed),
        errors_by_category=_errors_by_category(outcomes),
        orcascore={name: _orcascore(own) for name, own in {TOTAL: counts, **by_artery}.items()},
        agreement={
            part: {
                score: agreement(*zip(*pairs, strict=True))
                for score in SCORES
                if (pairs := score_pairs(outcomes, part, score))
            }
            for part in (TOTAL, *ARTERIES)
        },
        readers=_readers(
            [outcome for outcome in outcomes if outcome.second_reader and outcome.found]
        ),
        zero=category_agreement(
            [
                (any_calcium[true.lesion_count > 0], any_calcium[found.lesion_count > 0])
                for _, found, true in scored
            ],
            any_calcium,
        ),
        cac_drs=category_agreement(
            [(cac_drs(true), cac_drs(found)) for _, true, found in unclipped], CAC_DRS
        ),
        hoff=category_agreement([(true, found) for true, found in bands if true and found], BANDS),
        left_dominance=_left_dominance(outcomes),
    )


def detection(outcomes: Sequence[CaseOutcome]) -> Figure:
    lesions = Overlap.pooled(outcome.overlap for outcome in outcomes)
    candidates = Confusion.pooled(
        own for outcome in outcomes for own in outcome.candidates.values()
    )
    scored = sum(outcome.refusal is None for outcome in outcomes)
    return lesion_figures(lesions, len(outcomes), scored) | {
        "candidate_sensitivity": candidates.sensitivity,
        "candidate_specificity": candidates.specificity,
        "candidate_accuracy": candidates.accuracy,
        "false_candidates_per_scan": ratio(candidates.false_positives, scored),
    }


def lesion_figures(lesions: Overlap, scans: int, scored: int) -> Figure:
    """A refused scan adds misses, and is left out of the rate of false positives."""
    missed = lesions.reference_lesions - lesions.lesions_found
    return {
        "lesion_sensitivity": ratio(lesions.lesions_found, lesions.reference_lesions),
        "false_positives_per_scan": ratio(lesions.false_positives, scored),
        "errors_per_scan": ratio(missed + lesions.false_positives, scans),
        "volume_f1": _orcascore(lesions)["volume_f1"],
        "vessel_agreement": ratio(lesions.same_vessel_mm3, lesions.named_mm3),
    }


def score_pairs(
    outcomes: Sequence[CaseOutcome],
    part: str,
    score: str,
    readers: tuple[str, str] = ("reference", "found"),
) -> list[tuple[float, float]]:
    """One score by two readers. Clipped scans give only their volume."""
    pairs = []
    for outcome in outcomes:
        first, second = (getattr(outcome, reader) or {} for reader in readers)
        if part in first and part in second and (score == "volume_mm3" or not outcome.clipped):
            pairs.append((getattr(first[part], score), getattr(second[part], score)))
    return pairs


def _orcascore(counts: Overlap) -> Figure:
    return {
        "lesion_sensitivity": ratio(counts.lesions_found, counts.reference_lesions),
        "lesion_ppv": ratio(counts.own_lesions - counts.false_positives, counts.own_lesions),
        "volume_sensitivity": ratio(counts.shared_mm3, counts.reference_mm3),
        "volume_ppv": ratio(counts.shared_mm3, counts.found_mm3),
        "volume_f1": ratio(2 * counts.shared_mm3, counts.reference_mm3 + counts.found_mm3),
    }


def _errors_by_category(outcomes: Sequence[CaseOutcome]) -> dict[str, Figure]:
    """Kurkure's E1 is a category's share of all errors, and E2 its own rate of error."""
    entries = [entry for outcome in outcomes for entry in outcome.candidates.items()]
    pooled = {
        own[0][0]: Confusion.pooled(each for _, each in own)
        for own in group_by(entries, lambda entry: entry[0])
    }
    errors = sum(each.errors for each in pooled.values())
    return {
        name: {
            "candidates": own.count,
            "errors": own.errors,
            "e1": ratio(own.errors, errors),
            "e2": ratio(own.errors, own.count),
        }
        for name, own in sorted(pooled.items())
    }


def _readers(outcomes: Sequence[CaseOutcome]) -> dict[str, dict[str, ReaderComparison]]:
    return {
        " and ".join(readers): {
            score: ReaderComparison(
                agreement=agreement(*zip(*pairs, strict=True)),
                wilcoxon=signed_rank(*zip(*pairs, strict=True)),
            )
            for score in SCORES
            if (pairs := score_pairs(outcomes, TOTAL, score, readers))
        }
        for readers in (_READER_PAIRS if outcomes else ())
    }


def _left_dominance(outcomes: Sequence[CaseOutcome]) -> Figure:
    """Shahzad's estimate of the error from giving the underside of every heart to the RCA."""
    volumes_mm3 = [volume for outcome in outcomes for volume in outcome.crux_lesions_mm3]
    return {
        "lesions": len(volumes_mm3),
        "volume_mm3": sum(volumes_mm3),
        "expected_mislabelled_lesions": NOT_RIGHT_DOMINANT * len(volumes_mm3),
        "lesions_per_affected_scan": len(volumes_mm3) / len(outcomes),
        "volume_per_affected_scan_mm3": sum(volumes_mm3) / len(outcomes),
    }
