"""Writes a file so that a reader finds all of it or none."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cacscore.errors import UsageError


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        may_be_open = os.name == "nt" and isinstance(error, PermissionError)
        advice = ". If another program has it open, close it there" * may_be_open
        raise UsageError(f"Cannot write to {path}: {error.strerror}{advice}") from error


def check_replaceable(paths: Iterable[Path]) -> None:
    """Windows renames no file that a program has open, not even to its own name."""
    for path in paths:
        with writing_to(path), suppress(FileNotFoundError):
            path.rename(path)


@contextmanager
def open_atomically(path: Path) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    with writing_to(path):
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with open_atomically(path) as stream:
        stream.write(content)


def make_folder(path: Path) -> None:
    with writing_to(path):
        path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):  # Said before the work, and not after it.
        raise UsageError(f"Cannot write to {path}: Permission denied")
