import time
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cacscore.cli import options

_LOG_EVERY_S = 30


def batch(
    source: Annotated[
        Path,
        Argument(
            metavar="ROOT|MANIFEST",
            help="A folder tree, or a CSV or Excel table with a `path` column.",
        ),
    ],
    out: options.Out,
    method: options.Method = "network",
    model: options.Model = None,
    allow: options.Allow = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = 1.0,
    connectivity: options.Connectivity = 4,
    mass_factor: options.MassFactor = None,
    thickness: options.Thickness = None,
    kvp: options.Kvp = None,
    gated: options.Gated = None,
    show_name: options.ShowName = False,
    outputs: options.Outputs = "json,mask,report",
    parquet: Annotated[bool, Option("--parquet", help="Also write scores.parquet.")] = False,
    workers: Annotated[
        int | None, Option(help="Scans at once. By default as many as cores and memory allow.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="An existing Dask cluster to run on.")
    ] = None,
    timeout: options.Timeout = 600,
) -> None:
    """Score a whole cohort. The same command resumes a run that was stopped."""
    from rich import progress
    from rich.console import Console

    from cacscore.cohort.run import run_batch
    from cacscore.job import Job
    from cacscore.settings import Settings, split_names

    settings = Settings(
        method=method,
        allow=split_names(allow or ()),
        threshold_hu=threshold,
        min_area_mm2=min_area,
        connectivity=connectivity,
        mass_factor=mass_factor,
        thickness_mm=thickness,
        kvp=kvp,
        gated=gated,
        show_name=show_name,
    )
    template = Job(
        path=source.absolute(),
        settings=settings,
        model=model and model.absolute(),
        outputs=split_names(outputs),
    )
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
    raise Exit(int(counts["failed"] > 0))
