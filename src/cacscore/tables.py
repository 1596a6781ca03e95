"""Reads a table as people and spreadsheets save it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cacscore import limits
from cacscore.errors import Cause, RefusedError
from cacscore.extras import needing_extra
from cacscore.readers.damage import refusing_damage

MAX_BYTES = 64 * 2**20
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
_END = "\uffff"

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """Cells are stripped, and keyed by column names in lower case with underscores."""

    table: str
    line: int
    cells: dict[str, str]

    def refusal(self, finding: str, remedy: str) -> RefusedError:
        return RefusedError(Cause.BAD_TABLE, f"{self.table}, line {self.line}: {finding}", remedy)


def read_table(path: Path, key_columns: Collection[str]) -> list[Row]:
    """The rows below the line that names one of `key_columns`."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        tables = {
            title: rows
            for title, lines in _sheets(path).items()
            if (rows := _below_header(path.name, lines, key_columns)) is not None
        }
        if len(filled := [title for title, rows in tables.items() if rows]) > 1:
            raise RefusedError(
                Cause.BAD_TABLE,
                f"{path.name} has a table on each of the sheets {' and '.join(filled)}",
                "Put all rows on one, and hide or remove the others",
            )
        if tables:
            return max(tables.values(), key=len)
    else:
        for lines in _splittings(path):
            if (rows := _below_header(path.name, lines, key_columns)) is not None:
                return rows
    raise RefusedError(
        Cause.BAD_TABLE,
        f"{path.name} has no column named {' or '.join(list(key_columns)[:1])}",
        "Add a header row that names it",
    )


def _sheets(path: Path) -> dict[str, Lines]:
    """Those that are not hidden, by title."""
    with needing_extra("batch"):
        import openpyxl
    with refusing_damage(path.name), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked_size(
                sum(member.file_size for member in archive.infolist()), path.name, MAX_BYTES * 4
            )
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            sheets = {}
            for sheet in (each for each in workbook.worksheets if each.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some writers state too few rows.
                rows = enumerate(sheet.iter_rows(), start=1)
                sheets[sheet.title] = iter(
                    [(n, list(map(_shown, row))) for n, row in rows if any(c.value for c in row)]
                )
    return sheets


def _shown(cell: Any) -> str:
    """An ID such as 0001 is often the number 1 in a format of zeros."""
    if type(cell.value) is int and not cell.number_format.strip("0"):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)


def _splittings(path: Path) -> Iterator[Lines]:
    """The text cut at each separator in turn. The right one is that which shows the header."""
    # A quote that never closes swallows the rows after it, and with them this last one.
    text = f"{_read_text(path)}\n{_END}"

    def lines(delimiter: str) -> Lines:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for cells in reader:
                if cells and cells[-1].endswith(f"\n{_END}"):
                    raise csv.Error("a quote is never closed")
                if cells != [_END]:
                    yield reader.line_num, cells
        except csv.Error as error:
            raise Row(path.name, reader.line_num, {}).refusal(
                str(error), "Check its quotes"
            ) from error

    return map(lines, _DELIMITERS)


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


def _below_header(table: str, lines: Lines, key_columns: Collection[str]) -> list[Row] | None:
    top = list(islice(lines, _MAX_TITLE_ROWS))
    candidates = [
        n for n, (_, cells) in enumerate(top) if set(map(column_name, cells)) & set(key_columns)
    ]
    if not candidates:
        return None
    # A title such as "Folder,/data" can name a key column too, but has fewer words for cells.
    header = max(
        candidates,
        key=lambda n: sum(cell.strip()[:1].isalpha() and "/" not in cell for cell in top[n][1]),
    )
    line, columns = top[header][0], list(map(column_name, top[header][1]))
    lines = chain(top[header + 1 :], lines)
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise Row(table, line, {}).refusal(f"two columns are named {repeated[0]}", "Rename one")
    rows = []
    for line, cells in lines:
        values = [cell.strip() for cell in cells]
        if not any(values) or list(map(column_name, values)) == columns:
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


def column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.casefold()).strip("_")
