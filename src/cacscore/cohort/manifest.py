"""A table of scans, with what is known of each patient."""

import logging
import os
import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cacscore.cohort.entries import Entry
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.job import Job, parse_series
from cacscore.patient import (
    RiskFactors,
    parse_age,
    parse_ethnicity,
    parse_number,
    parse_sex,
    parse_yes_or_no,
)
from cacscore.tables import Row, read_table

logger = logging.getLogger(__name__)

_PATH_COLUMNS = ("path", "paths", "scan_path", "file_path", "filepath", "folder", "file", "scan")
_NAME_COLUMNS = ("id", "scan", "case")
# For each setting: how its cell is read, and the other names that its column may have.
_COLUMNS: dict[str, tuple[Callable[[str], Any], tuple[str, ...]]] = {
    "series": (parse_series, ("series_uid",)),
    "age": (parse_age, ("age_years", "age_y", "patient_age")),
    "sex": (parse_sex, ("gender", "patient_sex")),
    "ethnicity": (parse_ethnicity, ()),
    "race": (parse_ethnicity, ()),
    "gated": (parse_yes_or_no, ()),
    "kvp": (parse_number, ("kv",)),
    "thickness_mm": (parse_number, ("thickness", "slice_thickness")),
    "mass_factor": (parse_number, ()),
    "diabetes": (parse_yes_or_no, ()),
    "smoker": (parse_yes_or_no, ("smoking", "current_smoker")),
    "family_history": (parse_yes_or_no, ()),
    "cholesterol_mg_dl": (
        parse_number,
        ("cholesterol", "total_cholesterol", "total_cholesterol_mg_dl"),
    ),
    "hdl_mg_dl": (parse_number, ("hdl", "hdl_cholesterol")),
    "lipid_medication": (parse_yes_or_no, ()),
    "systolic_mmhg": (parse_number, ("systolic", "sbp", "systolic_bp")),
    "pressure_medication": (parse_yes_or_no, ("bp_medication",)),
}


def read_manifest(path: Path, template: Job) -> list[Entry]:
    """A row with a cell that cannot be understood is refused, and the others are scored."""
    rows = read_table(path, _PATH_COLUMNS)
    if not rows:
        raise RefusedError(Cause.BAD_TABLE, f"{path.name} lists no scans", "Add a row for each")
    present = rows[0].cells
    path_column = next(column for column in _PATH_COLUMNS if column in present)
    name_column = next(
        (column for column in _NAME_COLUMNS if column in present and column != path_column),
        path_column,
    )
    columns = {}
    for setting, (_, others) in _COLUMNS.items():
        if len(found := [column for column in (setting, *others) if column in present]) > 1:
            raise RefusedError(
                Cause.BAD_TABLE, f"{path.name} has both {' and '.join(found)}", "Keep one of them"
            )
        if found:
            columns[setting] = found[0]
    if unused := set(present) - {path_column, name_column, *columns.values()}:
        logger.warning("Columns of %s that are not used: %s", path.name, ", ".join(sorted(unused)))

    entries, seen = [], Counter[str]()
    for row in rows:
        name = row.cells[name_column] or f"line {row.line}"
        seen[name] += 1
        name += f" ({seen[name]})" * (seen[name] > 1)
        job, refusal = template, None
        try:
            job = _job(row, _scan_path(row, path_column, path.parent), columns, template)
        except RefusedError as error:
            refusal = error
        # However the path is spelt and the row named, the scan keeps its folder.
        series = parse_series(row.cells.get(columns.get("series", ""), "")) or job.settings.series
        key = f"{posixpath.normpath(_path_text(row, path_column))}\n{series}"
        seen[key] += 1
        key, by_id = f"{key}\n{seen[key]}", name_column != path_column
        entries.append(Entry(name=name, key=key, job=job, refusal=refusal, named_by_id=by_id))
    return entries


def _path_text(row: Row, column: str) -> str:
    return row.cells[column].strip('"').replace("\\", "/")


def _scan_path(row: Row, column: str, folder: Path) -> Path:
    """Relative to the manifest, with either kind of slash."""
    text = _path_text(row, column)
    if not text or "\0" in text:
        raise row.refusal("it has no path", "Add one")
    return folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on an unknown user)


def _one_group(answers: list[str]) -> str | None:
    """Forms ask for ethnicity and race apart. MESA's Hispanic group is of any race."""
    groups = [group for group in map(parse_ethnicity, answers) if group]
    if "hispanic" in groups:
        return "hispanic"
    # Asian is another group than white, but the bare word says less than any group.
    is_vague = "chinese" in groups or "other" in map(str.lower, answers)
    if len(set(groups)) > 1 and not (is_vague and "other" in groups):
        raise UsageError(f"It says {groups[1]}, and the ethnicity is {groups[0]}")
    return min(groups, key=lambda group: group == "other", default=None)


def _job(row: Row, path: Path, columns: dict[str, str], template: Job) -> Job:
    settings = template.settings
    answers = []
    for setting, column in columns.items():
        try:
            value = _COLUMNS[setting][0](row.cells[column])
            if setting in ("ethnicity", "race"):
                answers.append(row.cells[column])
                setting, value = "ethnicity", _one_group(answers)
            if value is not None and setting in {each.name for each in fields(RiskFactors)}:
                settings = replace(
                    settings, risk_factors=replace(settings.risk_factors, **{setting: value})
                )
            elif value is not None:
                settings = replace(settings, **{setting: value})
        except UsageError as error:
            raise row.refusal(
                f"column {column}. {error}", "Correct it, or leave the cell empty"
            ) from error
    return replace(template, path=path, settings=settings)
