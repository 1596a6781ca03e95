"""The cohort's tables and page, made afresh from the scans' folders."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cacscore.cohort.entries import SCANS_FOLDER, Index
from cacscore.cohort.rows import (
    LESION_COLUMNS,
    SCORE_COLUMNS,
    Cell,
    for_spreadsheet,
    lesion_cells,
    rounded,
    score_cells,
)
from cacscore.errors import RefusedError
from cacscore.outcomes import Outcome, read_outcome
from cacscore.pages import render
from cacscore.presence import exists
from cacscore.result import Result
from cacscore.review.results import doubt_rank
from cacscore.risk.categories import SEVERITIES
from cacscore.risk.interpret import NONE_DETECTED
from cacscore.writers.atomic import check_replaceable, open_atomically, write_atomically
from cacscore.writers.outputs import REPORT_NAME
from cacscore.writers.result_json import RESULT_NAME, read_result

if TYPE_CHECKING:
    from pandas import DataFrame

TABLE_NAMES = ("scores.csv", "lesions.csv", "cohort.html", "scores.parquet")
_MOST_DOUBTFUL = 25
_DTYPES = {str: "string", float: "Float64", int: "Int64", bool: "boolean"}

Row = dict[str, Cell]


def table_names(*, parquet: bool) -> tuple[str, ...]:
    return TABLE_NAMES if parquet else TABLE_NAMES[:-1]


def write_tables(out: Path, index: Index) -> list[Row]:
    rows, doubtful, bands = [], [], Counter[str]()
    with _csv(out / "lesions.csv", LESION_COLUMNS) as lesions:
        for name, folder in index.scans:
            row, result = _row(name, out / SCANS_FOLDER / folder, nameless=index.named_by_id)
            rows.append(row)
            if result:
                lesions.writerows(
                    {key: for_spreadsheet(cell) for key, cell in each.items()}
                    for each in lesion_cells(name, result)
                )
                bands[result.risk.severity or "incomplete"] += 1
                if result.review.doubtful_lesions or result.review.possible_lesions:
                    doubtful.append(
                        (
                            doubt_rank(result),
                            len(rows) - 1,
                            exists(out / SCANS_FOLDER / folder / REPORT_NAME),
                        )
                    )
    page = render(
        "cohort.html",
        rows=rows,
        bands={
            band: bands[band]
            for band in (SEVERITIES[0], NONE_DETECTED, *SEVERITIES[1:], "incomplete")
        },
        doubtful=[
            (rows[number], has_report)
            for _, number, has_report in sorted(doubtful)[:_MOST_DOUBTFUL]
        ],
    )
    write_atomically(out / "cohort.html", page)
    if index.parquet:
        write_atomically(out / "scores.parquet", as_frame(rows).to_parquet(index=False))
    with _csv(out / "scores.csv", list(SCORE_COLUMNS)) as scores:
        scores.writerows({key: for_spreadsheet(cell) for key, cell in row.items()} for row in rows)
    return rows


@contextmanager
def refreshing_tables(batches: dict[Path, Index]) -> Iterator[None]:
    """Round a save or a run, which does not begin unless a finished batch's tables can follow."""
    check_replaceable(out / name for out in batches for name in TABLE_NAMES)
    try:
        yield
    finally:  # A refusal takes the result away.
        for out, index in batches.items():
            if exists(out / "scores.csv"):
                write_tables(out, index)


def as_frame(rows: list[Row]) -> DataFrame:
    import pandas

    columns = {
        name: pandas.Series([row.get(name) for row in rows], dtype=_DTYPES[kind])
        for name, kind in SCORE_COLUMNS.items()
    }
    return pandas.DataFrame(columns)


def _row(name: str, folder: Path, *, nameless: bool) -> tuple[Row, Result | None]:
    outcome = read_outcome(folder) or Outcome(status="failed", reason="It was not run.")
    status, reason, result = outcome.status, outcome.reason, None
    if nameless:
        reason = outcome.nameless_reason or reason
    if status == "scored":
        try:
            result = read_result(folder / RESULT_NAME)
        except RefusedError as error:
            status, reason = "failed", str(error)
    cells: Row = {
        "scan": name,
        "status": status,
        "reason": reason,
        "folder": f"{SCANS_FOLDER}/{folder.name}",
    }
    return {
        key: rounded(cell)
        for key, cell in (cells | (score_cells(result) if result else {})).items()
    }, result


@contextmanager
def _csv(path: Path, columns: Sequence[str]) -> Iterator[csv.DictWriter[str]]:
    with open_atomically(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        writer = csv.DictWriter(text, columns, extrasaction="ignore")
        writer.writeheader()
        yield writer
        text.detach()
