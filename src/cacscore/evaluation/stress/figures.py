"""Pools the trials of the stress suite. Real and simulated lesions are never added together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cacscore import __version__
from cacscore.evaluation.comparison import Overlap, ratio
from cacscore.evaluation.figures import Figure, lesion_figures
from cacscore.evaluation.statistics import bootstrap
from cacscore.evaluation.stress.conditions import CONDITIONS
from cacscore.evaluation.stress.trials import Trial
from cacscore.grouping import group_by
from cacscore.scoring.measure import DOUBTFUL_BELOW

_CONFIDENCE_BOUNDS = (0.5, DOUBTFUL_BELOW, 0.9)


@dataclass(frozen=True, kw_only=True)
class ConditionFigures:
    title: str
    simulated: bool
    scans: int
    refused: int
    real_lesions: int
    zero_scans: int
    scored_zero: int
    counts: Overlap
    detection: Figure
    intervals: dict[str, tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class Marking:
    """How well doubts point at errors. `calibration` has a row for each band of confidence."""

    shares: Figure
    intervals: dict[str, tuple[float, float]]
    calibration: list[Figure]


@dataclass(frozen=True, kw_only=True)
class StressFigures:
    schema: Literal[1]
    version: str
    subject: str
    model_hash: str
    conditions: dict[str, ConditionFigures]
    marking: dict[str, Marking]
    trials: Sequence[Trial]


def pool_trials(trials: Sequence[Trial], subject: str, model_hash: str, seed: int) -> StressFigures:
    def kind(trial: Trial) -> str:
        return "simulated" if CONDITIONS[trial.condition].simulated else "real"

    return StressFigures(
        schema=1,
        version=__version__,
        subject=subject,
        model_hash=model_hash,
        conditions={
            own[0].condition: _condition_figures(own, seed)
            for own in group_by(trials, lambda trial: trial.condition)
        },
        marking={kind(own[0]): _marking(own, seed) for own in group_by(trials, kind)},
        trials=trials,
    )


def _condition_figures(trials: list[Trial], seed: int) -> ConditionFigures:
    condition = CONDITIONS[trials[0].condition]
    zero = [trial for trial in trials if not trial.real_lesions and not condition.simulated]
    return ConditionFigures(
        title=condition.title,
        simulated=condition.simulated,
        scans=len(trials),
        refused=sum(trial.refusal is not None for trial in trials),
        real_lesions=sum(trial.real_lesions for trial in trials),
        zero_scans=len(zero),
        scored_zero=sum(not trial.refusal and not trial.overlap.own_lesions for trial in zero),
        counts=Overlap.pooled(trial.overlap for trial in trials),
        detection=_detection(trials),
        intervals=bootstrap(_by_patient(trials), _detection, seed),
    )


def _detection(trials: Sequence[Trial]) -> Figure:
    scored = sum(trial.refusal is None for trial in trials)
    return lesion_figures(Overlap.pooled(trial.overlap for trial in trials), len(trials), scored)


def _marking(trials: list[Trial], seed: int) -> Marking:
    rated = [each for trial in trials for each in trial.verdicts if each.confidence is not None]
    confidences = np.array([each.confidence for each in rated], float)
    true = np.array([each.true for each in rated])
    bands = np.searchsorted(_CONFIDENCE_BOUNDS, confidences)
    return Marking(
        shares=_shares(trials),
        intervals=bootstrap(_by_patient(trials), _shares, seed),
        calibration=[
            {
                "lesions": int(own.sum()),
                "mean_confidence": float(confidences[own].mean()),
                "share_true": float(true[own].mean()),
            }
            for own in bands == np.unique(bands)[:, None]
        ],
    )


def _shares(trials: Sequence[Trial]) -> Figure:
    verdicts = [each for trial in trials for each in trial.verdicts]
    listed = [each.marked for each in verdicts if each.counted or each.marked]
    errors = [each.marked for each in verdicts if each.is_error]
    return {
        "lesions_marked": ratio(sum(listed), len(listed)),
        "errors_marked": ratio(sum(errors), len(errors)),
    }


def _by_patient(trials: Sequence[Trial]) -> list[list[Trial]]:
    return group_by(trials, lambda trial: trial.patient)
