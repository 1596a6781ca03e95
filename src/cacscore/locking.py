"""Keeps two runs out of one folder. The system frees the lock however a run ends."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import locket

from cacscore.errors import UsageError
from cacscore.writers.atomic import make_folder, writing_to


@contextmanager
def exclusive_use(folder: Path, name: str, wait_s: float) -> Iterator[None]:
    make_folder(folder)
    lock = locket.lock_file(str(folder / f".{name}.lock"), timeout=wait_s)
    try:
        with writing_to(folder):
            lock.acquire()
    except locket.LockError as error:
        raise UsageError(f"Another run is using {folder}") from error
    try:
        yield
    finally:
        lock.release()


def sole_writer(folder: Path) -> AbstractContextManager[None]:
    """For the folder of one result, which a run or a save holds for seconds."""
    return exclusive_use(folder, "result", 120)


def move_result(folder: Path, to: Path) -> None:
    """Not during a save. Windows sees to that itself, and moves no folder whose lock is open."""
    with nullcontext() if os.name == "nt" else sole_writer(folder):
        folder.rename(to)
