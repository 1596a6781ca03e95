"""The paper's comparison of classifiers and feature sets (its tables 2 and 3)."""

from collections.abc import Iterator, Sequence

from cacscore.datasets.cases import Case
from cacscore.evaluation.comparison import Confusion
from cacscore.labels import is_coronary
from cacscore.methods.kurkure.features import FEATURE_SETS, GROUPS
from cacscore.training.examples import common_window_hu
from cacscore.training.kurkure.train import CLASSIFIERS, SIMULATIONS, Trainer, collect_examples

_TWO_STAGE_SETS = ("S5", "S7")


def compare_designs(
    training: Sequence[Case], testing: Sequence[Case], seed: int
) -> Iterator[tuple[str, str, dict[str, Confusion]]]:
    """Each feature set and classifier, with its verdicts on the real candidates of each group."""
    window_hu = common_window_hu(training)
    examples = collect_examples(training, GROUPS, window_hu, SIMULATIONS, seed)
    groups = {
        group: collect_examples(
            [case for case in testing if case.gating() == group], GROUPS, window_hu, 0, seed
        )
        for group in sorted({case.gating() for case in testing})
    }
    for feature_set in FEATURE_SETS:
        trainer = Trainer(examples, feature_set, window_hu, seed)
        for classifier, design in CLASSIFIERS.items():
            if feature_set in _TWO_STAGE_SETS or not design.two_stages:
                model = trainer.train(classifier)
                yield (
                    feature_set,
                    classifier,
                    {
                        group: Confusion.of(is_coronary(own.labels), model.decide(own.features)[0])
                        for group, own in groups.items()
                    },
                )
