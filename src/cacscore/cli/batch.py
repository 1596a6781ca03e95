import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from click import argument, command, option

from cacscore.cli import options

_LOG_EVERY_S = 30


@command
@argument("source", metavar="ROOT|MANIFEST", type=options.PATH)
@options.out("The folder for the outputs.", required=True)
@options.method
@options.allow
@options.convention_and_protocol
@options.outputs
@option("--parquet", is_flag=True, help="Also write scores.parquet.")
@option("--workers", type=int, help="Scans at once. By default as many as cores and memory allow.")
@option("--scheduler", metavar="ADDRESS", help="An existing Dask cluster to run on.")
@options.timeout
def batch(
    source: Path,
    out: Path,
    parquet: bool,
    workers: int | None,
    scheduler: str | None,
    timeout: float,
    **given: Any,
) -> None:
    """Score a whole cohort. The same command resumes a run that was stopped.

    Give a folder tree, or a CSV or Excel table with a `path` column.
    """
    from rich import progress
    from rich.console import Console

    from cacscore.cohort.run import run_batch
    from cacscore.job import make_job

    template = make_job(source, **given)
    errors, last_logged_s = Console(stderr=True), -float("inf")
    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=errors, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Finding scans", total=None)

        def show(done: int, total: int) -> None:
            nonlocal last_logged_s
            if bar.tasks[0].total is None:  # What an earlier run did says nothing of the speed.
                bar.reset(task, total=total, completed=done, description="Scoring")
            bar.update(task, completed=done)
            if not errors.is_terminal and (
                done == total or time.monotonic() - last_logged_s > _LOG_EVERY_S
            ):
                left_s, last_logged_s = bar.tasks[0].time_remaining, time.monotonic()
                errors.print(
                    f"{done} of {total} scans done"
                    + (f", {left_s / 60:.1f} minutes left" if left_s else "")
                )

        rows = run_batch(
            template,
            out,
            scheduler=scheduler,
            workers=workers,
            timeout_s=timeout,
            parquet=parquet,
            on_progress=show,
        )
    counts = Counter(row["status"] for row in rows)
    print(
        ", ".join(f"{counts[status]} {status}" for status in ("scored", "refused", "failed"))
        + f". See {out / 'cohort.html'}"
    )
    sys.exit(int(counts["failed"] > 0))
