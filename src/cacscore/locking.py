"""Keeps two runs out of one folder. The system frees the lock however a run ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import locket

from cacscore.errors import UsageError


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    lock = locket.lock_file(str(folder / ".lock"), timeout=1)
    try:
        lock.acquire()
    except locket.LockError as error:
        raise UsageError(f"Another run is using {folder}") from error
    try:
        yield
    finally:
        lock.release()
