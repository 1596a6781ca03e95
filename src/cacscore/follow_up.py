"""Compares two visits, each given as a result or as the path of a result or a scan."""

from os import PathLike
from pathlib import Path

from cacscore.errors import UsageError
from cacscore.job import AnyPath
from cacscore.presence import is_file
from cacscore.result import Result
from cacscore.risk import progression
from cacscore.writers.result_json import RESULT_NAME, read_result


def compare(
    baseline: Result | AnyPath,
    followup: Result | AnyPath,
    *,
    years: float | None = None,
    same_patient: bool = False,
) -> progression.Progression:
    """The change between two results, each given as itself, its file or folder, or its scan.

    `years` overrides the study dates. `same_patient` vouches for IDs or sexes that differ.
    """
    return progression.compare(
        _result_of(baseline), _result_of(followup), years=years, same_patient=same_patient
    )


def _result_of(given: Result | AnyPath) -> Result:
    if isinstance(given, Result):
        return given
    if not isinstance(given, str | PathLike):
        raise UsageError(f"compare takes results or paths, not a {type(given).__name__}")
    path = Path(given)
    if path.suffix.lower() == ".json" or is_file(path / RESULT_NAME):
        return read_result(path)
    from cacscore.pipeline import score  # Two results need none of it.

    return score(path)
