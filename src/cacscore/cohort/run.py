"""A whole batch: find the scans, score what is left to score, and write the tables."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cacscore import __version__
from cacscore.cohort.entries import SCANS_FOLDER, Entry
from cacscore.cohort.outcomes import OUTCOME_NAME, Outcome, fingerprint, read_outcome, write_outcome
from cacscore.cohort.tables import INDEX_NAME, TABLE_NAMES, Index, Row, write_tables
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.extras import needing_extra
from cacscore.inference import MODELS
from cacscore.isolation import DEFAULT_TIMEOUT_S
from cacscore.job import Job
from cacscore.locking import exclusive_use
from cacscore.methods.registry import load_method
from cacscore.writers.atomic import make_folder
from cacscore.writers.folder import stale_path
from cacscore.writers.outputs import FILES


def run_batch(
    template: Job,
    out: Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    parquet: bool = False,
    on_progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> list[Row]:
    """`template.path` is the folder or the manifest, and the rest of it applies to every scan."""
    if (workers is not None and workers < 1) or not 0 < timeout_s < 1e6:
        raise UsageError("workers and the timeout must be above zero")
    template, out = (
        replace(template, outputs=tuple(dict.fromkeys(("json", *template.outputs)))),
        out.absolute(),
    )
    models_hash = _models_hash(template)
    entries = _entries(template, out)
    make_folder(out / SCANS_FOLDER)
    with exclusive_use(out):
        # Until this run ends, no table may pass for its result.
        for name in TABLE_NAMES if (out / INDEX_NAME).exists() else ():
            with suppress(FileNotFoundError):
                (out / name).replace(stale_path(out, name))
        tasks = [task for entry in entries if (task := _task(entry, out, models_hash))]
        done = len(entries) - len(tasks)
        on_progress(done, len(entries))

        def count() -> None:
            nonlocal done
            done += 1
            on_progress(done, len(entries))

        if tasks:
            with needing_extra("batch"):
                from cacscore.cohort.cluster import run_tasks
            run_tasks(
                tasks, scheduler=scheduler, workers=workers, timeout_s=timeout_s, on_done=count
            )
        rows = write_tables(
            out, Index(scans=[(entry.name, entry.folder) for entry in entries], parquet=parquet)
        )
        for name in TABLE_NAMES:
            (stale_path(out, name)).unlink(missing_ok=True)
    return rows


def _models_hash(template: Job) -> str:
    """Loading the method also finds a bad model now, and not once for every scan."""
    method = load_method(template.settings.method, template.model)
    return (
        __version__
        + method.model_sha256
        + hashlib.sha256((MODELS / "locator.onnx").read_bytes()).hexdigest()
    )


def _entries(template: Job, out: Path) -> list[Entry]:
    source = template.path
    if not source.exists():
        raise RefusedError(
            Cause.NOT_FOUND, f"There is no folder or manifest {source}", "Check the path"
        )
    if not source.is_dir():
        from cacscore.cohort.manifest import read_manifest

        return read_manifest(source, template)
    from cacscore.cohort.discovery import discover

    if entries := discover(source, template, out):
        return entries
    raise RefusedError(
        Cause.NO_IMAGES,
        f"{source} holds no scans",
        "Give a folder of DICOM studies, zips or image files",
    )


def _task(entry: Entry, out: Path, models_hash: str) -> tuple[Job, Path, str] | None:
    """None where nothing is left to do. What failed is always tried again."""
    folder = out / SCANS_FOLDER / entry.folder
    if entry.refusal:
        write_outcome(folder, Outcome(status="refused", reason=entry.refusal.with_cause), "")
        return None
    current, earlier = fingerprint(entry.job, models_hash), read_outcome(folder)
    if earlier and earlier.fingerprint == current:
        whole = all(
            (folder / name).exists() for output in entry.job.outputs for name in FILES[output]
        )
        if earlier.status == "refused" or (earlier.status == "scored" and whole):
            return None
    # A run with other settings may be killed between its outputs and its outcome.
    (folder / OUTCOME_NAME).unlink(missing_ok=True)
    return entry.job, folder, current
