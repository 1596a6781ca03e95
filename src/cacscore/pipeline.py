"""read -> check -> label -> measure -> interpret -> write."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cacscore.errors import UsageError
from cacscore.examination import open_examination
from cacscore.job import DEFAULT_OUTPUTS, Job
from cacscore.labelling import label
from cacscore.patient import RiskFactors, parse_ethnicity, parse_sex
from cacscore.readers.masks import parse_scheme
from cacscore.result import Result
from cacscore.review.record import Record, read_record
from cacscore.scored import Scored
from cacscore.settings import MethodName, Settings, split_names
from cacscore.summary import summarise
from cacscore.writers.folder import OutputFolder
from cacscore.writers.outputs import MASK_NAME

AnyPath = str | PathLike[str]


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
    settings = Settings(
        method=method,
        mask_labels=mask_labels,
        series=None if series is None else str(series),
        allow=split_names(allow),
        threshold_hu=threshold_hu,
        min_area_mm2=min_area_mm2,
        connectivity=connectivity,
        mass_factor=mass_factor,
        thickness_mm=thickness_mm,
        kvp=kvp,
        gated=gated,
        age=age,
        sex=parse_sex(sex or ""),
        ethnicity=parse_ethnicity(ethnicity or ""),
        risk_factors=risk_factors or RiskFactors(),
        show_name=show_name,
    )
    if mask_labels is not None:
        parse_scheme(mask_labels)
    job = Job(
        path=Path(path).absolute(),
        settings=settings,
        model=None if model is None else Path(model).absolute(),
        mask=None if mask is None else Path(mask).absolute(),
        outputs=split_names(outputs),
    )
    return run(job).result if out is None else run_into(job, Path(out))


def run_into(job: Job, out: Path) -> Result:
    record = read_record(out)
    if record and job.mask and job.mask.resolve() == (out / MASK_NAME).resolve():
        raise UsageError(f"{out} holds a review. Score its mask into another folder")
    with OutputFolder(out, job) as folder:
        scored = run(job, record)
        folder.write(scored)
    return scored.result


def run(job: Job, record: Record | None = None) -> Scored:
    """A saved review takes the place of labelling, so that no run can undo it."""
    examination = open_examination(job)
    if record:
        record.check_belongs_to(examination)
    if record and record.saved:
        return record.saved_version(examination, job.settings)
    labels, model_hash = label(examination, job)
    result = summarise(examination, labels, job.settings, model_hash)
    if record:
        waiting = "Unsaved review edits are kept, and wait in `cacscore review`."
        result = replace(result, warnings=(*result.warnings, waiting))
    return Scored(examination, labels, result)
