"""read -> check -> label -> measure -> interpret -> write."""

from collections.abc import Iterable
from pathlib import Path

from cacscore.cores import one_blas_thread
from cacscore.errors import UsageError
from cacscore.examination import Examination, open_examination, reopen_examination
from cacscore.job import DEFAULT_OUTPUTS, AnyPath, Job, make_job
from cacscore.labelling import label
from cacscore.locking import sole_writer
from cacscore.methods.names import MethodName
from cacscore.methods.registry import load_method
from cacscore.patient import RiskFactors
from cacscore.readers.masks import parse_scheme, read_mask
from cacscore.result import Result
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
    risk_factors: RiskFactors | None = None,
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
    return run(job).result if out is None else run_into(job, Path(out))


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
        remarks += _what_the_review_overrules(job, record, scored)
    else:
        labels, model_hash = label(examination, job)
        scored = Scored(
            examination, labels, summarise(examination, labels, job.settings, model_hash)
        )
        remarks += ("Unsaved review edits are kept, and wait in `cacscore review`.",) * bool(record)
    return scored.with_warnings(remarks)


def _mask_has_hash(job: Job, scored: Scored, stored: str | None) -> bool:
    """A stored hash may be of the mask with the hardware found beside it, or of the mask alone."""
    assert job.mask
    return (
        label(scored.examination, job)[0].sha256 == stored
        or read_mask(job.mask, scored.scan, job.settings.mask_labels).sha256 == stored
    )


def _what_the_review_overrules(job: Job, record: Record, scored: Scored) -> tuple[str, ...]:
    then, now = record.automatic.provenance, scored.result.provenance.convention
    lowered = now.threshold_hu < then.convention.threshold_hu
    # Unchanged options give a lower threshold only where a header or our rules have changed.
    asked = any(
        getattr(job.settings, name) != getattr(then.settings, name)
        for name in ("threshold_hu", "kvp")
    )
    if (lowered and asked) or (then.model_hash and now.min_area_mm2 < then.convention.min_area_mm2):
        raise UsageError(
            "The output folder holds a review, whose labels lack the fainter or smaller lesions "
            "that these options would count. Choose another output folder"
        )
    if job.mask:
        # The folder's own mask has been set aside by now, and is the review's anyway.
        differs = job.mask.exists() and not _mask_has_hash(job, scored, then.mask_hash)
    else:
        named = job.model and load_method(job.settings.method, job.model).model_sha256
        differs = job.settings.method != then.settings.method or named not in (
            None,
            then.model_hash,
        )
    remarks = {
        "The saved review stands, so the given method or mask was not applied.": differs,
        f"The review saw only lesions that reach {then.convention.threshold_hu:g} HU.": lowered,
    }
    return tuple(remark for remark, holds in remarks.items() if holds)
