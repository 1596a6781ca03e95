"""Parses a DICOM file in two parts, so that its header is read only once."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, BinaryIO, cast

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from cacscore import limits
from cacscore.readers.dicom.files import File

_PREAMBLE_BYTES = 128
_STANDARD_UID_ROOT = b"1.2.840.10008."
_META_START = _PREAMBLE_BYTES + 16  # After the magic word and the element giving the meta length.
# A dataset stored without a preamble begins with an early tag of group 2 or 8.
_BARE_DATASET_STARTS = tuple(
    struct.pack("<HH", group, element) for group in (2, 8) for element in range(0x19)
)


@dataclass(frozen=True, eq=False)
class Head:
    """Some elements of a file's header, and how many bytes come before its pixels."""

    dataset: pydicom.Dataset
    size: int
    implicit_vr: bool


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
    # The elements show how they were encoded, which may not be what the file declares.
    implicit = next(
        (each.is_implicit_VR for each in dataset.values() if isinstance(each, RawDataElement)),
        bool(dataset.original_encoding[0]),
    )
    if "TransferSyntaxUID" not in dataset.file_meta:
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return Head(dataset, size, implicit)


def read_pixels(file: File, head: Head) -> tuple[pydicom.Dataset, File]:
    """The elements from the pixels on, and a copy in memory of all that comes before them."""
    with file.open() as stream:
        before = File(file.name, partial(io.BytesIO, stream.read(head.size)))
        if head.dataset.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
            return pydicom.dcmread(cast(io.BufferedReader, before.open()), force=True), before
        implicit, little_endian = head.implicit_vr, bool(head.dataset.original_encoding[1])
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
