"""The change between two results of one patient."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cacscore.contradictions import AGE_TOLERANCE_YEARS
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.result import Result
from cacscore.scoring.measure import Score

SQUARE_ROOT_STEP = 2.5
_MOST_YEARS = 100
# Our own limit, not a published one. Below it a rate more than doubles the error of a rescan.
_SHORT_BELOW_YEARS = 0.5
# Sevrukov's smallest significant change: a multiple of the root of the baseline, and from zero.
_RESCAN_LIMITS = {"agatston": (4.930, 11.6), "volume_mm3": (3.445, 9.5)}


@dataclass(frozen=True, kw_only=True)
class Change:
    baseline: float
    followup: float
    change: float
    per_year: float | None


@dataclass(frozen=True, kw_only=True)
class Progression:
    """The verdicts are on the total. They are None where either score is incomplete."""

    schema: Literal[1]
    years: float | None
    agatston: dict[str, Change | None]
    volume_mm3: dict[str, Change | None]
    square_root_change: float | None
    progressed: bool | None
    rescan_limit: dict[str, float]
    beyond_rescan_variability: dict[str, bool] | None
    warnings: tuple[str, ...]


def compare(
    baseline: Result, followup: Result, *, years: float | None = None, same_patient: bool = False
) -> Progression:
    """`years` overrides the study dates. `same_patient` vouches for IDs or sexes that differ."""
    if years is not None and not 0 < years < _MOST_YEARS:
        raise UsageError(f"years must lie between 0 and {_MOST_YEARS}, not {years}")
    if not same_patient:
        _check_same_patient(baseline, followup)
    dates = _study_dates(baseline, followup)
    if dates and not years:
        if dates[1] < dates[0]:
            raise UsageError(
                f"The follow-up ({dates[1]}) is earlier than the baseline ({dates[0]}). Swap them"
            )
        years = _years_between(*dates) or None
    pairs = {"total": (baseline.total, followup.total)} | {
        name: (own, followup.vessels[name]) for name, own in baseline.vessels.items()
    }

    def change(pair: tuple[Score | None, Score | None], score: str) -> Change | None:
        first, second = pair
        if first is None or second is None:
            return None
        before, after = getattr(first, score), getattr(second, score)
        return Change(
            baseline=before,
            followup=after,
            change=after - before,
            per_year=(after - before) / years if years else None,
        )

    limits, beyond = {}, {}
    for score, (multiple, from_zero) in _RESCAN_LIMITS.items():
        before, after = getattr(baseline.total, score), getattr(followup.total, score)
        limits[score] = multiple * math.sqrt(before) if before else from_zero
        beyond[score] = abs(after - before) > limits[score]
    complete = not (baseline.incomplete or followup.incomplete)
    root_change = round(math.sqrt(followup.total.agatston) - math.sqrt(baseline.total.agatston), 4)
    return Progression(
        schema=1,
        years=years,
        agatston={name: change(pair, "agatston") for name, pair in pairs.items()},
        volume_mm3={name: change(pair, "volume_mm3") for name, pair in pairs.items()},
        square_root_change=root_change if complete else None,
        progressed=root_change >= SQUARE_ROOT_STEP if complete else None,
        rescan_limit=limits,
        beyond_rescan_variability=beyond if complete else None,
        warnings=tuple(_warnings(baseline, followup, years, dates)),
    )


def _check_same_patient(*results: Result) -> None:
    """An anonymiser may give everyone one ID."""
    for name, (first, second) in {
        "patient IDs": [each.scan.patient_id for each in results],
        "sexes": [each.risk.sex for each in results],
    }.items():
        if first and second and first != second:
            raise RefusedError(
                Cause.DIFFERENT_PATIENTS,
                f"The {name} differ: {first} and {second}",
                "If they are one person, add --same-patient",
            )


def _study_dates(baseline: Result, followup: Result) -> tuple[date, date] | None:
    """Anonymisers leave the first of January, or a far year, in place of a date."""
    try:
        first, second = (date.fromisoformat(each.scan.date or "") for each in (baseline, followup))
    except ValueError:
        return None
    far_apart = abs(second.year - first.year) >= _MOST_YEARS
    # If both are the first of January, they kept the years.
    if far_apart or _is_new_year(first) != _is_new_year(second):
        return None
    return first, second


def _is_new_year(day: date) -> bool:
    return (day.month, day.day) == (1, 1)


def _years_between(first: date, second: date) -> float:
    return (second - first).days / 365.25


def _conditions(result: Result) -> dict[str, object]:
    protocol, convention = result.scan.protocol, result.provenance.convention
    return {
        "gating": protocol.gated,
        "tube voltage": protocol.kvp,
        "slice thickness": round(protocol.thickness_mm, 1),
        "kernel": protocol.kernel,
        "cardiac phase": None if protocol.phase_percent is None else f"{protocol.phase_percent:g}%",
        "manufacturer": result.scan.manufacturer,
        "scanner": result.scan.scanner_model,
        "method": result.provenance.method,
        "model": (result.provenance.model_hash or "none")[:8],
        "threshold": convention.threshold_hu,
        "minimum area": convention.min_area_mm2,
        "connectivity": convention.connectivity,
    }


def _warnings(
    baseline: Result, followup: Result, years: float | None, dates: tuple[date, date] | None
) -> list[str]:
    before, after = _conditions(baseline), _conditions(followup)
    differences = [
        f"{name} {before[name]} and {after[name]}".replace("None", "unknown")
        for name in before
        if before[name] != after[name]
    ]
    warnings = (
        [f"The protocols differ, which alone can change the score: {'; '.join(differences)}."]
        if differences
        else []
    )
    for name, result in {"baseline": baseline, "follow-up": followup}.items():
        if result.incomplete:
            warnings.append(
                f"The {name} is incomplete ({'; '.join(result.incomplete)}): no verdict."
            )
        if result.review.doubtful_lesions:
            warnings.append(f"The {name} counts doubtful lesions that nobody has reviewed.")
        if result.review.possible_lesions:
            warnings.append(f"The {name} leaves out possible lesions that nobody has reviewed.")
        if result.estimate:
            warnings.append(f"The {name} is an estimate, and so is the change.")
    if baseline.provenance.input_hash == followup.provenance.input_hash:
        warnings.append("The baseline and the follow-up are the same scan.")
    edited = [each for each in (baseline, followup) if each.review.edit_count]
    if edited and baseline.review.state != followup.review.state:
        warnings.append("A reviewer corrected only one scan, which alone can change the score.")
    if not baseline.scan.patient_id or baseline.scan.patient_id != followup.scan.patient_id:
        warnings.append("The patient IDs do not show that both scans are of one patient.")
    young, old = baseline.risk.age, followup.risk.age
    # Without dates it is enough that the patient grew no younger.
    if young and old and abs(old - young - (years or max(old - young, 0))) > AGE_TOLERANCE_YEARS:
        warnings.append(
            f"The ages, {young:g} and then {old:g}, do not fit one patient's two scans."
        )
    if dates and years and dates[0] != dates[1]:
        swapped = dates[1] < dates[0]
        if swapped or abs(_years_between(*dates) - years) > 1:
            warnings.append(
                f"The baseline is dated {dates[0]} and the follow-up {dates[1]}, which does not "
                f"fit --years {years:g}." + " They may be swapped." * swapped
            )
    if dates and years == _years_between(*dates) > 0 and _is_new_year(dates[0]):
        warnings.append("The dates give only the years, so the time between them is rough.")
    if years and years < _SHORT_BELOW_YEARS:
        warnings.append(
            "The scans are less than half a year apart, so the change per year multiplies any "
            f"rescan variability by {1 / years:.0f}."
        )
    if not years:
        warnings.append(
            "The dates are missing or equal, so there is no change per year. Give --years."
        )
    return warnings
