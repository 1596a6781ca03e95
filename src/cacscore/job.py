"""All that is needed to score one scan, in a form that can be stored or sent to a worker."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from cacscore.errors import UsageError
from cacscore.patient import RiskFactors, as_risk_factors, parse_ethnicity, parse_sex
from cacscore.settings import Settings, check_choice, split_names

AnyPath = str | os.PathLike[str]

OUTPUTS = ("json", "mask", "report", "pdf", "dicom")
DEFAULT_OUTPUTS = OUTPUTS[:3]
# It is apart from the result because a path can hold a patient's name.
JOB_NAME = ".job.json"


@dataclass(frozen=True, kw_only=True)
class Job:
    """With `files`, only those below or beside `path` are read. `remarks` join the warnings."""

    path: Path
    files: tuple[Path, ...] | None = None
    settings: Settings = Settings()
    model: Path | None = None
    mask: Path | None = None
    outputs: tuple[str, ...] = DEFAULT_OUTPUTS
    remarks: tuple[str, ...] = ()
    schema: Literal[1] = 1

    def __post_init__(self) -> None:
        for output in self.outputs or [""]:
            check_choice("outputs", output, OUTPUTS)
        if self.settings.mask_labels is not None and not self.mask:
            raise UsageError("--mask-labels needs --mask")


def encode_job(job: Job) -> bytes:
    """Paths are stored as their bytes, one to a character, since not every name is valid text."""
    return msgspec.json.encode(job, enc_hook=lambda path: bytes(path).decode("latin-1"))


def decode_job(content: bytes) -> Job:
    return msgspec.json.decode(
        content,
        type=Job,
        strict=False,
        dec_hook=lambda _, text: Path(os.fsdecode(text.encode("latin-1"))),
    )


def make_job(
    path: AnyPath,
    *,
    model: AnyPath | None = None,
    mask: AnyPath | None = None,
    outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
    series: str | float | None = None,
    allow: str | Iterable[str] = (),
    sex: str | None = None,
    ethnicity: str | None = None,
    risk_factors: RiskFactors | Mapping[str, object] | None = None,
    **settings: Any,
) -> Job:
    """From the options as a user gives them, to `score` or to `batch`."""
    return Job(
        path=Path(path).absolute(),
        settings=Settings(
            series=parse_series(_as_text(series)),
            allow=split_names(allow),
            sex=parse_sex(_as_text(sex)),
            ethnicity=parse_ethnicity(_as_text(ethnicity)),
            risk_factors=as_risk_factors(risk_factors),
            **settings,
        ),
        model=None if model is None else Path(model).absolute(),
        mask=None if mask is None else Path(mask).absolute(),
        outputs=split_names(outputs),
    )


def parse_series(text: str) -> str | None:
    """In a column with blanks, pandas makes 7.0 of 7 and NaN of a blank."""
    if text in ("", "None", "nan", "<NA>"):
        return None
    return re.sub(r"^(\d+)\.0+$", r"\1", text.replace(",", "."))


def _as_text(value: object) -> str:
    """None and NaN become words for unknown. `str` would give an enum's name, not its text."""
    return value if isinstance(value, str) else str(value)
