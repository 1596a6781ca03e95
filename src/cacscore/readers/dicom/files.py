"""Lists the files of a folder or zip."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from cacscore import limits
from cacscore.presence import is_file, is_folder
from cacscore.readers.damage import refusing_damage
from cacscore.readers.folders import walk


@dataclass(frozen=True, eq=False)
class File:
    """`name` is relative to the input."""

    name: PurePosixPath
    open: Callable[[], IO[bytes]]


@contextmanager
def open_files(path: Path, chosen: Sequence[Path] | None = None) -> Iterator[list[File]]:
    """Every file in a zip or below a folder. A single file stands for the folder that holds it."""
    if chosen is not None:
        limits.check_file_count(len(chosen))
        folder = folder_of(path)
        yield [file_at(folder, name) for name in chosen]
    elif is_zip(path):
        with refusing_damage(path.name):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _members(archive, path.name)
    elif is_folder(path):
        yield _files_below(path, recursive=True)
    else:
        yield _files_below(path.parent, recursive=is_dicomdir(path))


def folder_of(path: Path) -> Path:
    """That to which the names of an input's files are relative."""
    return path.parent if is_file(path) else path


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and is_file(path)


def is_dicomdir(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR"


def _members(archive: zipfile.ZipFile, name: str) -> list[File]:
    """Members are read in place and never written out, so their names cannot steer a path."""
    members = archive.infolist()
    limits.check_file_count(len(members))
    # zipfile stops reading a member at its declared size, so this sum cannot be exceeded.
    limits.check_unpacked_size(sum(member.file_size for member in members), name)
    return [
        File(PurePosixPath(member.filename), partial(archive.open, member))
        for member in sorted(members, key=lambda member: member.filename)
        if not member.is_dir()
    ]


def _files_below(root: Path, *, recursive: bool) -> list[File]:
    files: list[File] = []
    entry_count = 0
    for listing in islice(walk(root, most=limits.MAX_FILES + 1), None if recursive else 1):
        if listing.refusal:
            raise listing.refusal
        entry_count += len(listing.files) + len(listing.folders) + len(listing.broken_links)
        limits.check_file_count(entry_count)
        files += [file_at(root, path.relative_to(root)) for path in listing.files]
    return sorted(files, key=lambda file: file.name)


def file_at(root: Path, name: Path) -> File:
    return File(PurePosixPath(name.as_posix()), partial(_open, root / name))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")
