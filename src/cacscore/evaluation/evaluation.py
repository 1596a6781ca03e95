"""A whole evaluation: every scan, pooled overall and by subgroup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cacscore import __version__
from cacscore.errors import UsageError
from cacscore.evaluation.figures import Figures, pool
from cacscore.evaluation.outcomes import CaseOutcome
from cacscore.grouping import group_by

DEFAULT_GROUPINGS = ("gated", "sex", "protocol")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`subject` is the method or the folder of masks that was measured."""

    schema: Literal[1]
    version: str
    subject: str
    overall: Figures
    subgroups: dict[str, dict[str, Figures]]
    cases: Sequence[CaseOutcome]


def check_groupings(columns: Sequence[str], known: Sequence[str]) -> None:
    if unknown := set(columns) - {*known, *DEFAULT_GROUPINGS}:
        raise UsageError(f"--by {min(unknown)} is not a column of index.csv")


def evaluate(
    outcomes: Sequence[CaseOutcome], subject: str, groupings: Sequence[str], seed: int
) -> Evaluation:
    subgroups = {}
    for column in groupings:
        groups = group_by(outcomes, lambda outcome: outcome.groups.get(column))  # noqa: B023
        if len(groups) > 1:
            by_value = {
                group[0].groups.get(column) or "unknown": pool(group, seed) for group in groups
            }
            subgroups[column] = dict(sorted(by_value.items()))
    return Evaluation(
        schema=1,
        version=__version__,
        subject=subject,
        overall=pool(outcomes, seed),
        subgroups=subgroups,
        cases=outcomes,
    )
