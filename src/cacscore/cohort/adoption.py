"""Brings a review back to its scan, which gets a new folder when its path or series is respelt."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cacscore.cohort.entries import SCANS_FOLDER
from cacscore.errors import RefusedError
from cacscore.locking import sole_writer
from cacscore.outcomes import OUTCOME_NAME
from cacscore.presence import exists
from cacscore.result import Result
from cacscore.review.record import RECORD_NAME, read_record
from cacscore.writers.atomic import writing_to
from cacscore.writers.result_json import RESULT_NAME, read_result

logger = logging.getLogger(__name__)

Voxels = tuple[str, tuple[int, ...]]


def adopt_reviews(out: Path, folders: Sequence[Path]) -> set[Path]:
    """Moves reviews from other folders to the results of the same voxels that have none.

    Returns the folders that got one, which must be scored again.
    """
    orphans = {path.parent for path in out.glob(f"{SCANS_FOLDER}/*/{RECORD_NAME}")} - set(folders)
    adopted: dict[Path, Path] = {}
    for orphan, folder in _matches(orphans, folders) if orphans else ():
        if orphan not in adopted and _move_review(orphan, folder):
            adopted[orphan] = folder
    for orphan in sorted(orphans - adopted.keys()):
        logger.warning("%s is kept, but its scan is not among this run's", orphan / RECORD_NAME)
    return set(adopted.values())


def _matches(orphans: set[Path], folders: Sequence[Path]) -> list[tuple[Path, Path]]:
    """A scan may be listed or reviewed twice. Saved reviews lead, then namesakes, then the last."""
    results: dict[Voxels, list[Path]] = defaultdict(list)
    for folder in folders:
        with suppress(RefusedError):
            results[_voxels(read_result(folder / RESULT_NAME))].append(folder)
    ranks = {}
    for orphan in sorted(orphans):
        with suppress(RefusedError):
            if record := read_record(orphan):
                time = max((edit.time for edit in record.saved or record.log), default="")
                for folder in results[_voxels(record.automatic)]:
                    ranks[orphan, folder] = bool(record.saved), _name(orphan) == _name(folder), time
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _move_review(orphan: Path, folder: Path) -> bool:
    with sole_writer(orphan), sole_writer(folder), writing_to(folder):
        if exists(folder / RECORD_NAME):
            return False
        for each in (orphan, folder):  # First, so that neither passes for done after a kill.
            (each / OUTCOME_NAME).unlink(missing_ok=True)
        (orphan / RECORD_NAME).rename(folder / RECORD_NAME)
    return True


def _voxels(result: Result) -> Voxels:
    return result.provenance.input_hash, result.scan.geometry.shape


def _name(folder: Path) -> str:
    return folder.name.rpartition("-")[0]
