"""Lists the files of a folder or zip, and opens those that are DICOM."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

import pydicom
from pydicom.filereader import read_dataset
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from cacscore import limits
from cacscore.readers.damage import refusing_damage

_PREAMBLE_BYTES = 128
_STANDARD_UID_ROOT = b"1.2.840.10008."
_META_START = _PREAMBLE_BYTES + 16  # After the magic word and the element giving the meta length.
# A dataset stored without a preamble begins with an early tag of group 2 or 8.
_BARE_DATASET_STARTS = tuple(
    struct.pack("<HH", group, element) for group in (2, 8) for element in range(0x19)
)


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
        yield [file_at(path, name) for name in chosen]
    elif is_zip(path):
        with refusing_damage(path.name):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _members(archive, path.name)
    elif path.is_dir():
        yield _files_below(path, recursive=True)
    else:
        yield _files_below(path.parent, recursive=is_dicomdir(path))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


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
    folders, visited, entry_count = [root], set(), 0
    while folders:
        folder = folders.pop()
        if (real := folder.resolve()) in visited:  # Links can form a loop.
            continue
        visited.add(real)
        with refusing_damage(str(folder)), os.scandir(folder) as entries:
            for entry in entries:
                entry_count += 1
                limits.check_file_count(entry_count)
                path = Path(entry.path)
                if path.is_file():
                    files.append(file_at(root, path.relative_to(root)))
                elif recursive and path.is_dir():
                    folders.append(path)
    return sorted(files, key=lambda file: file.name)


def file_at(root: Path, name: Path) -> File:
    return File(PurePosixPath(name.as_posix()), partial(_open, root / name))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


@dataclass(frozen=True, eq=False)
class Head:
    """Some elements of a file's header, and how many bytes come before its pixels."""

    dataset: pydicom.Dataset
    size: int


def read_head(file: File, tags: Sequence[int] | None = None) -> Head | None:
    """All elements before the pixels, or only `tags`. None if the file is not DICOM."""
    with file.open() as stream:
        start = stream.read(1024)
        bare = start.startswith(_BARE_DATASET_STARTS) and _STANDARD_UID_ROOT in start
        if start[_PREAMBLE_BYTES:][:4] != b"DICM" and not bare:
            return None
        if DeflatedExplicitVRLittleEndian.encode() in start:
            _check_inflated_size(stream, start, file)
        stream.seek(0)
        dataset = pydicom.dcmread(
            cast(io.BufferedReader, stream),
            force=True,
            stop_before_pixels=True,
            specific_tags=None if tags is None else list(tags),
        )
        dataset.buffer = None  # Of a deflated file it would hold the pixels too.
        size = stream.tell()
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return Head(dataset, size)


def read_pixels(file: File, head: Head) -> tuple[pydicom.Dataset, File]:
    """The elements from the pixels on, and a copy in memory of all that comes before them."""
    with file.open() as stream:
        before = File(file.name, partial(io.BytesIO, stream.read(head.size)))
        if head.dataset.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
            return pydicom.dcmread(cast(io.BufferedReader, before.open()), force=True), before
        implicit, little_endian = map(bool, head.dataset.original_encoding)
        # At the top level, a length whose bytes spell two capitals would pass for a VR.
        rest = read_dataset(cast(BinaryIO, stream), implicit, little_endian, at_top_level=False)
        return rest, before


def _check_inflated_size(stream: IO[bytes], start: bytes, file: File) -> None:
    """pydicom inflates a deflated file in one piece, so count its size first."""
    (meta_length,) = struct.unpack_from("<I", start, _META_START - 4)
    stream.seek(_META_START + meta_length)
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while chunk := stream.read(2**16):
        size += len(inflater.decompress(chunk))
        limits.check_unpacked_size(size, str(file.name), limits.MAX_INFLATED_BYTES)
