"""Trains one stage: balanced samples, feature selection, grid search and four SVMs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.svm import SVC

from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.methods.kurkure.model import Stage, Svm
from cacscore.methods.neighbours import standardise
from cacscore.training.examples import Examples
from cacscore.training.kurkure.mrmr import rank_features

logger = logging.getLogger(__name__)
MEMBERS = 4
FOLDS = 3
_MAX_PER_CLASS = 2000
_SUBSET_STEP, _MAX_SUBSET = 5, 60
_GAMMAS_TIMES_FEATURES = (0.3, 1, 3)
_COSTS = (1, 8, 64)
_COST_RATIOS = (1.5, 2.5, 4)  # A missed lesion always costs more than a false one.


@dataclass(frozen=True)
class Tuning:
    gamma: float
    cost: float = _COSTS[1]
    cost_ratio: float = 1

    def svm(self) -> SVC:
        """The paper's equation 3, with Cp = cost x cost_ratio and Cn = cost."""
        return SVC(gamma=self.gamma, C=self.cost, class_weight={1: self.cost_ratio, 0: 1})


class StageTrainer:
    """Selects features on creation, so that every way of tuning and voting shares that work."""

    def __init__(
        self, examples: Examples, positive: Array, names: Sequence[str], seed: int
    ) -> None:
        if min(len(set(examples.patients[side])) for side in (positive, ~positive)) < FOLDS:
            raise RefusedError(
                Cause.BAD_DATASET,
                f"Fewer than {FOLDS} patients have examples of each class",
                "Give more labelled scans",
            )
        self._positive, self._patients = positive.astype(int), examples.patients
        self._samples = _balanced_samples(np.random.default_rng(seed), positive, examples.patients)
        rows = examples.matrix(names)
        first = self._samples[0]
        means, sds = rows[first].mean(axis=0), rows[first].std(axis=0) + 1e-6
        rows = standardise(rows, means, sds)
        ranked = rank_features(rows[first], positive[first], _MAX_SUBSET)
        sizes = [*range(_SUBSET_STEP, len(ranked), _SUBSET_STEP), len(ranked)]
        size = max(sizes, key=lambda n: self._accuracy(rows[:, ranked[:n]], Tuning(1 / n), first))
        chosen = ranked[:size]
        self._names = tuple(names[column] for column in chosen)
        self._rows, self._means, self._sds = rows[:, chosen], means[chosen], sds[chosen]
        self._accuracies: dict[Tuning, float] = {}

    def train(self, *, members: int, weighted: bool, asymmetric: bool) -> Stage:
        ratios = _COST_RATIOS if asymmetric else (1,)
        grid = [
            Tuning(gamma / len(self._names), cost, ratio)
            for gamma, cost, ratio in product(_GAMMAS_TIMES_FEATURES, _COSTS, ratios)
        ]
        for tuning in set(grid) - set(self._accuracies):
            self._accuracies[tuning] = self._accuracy(self._rows, tuning, self._samples[0])
        best = max(grid, key=self._accuracies.__getitem__)
        logger.info(
            "%d features, %s, accuracy %.3f in validation",
            len(self._names),
            best,
            self._accuracies[best],
        )
        return Stage(
            features=self._names,
            means=self._means,
            sds=self._sds,
            members=tuple(
                self._member(best, sample, weighted) for sample in self._samples[:members]
            ),
        )

    def _member(self, tuning: Tuning, sample: Array, weighted: bool) -> Svm:
        svm = tuning.svm().fit(self._rows[sample], self._positive[sample])
        weight = 1.0
        if weighted:
            competence = np.clip(self._accuracy(self._rows, tuning, sample), 0.501, 0.999)
            weight = float(np.log(competence / (1 - competence)))
        return Svm(
            support_vectors=svm.support_vectors_.astype(np.float32),
            coefficients=svm.dual_coef_[0].astype(np.float32),
            intercept=float(svm.intercept_[0]),
            gamma=tuning.gamma,
            weight=weight,
        )

    def _accuracy(self, rows: Array, tuning: Tuning, sample: Array) -> float:
        folds = GroupKFold(FOLDS).split(sample, groups=self._patients[sample])
        scores = cross_val_score(tuning.svm(), rows[sample], self._positive[sample], cv=folds)
        return float(np.nan_to_num(scores).mean())


def _balanced_samples(rng: np.random.Generator, positive: Array, patients: Array) -> list[Array]:
    """Equal numbers of each class. Patients have an equal say, or a noisy scan would fill it."""
    sides = [np.flatnonzero(positive), np.flatnonzero(~positive)]
    size = min(*map(len, sides), _MAX_PER_CLASS)

    def draw(side: Array) -> Array:
        _, patient, counts = np.unique(patients[side], return_inverse=True, return_counts=True)
        chances = 1 / counts[patient]
        return rng.choice(side, size, replace=False, p=chances / chances.sum())

    return [np.concatenate([draw(side) for side in sides]) for _ in range(MEMBERS)]
