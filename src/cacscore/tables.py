"""Reads a table as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from cacscore.errors import Cause, RefusedError

MAX_BYTES = 64 * 2**20
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    """Cells are stripped, and keyed by column names in lower case with underscores."""

    table: str
    line: int
    cells: dict[str, str]

    def refusal(self, finding: str, remedy: str) -> RefusedError:
        return RefusedError(Cause.BAD_TABLE, f"{self.table}, line {self.line}: {finding}", remedy)


def read_table(path: Path, key_columns: Collection[str]) -> list[Row]:
    """The rows below the first line that names one of `key_columns`."""
    text = _read_text(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = _below_header(
                path.name, ((reader.line_num, cells) for cells in reader), key_columns
            )
        except csv.Error as error:
            raise Row(path.name, reader.line_num, {}).refusal(
                str(error), "Check its quotes"
            ) from error
        if rows is not None:
            return rows
    raise RefusedError(
        Cause.BAD_TABLE,
        f"{path.name} has no column named {' or '.join(key_columns)}",
        "Add a header row that names it",
    )


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RefusedError(
                Cause.TOO_LARGE, f"{path.name} is over {MAX_BYTES >> 20} MiB", "Split it"
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RefusedError(
            Cause.BAD_TABLE, f"{path.name} is not UTF-8 text", 'Save it as "CSV UTF-8"'
        ) from error
    except OSError as error:
        raise RefusedError(
            Cause.NOT_FOUND, f"Cannot read {path}: {error.strerror}", "Check the path"
        ) from error


def _below_header(
    table: str, lines: Iterator[tuple[int, list[str]]], key_columns: Collection[str]
) -> list[Row] | None:
    for line, cells in lines:
        columns = list(map(_column_name, cells))
        if set(columns) & set(key_columns):
            break
        if line > _MAX_TITLE_ROWS:
            return None
    else:
        return None
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise Row(table, line, {}).refusal(f"two columns are named {repeated[0]}", "Rename one")
    rows = []
    for line, cells in lines:
        values = [cell.strip() for cell in cells]
        if not any(values) or list(map(_column_name, values)) == columns:
            continue
        padded = values + [""] * len(columns)
        row = Row(
            table, line, {name: value for name, value in zip(columns, padded, strict=False) if name}
        )
        if any(values[len(columns) :]):
            raise row.refusal(
                "it has more cells than the header", "Quote any cell that holds the separator"
            )
        rows.append(row)
    return rows


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.casefold()).strip("_")
