from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cacscore.cohort.run import run_batch
from cacscore.cohort.tables import as_frame
from cacscore.errors import UsageError
from cacscore.extras import needing_extra
from cacscore.job import make_job
from cacscore.limits import DEFAULT_TIMEOUT_S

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
    **settings: Any,
) -> "DataFrame":  # noqa: UP037 (unquoted, it would fail inspect.signature)
    """Score every scan below a folder or in a manifest, and return the table of `scores.csv`.

    `settings` are the other options of `score`, such as `method`, and apply to every scan.
    """
    if not isinstance(source, str | PathLike):
        raise UsageError(
            "batch takes the path of a folder or a manifest. Save a table as CSV first"
        )
    if "mask" in settings:
        raise UsageError("A batch takes no mask")
    rows = run_batch(
        make_job(source, **settings),
        Path(out),
        scheduler=scheduler,
        workers=workers,
        timeout_s=timeout_s,
        parquet=parquet,
    )
    with needing_extra("batch"):
        return as_frame(rows)
