"""The results that a folder holds, and the order in which they need a look."""

from pathlib import Path

from cacscore.cohort.entries import find_folders, read_index
from cacscore.job import JOB_NAME, OUTPUTS
from cacscore.presence import exists
from cacscore.result import Result
from cacscore.review.record import read_record
from cacscore.writers.folder import read_job
from cacscore.writers.outputs import FILES


def result_folders(out: Path) -> list[Path]:
    """One result, or those of a batch or a node. Superseded ones lie in hidden folders."""
    if exists(out / JOB_NAME):
        return [out]
    index = read_index(out)
    jobs = (
        (folder / JOB_NAME for folder in find_folders(out, index.scans))
        if index
        else (
            path
            for pattern in ("[!.]*", "[!.]*/[!.]*")
            for path in out.glob(f"{pattern}/{JOB_NAME}")
        )
    )
    return sorted(path.parent for path in jobs if exists(path))


def save_is_unfinished(folder: Path) -> bool:
    record, job = read_record(folder), read_job(folder)
    if not record or not record.saved or not job:
        return False
    # Outputs are set aside before the save is logged, and the first of them is written last.
    last = next(FILES[output][0] for output in OUTPUTS if output in job.outputs)
    return not exists(folder / last)


def doubt_rank(result: Result) -> tuple[bool, float, int]:
    """Lower comes first: the unreviewed, by the share of the score that is in doubt."""
    doubtful = [lesion for lesion in result.lesions if lesion.doubts]
    possible = result.review.possible_lesions
    # A lesion of the lowest density scores a third of its volume.
    in_doubt = sum(each.agatston for each in doubtful) + sum(
        each.volume_mm3 / 3 for each in possible
    )
    share = in_doubt / max(result.total.agatston, 1e-9)
    return result.review.state == "reviewed", -min(share, 1), -len(doubtful) - len(possible)
