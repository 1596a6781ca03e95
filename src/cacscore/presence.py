"""Whether a path is there.

The methods of `Path` also deny what they may not or cannot read, so that a closed or failing
folder would pass for one without its slices, labels or review.
"""

import errno
import stat
from pathlib import Path

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.EINVAL)


def exists(path: Path) -> bool:
    return bool(_mode(path))


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except ValueError:  # No name holds a null.
        return 0
    except OSError as error:
        if error.errno in _ABSENT:
            return 0
        raise
