from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cacscore.cohort.run import run_batch
from cacscore.cohort.tables import as_frame
from cacscore.extras import needing_extra
from cacscore.isolation import DEFAULT_TIMEOUT_S
from cacscore.job import DEFAULT_OUTPUTS, Job
from cacscore.patient import parse_ethnicity, parse_sex
from cacscore.settings import Settings, split_names

if TYPE_CHECKING:
    from pandas import DataFrame


def batch(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    parquet: bool = False,
    model: str | PathLike[str] | None = None,
    allow: str | Iterable[str] = (),
    sex: str | None = None,
    ethnicity: str | None = None,
    outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
    **settings: Any,
) -> "DataFrame":
    """Score every scan below a folder or in a manifest, and return the table of `scores.csv`.

    `settings` are the other options of `score`, such as `method`, and apply to every scan.
    """
    template = Job(
        path=Path(source).absolute(),
        settings=Settings(
            allow=split_names(allow),
            sex=parse_sex(sex or ""),
            ethnicity=parse_ethnicity(ethnicity or ""),
            **settings,
        ),
        model=None if model is None else Path(model).absolute(),
        outputs=split_names(outputs),
    )
    rows = run_batch(
        template,
        Path(out),
        scheduler=scheduler,
        workers=workers,
        timeout_s=timeout_s,
        parquet=parquet,
    )
    with needing_extra("batch"):
        return as_frame(rows)
