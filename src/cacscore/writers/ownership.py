"""Tells our outputs from a user's files of the same name.

It goes by content, since a folder's job may be missing, or older than a file that the user put
there. Every release has written these marks, so they cannot change.
"""

import re
from contextlib import suppress
from pathlib import Path

from cacscore.errors import RefusedError
from cacscore.mask_note import is_as_we_wrote_it
from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.writers.outputs import FILES, MASK_NAME, PDF_NAME, REPORT_NAME, RESULT_NAME

_MARKS = {
    RESULT_NAME: rb'"interpolated_volume_mm3"',
    REPORT_NAME: rb"""style-src 'unsafe-inline'">\s*<title>Calcium score""",
    PDF_NAME: rb"/Author \(cacscore\)",
    **dict.fromkeys(FILES["dicom"], rb"\x08\x00\x70\x00LO\x08\x00cacscore"),  # The manufacturer.
}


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
