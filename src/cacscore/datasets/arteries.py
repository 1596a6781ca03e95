"""Labels that leave an artery out say nothing of it, and must not pass for no calcium there."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.labels import Labels
from cacscore.scan import Scan


def needing_every_artery(cases: Iterable[Case]) -> list[Case]:
    """The same cases, each refused as its labels are read if they leave an artery out."""

    def read_labels(case: Case, scan: Scan) -> Labels:
        return of_every_artery(case.read_labels(scan), case.name)

    return [replace(case, read_labels=partial(read_labels, case)) for case in cases]


def of_every_artery(labels: Labels, whose: object) -> Labels:
    if unread := labels.unread_arteries:
        raise RefusedError(
            Cause.BAD_DATASET,
            f"The labels of {whose} do not cover the {' and '.join(unread)}, whose calcium would "
            "count as none",
            "Give labels for all the arteries. If all were read, name a value for each, even one "
            "that no mask holds",
        )
    return labels
