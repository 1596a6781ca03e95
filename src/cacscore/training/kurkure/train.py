"""Trains any of Kurkure's classifiers L1 to L8 on any feature set S1 to S7."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cacscore.datasets.cases import Case
from cacscore.grid import Array
from cacscore.labels import Label, is_coronary
from cacscore.methods.kurkure.features import FEATURE_SETS, describe, find_candidates
from cacscore.methods.kurkure.heart_region import find_heart_region
from cacscore.methods.kurkure.model import KurkureModel
from cacscore.methods.stored import model_file
from cacscore.settings import check_choice
from cacscore.training.examples import (
    Examples,
    common_window_hu,
    joined,
    real_version,
    versions,
    with_progress,
)
from cacscore.training.kurkure.stage import FOLDS, MEMBERS, StageTrainer

logger = logging.getLogger(__name__)
SIMULATIONS = 8


@dataclass(frozen=True)
class Design:
    two_stages: bool
    members: int = MEMBERS
    weighted: bool = False
    asymmetric: bool = False


CLASSIFIERS = {
    "L1": Design(False, members=1),
    "L2": Design(False),
    "L3": Design(False, weighted=True),
    "L4": Design(True, members=1),
    "L5": Design(True),
    "L6": Design(True, weighted=True),
    "L7": Design(True, asymmetric=True),
    "L8": Design(True, weighted=True, asymmetric=True),
}


def train_kurkure(
    cases: Sequence[Case], out: Path, *, classifier: str, feature_set: str, seed: int
) -> None:
    check_choice("classifier", classifier, tuple(CLASSIFIERS))
    check_choice("features", feature_set, tuple(FEATURE_SETS))
    window_hu = common_window_hu(cases)
    examples = collect_examples(cases, FEATURE_SETS[feature_set], window_hu, SIMULATIONS, seed)
    model_file("kurkure", out).save(
        Trainer(examples, feature_set, window_hu, seed).train(classifier)
    )


def collect_examples(
    cases: Sequence[Case],
    groups: Collection[str],
    window_hu: tuple[float, float],
    simulations: int,
    seed: int,
) -> Examples:
    rng, parts = np.random.default_rng(seed), []
    for case in with_progress(cases, "features"):
        real = real_version(case)
        heart = find_heart_region(real.search)
        for version in versions(rng, case, real, simulations):
            regions = version.teaching(find_candidates(version.search, heart))
            if regions.count:
                features = describe(version.search, heart, regions, groups, window_hu).features
                parts.append(
                    Examples(
                        features, version.labels_of(regions), np.full(regions.count, case.patient)
                    )
                )
    return joined(parts)


class Trainer:
    """Makes models on one feature set. Classifiers with a stage in common share its selection."""

    def __init__(
        self, examples: Examples, feature_set: str, window_hu: tuple[float, float], seed: int
    ) -> None:
        self._examples, self._feature_set, self._window_hu, self._seed = (
            examples,
            feature_set,
            window_hu,
            seed,
        )
        self._stages: dict[str, StageTrainer] = {}

    def train(self, classifier: str) -> KurkureModel:
        design, examples = CLASSIFIERS[classifier], self._examples
        coronary = is_coronary(examples.labels)
        aortic = np.isin(examples.labels, (Label.ASCENDING_AORTA, Label.DESCENDING_AORTA))
        everything = np.ones(len(coronary), bool)
        tasks = {"coronary or not": (everything, coronary)}
        if design.two_stages and len(set(examples.patients[aortic])) >= FOLDS:
            arterial = coronary | aortic
            tasks = {
                "arterial or not": (everything, arterial),
                "coronary or aortic": (arterial, coronary),
            }
        elif design.two_stages:
            logger.warning("Too few scans have aortic labels for a second stage, so there is one.")
        stages = [
            self._stage_trainer(task, *rows).train(
                members=design.members, weighted=design.weighted, asymmetric=design.asymmetric
            )
            for task, rows in tasks.items()
        ]
        positions, vessels = _vessel_map(examples.rows(coronary))
        return KurkureModel(
            classifier=classifier,
            feature_set=self._feature_set,
            window_hu=self._window_hu,
            stages=tuple(stages),
            vessel_positions=positions,
            vessel_labels=vessels,
        )

    def _stage_trainer(self, task: str, among: Array, positive: Array) -> StageTrainer:
        if task not in self._stages:
            logger.info(
                "%s on %s: %d of %d candidates",
                task,
                self._feature_set,
                positive[among].sum(),
                among.sum(),
            )
            groups = FEATURE_SETS[self._feature_set]
            names = [name for name in self._examples.features if name.startswith(groups)]
            self._stages[task] = StageTrainer(
                self._examples.rows(among), positive[among], names, self._seed
            )
        return self._stages[task]


def _vessel_map(coronary: Examples) -> tuple[Array, Array]:
    """Where the training lesions lay, and their vessels, in the finest terms that all share."""
    labels = coronary.labels.astype(np.uint8)
    if Label.LM_LAD in labels:
        labels[np.isin(labels, (Label.LM, Label.LAD))] = Label.LM_LAD
    named = labels != Label.CORONARY if (labels != Label.CORONARY).any() else slice(None)
    return coronary.matrix([f"F2.{axis}" for axis in "zyx"])[named], labels[named]
