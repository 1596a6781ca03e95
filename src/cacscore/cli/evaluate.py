from pathlib import Path
from typing import Annotated

from typer import Option

from cacscore.cli import options


def evaluate(
    data: options.Data,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for evaluation.json.")] = None,
    method: options.Method = "network",
    model: options.Model = None,
    split: options.Split = "test",
    allow: options.Allow = None,
) -> None:
    """Measure a method against labelled scans."""
    from cacscore.datasets.layouts import find_cases
    from cacscore.evaluation.run import evaluate_case, pool
    from cacscore.settings import Settings

    settings = Settings(method=method, allow=tuple(allow or ()))
    outcomes = [evaluate_case(case, settings, model) for case in find_cases(data, split)]
    for outcome in outcomes:
        print(outcome)
    print(pool(outcomes))
