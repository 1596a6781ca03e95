"""The line of each result in the review's list of scans."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cacscore import wording
from cacscore.errors import RefusedError
from cacscore.presence import exists
from cacscore.review.record import RECORD_NAME, read_record
from cacscore.review.results import doubt_rank
from cacscore.writers.result_json import RESULT_NAME, read_result


@dataclass(frozen=True)
class Line:
    rank: tuple[bool, float, int]
    name: str
    unsaved: bool


def line_of(folder: Path) -> Line | None:
    """None while it has no result. Only what has been written since the last time is read."""
    return _read_line(folder, *(_stamp(folder / name) for name in (RESULT_NAME, RECORD_NAME)))


@lru_cache(maxsize=2**17)
def _read_line(folder: Path, *_stamps: object) -> Line | None:
    try:
        result, record = read_result(folder / RESULT_NAME), read_record(folder)
    except RefusedError:
        unfinished = Line((False, -2.0, 0), f"{folder.name}: unfinished", False)
        return unfinished if exists(folder / RECORD_NAME) else None  # Opening it finishes it.
    doubts = len(result.review.doubtful_lesions) + len(result.review.possible_lesions)
    state = "reviewed" if result.review.reviewer else f"{doubts} doubtful"
    facts = [wording.number(result.total.agatston), *wording.qualifiers(result), state]
    name = f"{result.scan.patient_id or folder.name} {result.scan.date or ''}: {', '.join(facts)}"
    return Line(doubt_rank(result), name, bool(record and record.unsaved))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
