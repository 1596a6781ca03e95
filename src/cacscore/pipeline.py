"""read -> check -> label -> measure -> interpret -> write."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from cacscore.cohort.entries import batches_above
from cacscore.cores import one_blas_thread
from cacscore.errors import UsageError
from cacscore.examination import Examination, open_examination, reopen_examination
from cacscore.job import DEFAULT_OUTPUTS, AnyPath, Job, make_job
from cacscore.labelling import label
from cacscore.locking import sole_writer
from cacscore.methods.names import MethodName
from cacscore.patient import RiskFactors
from cacscore.readers.inputs import files_behind
from cacscore.readers.masks import parse_scheme
from cacscore.result import Result
from cacscore.review.overruling import what_the_review_overrules
from cacscore.review.record import Record, read_record
from cacscore.review.results import save_is_unfinished
from cacscore.scored import Scored
from cacscore.summary import summarise
from cacscore.writers.folder import OutputFolder, read_job


def score(
    path: AnyPath,
    out: AnyPath | None = None,
    *,
    method: MethodName = "network",
    model: AnyPath | None = None,
    mask: AnyPath | None = None,
    mask_labels: str | None = None,
    series: str | int | None = None,
    allow: str | Iterable[str] = (),
    threshold_hu: float | None = None,
    min_area_mm2: float = 1.0,
    connectivity: int = 4,
    mass_factor: float | None = None,
    thickness_mm: float | None = None,
    kvp: float | None = None,
    gated: bool | None = None,
    age: float | None = None,
    sex: str | None = None,
    ethnicity: str | None = None,
    risk_factors: RiskFactors | Mapping[str, object] | None = None,
    show_name: bool = False,
    outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
) -> Result:
    """Score one scan, and write its outputs if `out` names a folder.

    The options are those of `cacscore score`. Raises `RefusedError` for an input that cannot be
    scored or would score wrongly, and `UsageError` for an option that makes no sense.
    """
    job = make_job(
        path,
        model=model,
        mask=mask,
        outputs=outputs,
        method=method,
        mask_labels=mask_labels,
        series=series,
        allow=allow,
        threshold_hu=threshold_hu,
        min_area_mm2=min_area_mm2,
        connectivity=connectivity,
        mass_factor=mass_factor,
        thickness_mm=thickness_mm,
        kvp=kvp,
        gated=gated,
        age=age,
        sex=sex,
        ethnicity=ethnicity,
        risk_factors=risk_factors,
        show_name=show_name,
    )
    if mask_labels is not None:
        parse_scheme(mask_labels)
    if out is None:
        return run(job).result
    if not (batches := batches_above(Path(out))):
        return run_into(job, Path(out))
    from cacscore.cohort.tables import refreshing_tables

    _check_is_the_folders_scan(job.path, Path(out))
    with refreshing_tables(batches):
        return run_into(job, Path(out))


def _check_is_the_folders_scan(path: Path, folder: Path) -> None:
    """Else a batch's table would give one patient's score under another's name."""
    if earlier := read_job(folder):
        own = set(map(Path.resolve, files_behind(earlier.path, earlier.files)))
        if own.isdisjoint(map(Path.resolve, files_behind(path))):
            raise UsageError(f"{folder} belongs to another scan of a batch. Choose another folder")


def run_into(job: Job, out: Path) -> Result:
    with sole_writer(out):
        return _write_run(job, out)


def finish_interrupted_save(out: Path) -> None:
    """A save is logged first, so its outputs can be made good however it was cut short."""
    if save_is_unfinished(out):
        with sole_writer(out):
            if save_is_unfinished(out) and (job := read_job(out)):
                _write_run(job, out)


def _write_run(job: Job, out: Path) -> Result:
    record = read_record(out)
    with OutputFolder(out, job, reviewed=bool(record and record.saved)) as folder:
        scored = run(job, record)
        folder.write(scored)
    return scored.result


def run(job: Job, record: Record | None = None) -> Scored:
    with one_blas_thread():
        examination = reopen_examination(job, record.automatic) if record else open_examination(job)
        return score_examination(examination, job, record)


def score_examination(examination: Examination, job: Job, record: Record | None = None) -> Scored:
    """A saved review takes the place of labelling, so that no run can undo it."""
    remarks = job.remarks
    if record:
        record.check_belongs_to(examination)
    if record and record.saved:
        scored = record.version(examination, job.settings, record.saved)
        remarks += what_the_review_overrules(job, record, scored)
    else:
        labels, model_hash = label(examination, job)
        scored = Scored(
            examination, labels, summarise(examination, labels, job.settings, model_hash)
        )
    if record and record.unsaved:
        remarks += ("Unsaved review edits are kept, and wait in `cacscore review`.",)
    return scored.with_warnings(remarks)
