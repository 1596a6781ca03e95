from pathlib import Path

from click import command

from cacscore.cli import options
from cacscore.cli.log import show_log
from cacscore.errors import UsageError
from cacscore.extras import needing_extra


@command
@options.data
@options.mask_labels
@options.seed
def kurkure_study(data: Path, mask_labels: str | None, seed: int) -> None:
    """Rerun Kurkure's comparison of L1 to L8 and S1 to S7: train on `train`, measure on `test`."""
    from cacscore.datasets.arteries import needing_every_artery
    from cacscore.datasets.layouts import find_cases
    from cacscore.evaluation.wording import shown

    with needing_extra("train"):
        from cacscore.training.kurkure.comparison import compare_designs
    training, testing = (
        needing_every_artery(find_cases(data, split, mask_labels)) for split in ("train", "test")
    )
    if training[0].name == testing[0].name:
        raise UsageError(f"{data} needs an index.csv that splits its cases into train and test")
    show_log()
    print(
        "| Features | Classifier | Scans | Sensitivity | Specificity | Accuracy | False per scan |"
    )
    print("|---|---|---|---|---|---|---|")
    for feature_set, classifier, by_group in compare_designs(training, testing, seed):
        for group, own in by_group.items():
            rates = [
                shown(rate, ".1%") for rate in (own.sensitivity, own.specificity, own.accuracy)
            ]
            false_per_scan = own.false_positives / sum(case.gating() == group for case in testing)
            print(
                "|",
                " | ".join([feature_set, classifier, group, *rates, f"{false_per_scan:.1f}"]),
                "|",
                flush=True,
            )
