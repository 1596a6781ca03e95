"""Tells our outputs from a user's files of the same name.

It goes by content, since a folder's job may be missing, or older than a file that the user put
there. Every release has written these marks, so they cannot change.
"""

import re
from contextlib import suppress
from pathlib import Path

from cacscore.errors import RefusedError, UsageError
from cacscore.mask_note import is_as_we_wrote_it
from cacscore.presence import exists, is_file
from cacscore.readers.damage import refusing_damage
from cacscore.writers.atomic import check_replaceable, make_folder
from cacscore.writers.outputs import FILES, MASK_NAME, PDF_NAME, REPORT_NAME
from cacscore.writers.result_json import RESULT_NAME

EVALUATION_NAME, EVALUATION_PAGE_NAME = "evaluation.json", "evaluation.html"
STRESS_NAME, COMPARISON_NAME = "stress.json", "comparison.json"
_MARKS = {
    RESULT_NAME: rb'"interpolated_volume_mm3"',
    REPORT_NAME: rb"""style-src 'unsafe-inline'">\s*<title>Calcium score""",
    PDF_NAME: rb"/Author \(cacscore\)",
    **dict.fromkeys(FILES["dicom"], rb"\x08\x00\x70\x00LO\x08\x00cacscore"),  # The manufacturer.
    EVALUATION_NAME: rb'"same_vessel_mm3"',
    EVALUATION_PAGE_NAME: rb"""style-src 'unsafe-inline'">\s*<title>Evaluation of""",
    STRESS_NAME: rb'"same_vessel_mm3"',
    COMPARISON_NAME: rb'"beyond_rescan_variability"',
}


def claim(folder: Path, *names: str) -> None:
    """Says before the work if the folder cannot take these outputs."""
    make_folder(folder)
    for name in names:
        if is_foreign(folder, name):
            raise in_the_way(folder, name)
    check_replaceable(folder / name for name in names)


def is_foreign(folder: Path, name: str) -> bool:
    return exists(folder / name) and not is_ours(folder / name, name)


def in_the_way(folder: Path, name: str) -> UsageError:
    remedy = ", or has been edited. Score it with --mask" if name == MASK_NAME else ". Move it"
    return UsageError(
        f"{folder / name} was not written by cacscore{remedy}, or choose another output folder"
    )


def is_ours(path: Path, name: str) -> bool:
    """Whether it is the output `name`. An empty file, as a crash can leave, has nothing to lose."""
    if name == MASK_NAME:
        return is_our_mask(path)
    with suppress(OSError):
        if is_file(path):
            content = path.read_bytes()
            return not content or bool(re.search(_MARKS[name], content))
    return False


def is_our_mask(path: Path) -> bool:
    with suppress(RefusedError), refusing_damage(path.name):
        return is_as_we_wrote_it(path)
    return False
