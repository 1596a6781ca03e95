"""Measures of agreement. Each is None where the data cannot define it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from cacscore.grid import Array

RESAMPLES = 1000
_LIMITS_SD = 1.96


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Bias and limits are Bland and Altman's, of the second reading less the first."""

    count: int
    pearson: float | None
    icc: float | None
    bias: float
    limits: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class SignedRank:
    z: float
    p: float


@dataclass(frozen=True, kw_only=True)
class CategoryAgreement:
    """`counts[reference][found]`, and Cohen's kappa with linear weights."""

    categories: tuple[str, ...]
    counts: list[list[int]]
    same_share: float
    weighted_kappa: float | None


def agreement(first: ArrayLike, second: ArrayLike) -> Agreement:
    readings = np.column_stack([first, second]).astype(float)
    differences = readings[:, 1] - readings[:, 0]
    bias = float(differences.mean())
    several = len(readings) > 1
    reach = _LIMITS_SD * float(differences.std(ddof=1)) if several else 0
    return Agreement(
        count=len(readings),
        pearson=float(np.corrcoef(readings.T)[0, 1]) if np.ptp(readings, axis=0).all() else None,
        icc=intraclass_correlation(readings) if several else None,
        bias=bias,
        limits=(bias - reach, bias + reach) if several else None,
    )


def intraclass_correlation(readings: Array) -> float | None:
    """Two-way, absolute agreement, single measures, of `[subject, reader]`: ICC(2,1)."""
    subjects, readers = readings.shape
    by_subject, by_reader = readings.mean(axis=1), readings.mean(axis=0)
    between_subjects = readers * by_subject.var(ddof=1)
    between_readers = subjects * by_reader.var(ddof=1)
    residuals = readings - by_subject[:, None] - by_reader + readings.mean()
    error = np.sum(residuals**2) / ((subjects - 1) * (readers - 1))
    whole = (
        between_subjects + (readers - 1) * error + readers * (between_readers - error) / subjects
    )
    return float((between_subjects - error) / whole) if whole > 0 else None


def signed_rank(first: ArrayLike, second: ArrayLike) -> SignedRank | None:
    """Wilcoxon's test by the normal approximation, whose Z Shahzad reports."""
    differences = np.round(np.asarray(second) - np.asarray(first), 6)
    if not differences.any():
        return None
    test = stats.wilcoxon(differences, method="asymptotic")
    return SignedRank(z=abs(float(test.zstatistic)), p=float(test.pvalue))


def category_agreement(
    pairs: Sequence[tuple[str, str]], categories: tuple[str, ...]
) -> CategoryAgreement | None:
    if not pairs:
        return None
    counts = np.zeros((len(categories),) * 2, int)
    for reference, found in pairs:
        counts[categories.index(reference), categories.index(found)] += 1
    steps_apart = np.abs(np.subtract(*np.indices(counts.shape)))
    by_chance = np.sum(steps_apart * np.outer(counts.sum(axis=1), counts.sum(axis=0))) / len(pairs)
    return CategoryAgreement(
        categories=categories,
        counts=counts.tolist(),
        same_share=float(np.trace(counts) / len(pairs)),
        weighted_kappa=float(1 - np.sum(steps_apart * counts) / by_chance) if by_chance else None,
    )


def bootstrap[T](
    patients: Sequence[Sequence[T]],
    figures: Callable[[list[T]], dict[str, float | None]],
    seed: int,
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals. A patient's scans are not independent, and are drawn together."""
    if len(patients) < 2:
        return {}
    draws = np.random.default_rng(seed).integers(len(patients), size=(RESAMPLES, len(patients)))
    samples = [
        figures([scan for patient in draw for scan in patients[patient]]) for draw in draws.tolist()
    ]
    intervals = {}
    for name in samples[0]:
        if values := [value for sample in samples if (value := sample[name]) is not None]:
            low, high = np.percentile(values, (2.5, 97.5))
            intervals[name] = float(low), float(high)
    return intervals
