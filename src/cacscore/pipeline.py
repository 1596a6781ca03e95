"""read -> check -> label -> measure -> write."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from cacscore.anatomy.coverage import check_calcium_at_ends
from cacscore.errors import UsageError
from cacscore.examination import Examination, open_examination
from cacscore.hardware.marking import mark_hardware
from cacscore.labels import Labels
from cacscore.methods.candidates import Search
from cacscore.methods.registry import Method, load_method, with_rims
from cacscore.readers.masks import parse_scheme, read_mask
from cacscore.result import Result
from cacscore.scan import Scan
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, bounds_for_voltage
from cacscore.settings import MethodName, Settings
from cacscore.summary import convention_for, summarise
from cacscore.writers.folder import DEFAULT_OUTPUTS, OutputFolder

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class Scored:
    scan: Scan
    labels: Labels
    result: Result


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
        allow=_names(allow),
        threshold_hu=threshold_hu,
        min_area_mm2=min_area_mm2,
        connectivity=connectivity,
        mass_factor=mass_factor,
        thickness_mm=thickness_mm,
        kvp=kvp,
        gated=gated,
    )
    mask_path, model_path = (None if given is None else Path(given) for given in (mask, model))
    if mask_labels is not None:
        parse_scheme(mask_labels)
        if mask is None:
            raise UsageError("--mask-labels needs --mask")
    folder = None if out is None else OutputFolder(Path(out), _names(outputs), mask_path)
    with folder or nullcontext():
        scored = run(Path(path), settings, model=model_path, mask=mask_path)
        if folder:
            folder.write(scored.result, scored.scan, scored.labels)
    return scored.result


def run(
    path: Path, settings: Settings, *, model: Path | None = None, mask: Path | None = None
) -> Scored:
    examination = open_examination(path, settings, labelled_by_user=mask is not None)
    if mask:
        labels, model_hash = read_mask(mask, examination.scan, settings.mask_labels), None
    else:
        method = load_method(settings.method, model)
        labels, model_hash = _detect(examination, method, settings), method.model_sha256
    return Scored(examination.scan, labels, summarise(examination, labels, settings, model_hash))


def _detect(examination: Examination, method: Method, settings: Settings) -> Labels:
    scan, heart = examination.scan, examination.anatomy.heart
    convention = convention_for(scan.acquisition, settings)
    # A user's higher threshold changes what is counted, not what calcium looks like.
    threshold_hu = min(convention.threshold_hu, bounds_for_voltage(scan.acquisition)[0])
    search = Search(scan, replace(convention, threshold_hu=threshold_hu))
    labels = method.label(search, heart)
    if heart:
        labels = mark_hardware(labels, search, heart)
        examination.gate.check(check_calcium_at_ends(scan, heart, labels))
    if threshold_hu > STANDARD_THRESHOLD_HU:
        labels = with_rims(labels, scan, STANDARD_THRESHOLD_HU)
    return labels


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    parts = ",".join([given] if isinstance(given, str) else given).split(",")
    return tuple(part.strip().lower().replace("_", "-") for part in parts if part.strip())
