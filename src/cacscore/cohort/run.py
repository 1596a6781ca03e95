"""A whole batch: find the scans, score what is left to score, and write the tables."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path

from cacscore import __version__
from cacscore.cohort.adoption import adopt_reviews
from cacscore.cohort.entries import SCANS_FOLDER, Entry, make_index, read_index
from cacscore.cohort.tables import TABLE_NAMES, Row, table_names, write_tables
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.extras import needing_extra
from cacscore.inference import load_network
from cacscore.job import Job
from cacscore.limits import DEFAULT_TIMEOUT_S
from cacscore.locking import exclusive_use
from cacscore.methods.registry import load_method
from cacscore.outcomes import OUTCOME_NAME, Outcome, fingerprint, read_outcome, write_outcome
from cacscore.presence import exists, is_folder
from cacscore.readers.dicom.files import is_zip
from cacscore.writers.atomic import check_replaceable, make_folder, writing_to
from cacscore.writers.folder import OutputFolder, read_job, stale_path, with_stale_copies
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
    with exclusive_use(out, "batch", 1):
        _set_tables_aside(out, template.path, parquet=parquet)
        index = make_index(out, entries, parquet=parquet)
        folders = [out / SCANS_FOLDER / folder for _, folder in index.scans]
        by_folder = dict(zip(folders, entries, strict=True))

        def score(chosen: Iterable[Path]) -> None:
            tasks = [task for each in chosen if (task := _task(by_folder[each], each, models_hash))]
            done = count(len(entries) - len(tasks))
            on_progress(next(done), len(entries))
            if tasks:
                with needing_extra("batch"):
                    from cacscore.cohort.cluster import run_tasks
                run_tasks(
                    tasks,
                    scheduler=scheduler,
                    workers=workers,
                    timeout_s=timeout_s,
                    on_done=lambda: on_progress(next(done), len(entries)),
                )

        score(folders)
        if adopted := adopt_reviews(out, folders):  # Only a result tells a scan's voxels.
            score(sorted(adopted))
        rows = write_tables(out, index)
        for name in TABLE_NAMES:
            with writing_to(stale := stale_path(out, name)):
                stale.unlink(missing_ok=True)
    return rows


def _set_tables_aside(out: Path, source: Path, *, parquet: bool) -> None:
    """Until this run ends, no table may pass for its result."""
    tables = [name for name in TABLE_NAMES if exists(out / name)]
    earlier = read_index(out) if tables else None
    ours = table_names(parquet=earlier.parquet) if earlier else ()
    for name in tables:
        theirs = name not in ours or (out / name).samefile(source)
        if theirs and name in table_names(parquet=parquet):
            raise UsageError(f"{out / name} would be overwritten. Choose another output folder")
    tables = [name for name in tables if name in ours]
    check_replaceable(with_stale_copies(out, tables))
    for name in tables:
        (out / name).replace(stale_path(out, name))


def _models_hash(template: Job) -> str:
    """Loading the method also finds a bad model now, and not once for every scan."""
    method = load_method(template.settings.method, template.model)
    return __version__ + method.model_sha256 + load_network("locator").sha256


def _entries(template: Job, out: Path) -> list[Entry]:
    from cacscore.cohort.discovery import discover, with_own_files

    source = template.path
    if not exists(source):
        raise RefusedError(
            Cause.NOT_FOUND, f"There is no folder or manifest {source}", "Check the path"
        )
    if is_zip(source):
        raise RefusedError(
            Cause.NO_IMAGES, "is a zip", "Unzip it, and give the folder", file=source.name
        )
    if not is_folder(source):
        from cacscore.cohort.manifest import read_manifest

        return with_own_files(read_manifest(source, template))
    if entries := discover(source, template, out):
        return entries
    raise RefusedError(
        Cause.NO_IMAGES,
        f"{source} holds no scans",
        "Give a folder of DICOM studies, zips or image files",
    )


def _task(entry: Entry, folder: Path, models_hash: str) -> tuple[Job, Path, str] | None:
    """None where nothing is left to do. What failed is always tried again."""
    if entry.refusal:
        OutputFolder(folder, replace(entry.job, outputs=("json",)), reviewed=False).set_aside()
        write_outcome(folder, Outcome.refused(entry.refusal), "")
        return None
    current, earlier = fingerprint(entry.job, models_hash), read_outcome(folder)
    if earlier and earlier.fingerprint == current:
        whole = all(exists(folder / name) for output in entry.job.outputs for name in FILES[output])
        if earlier.status == "refused" or (
            earlier.status == "scored" and whole and read_job(folder) == entry.job
        ):
            return None
    # A run with other settings may be killed between its outputs and its outcome.
    (folder / OUTCOME_NAME).unlink(missing_ok=True)
    return entry.job, folder, current
