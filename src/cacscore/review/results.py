"""The results that a folder holds, and the order in which they need a look."""

from pathlib import Path

from cacscore.job import JOB_NAME
from cacscore.result import Result


def result_folders(out: Path) -> list[Path]:
    """One result, or those of a batch or a node."""
    if (out / JOB_NAME).exists():
        return [out]
    found = (path.parent for pattern in ("*", "*/*") for path in out.glob(f"{pattern}/{JOB_NAME}"))
    return sorted(folder for folder in found if not folder.name.startswith("."))


def doubt_rank(result: Result) -> tuple[bool, float, int]:
    """Lower comes first: the unreviewed, by the share of the score that is in doubt."""
    doubtful = [lesion for lesion in result.lesions if lesion.doubts]
    share = sum(lesion.agatston for lesion in doubtful) / max(result.total.agatston, 1e-9)
    return result.review.state == "reviewed", -min(share, 1), -len(doubtful)
