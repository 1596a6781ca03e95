"""A whole evaluation: every scan, pooled overall and by subgroup."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from cacscore import __version__
from cacscore.errors import UsageError
from cacscore.evaluation.figures import Figures, pool
from cacscore.evaluation.outcomes import CaseOutcome
from cacscore.grouping import group_by
from cacscore.tables import column_name

DEFAULT_GROUPINGS = ("gated", "sex", "protocol")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`subject` is the method or the folder of masks that was measured."""

    schema: Literal[1]
    version: str
    subject: str
    model_hash: str | None
    overall: Figures
    subgroups: dict[str, dict[str, Figures]]
    cases: Sequence[CaseOutcome]


def parse_groupings(headings: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """The columns of those headings, named as they are once a table is read."""
    choices = dict.fromkeys([*DEFAULT_GROUPINGS, *known])
    for heading in headings:
        if column_name(heading) not in choices:
            raise UsageError(
                f"--by {heading} is not a column of index.csv. There are {', '.join(choices)}"
            )
    return list(map(column_name, headings)) or DEFAULT_GROUPINGS


def evaluate(
    outcomes: Sequence[CaseOutcome],
    subject: str,
    model_hash: str | None,
    groupings: Sequence[str],
    seed: int,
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
        model_hash=model_hash,
        overall=pool(outcomes, seed),
        subgroups=subgroups,
        cases=outcomes,
    )
