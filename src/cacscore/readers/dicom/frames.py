"""Sorts files into CT frames, damaged files and everything else."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydicom import uid

from cacscore import limits
from cacscore.errors import RefusedError
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.files import File
from cacscore.readers.dicom.head import Head, read_head
from cacscore.readers.dicom.header import TAGS, Header, Parsed

CT_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
)
_PROJECTIONS = "projection images"
_DERIVED_PICTURES = {
    "LOCALIZER": "localisers",
    "SCREEN": "screenshots",
    **dict.fromkeys(("MAXIMUM", "MINIMUM", "MAX_IP", "MIN_IP"), _PROJECTIONS),
}
_KIND_ATTRIBUTES = ("ImageType", "FrameType", "VolumeBasedCalculationTechnique")
_PROJECTION = re.compile(
    r"(?<![a-z])(thin|thick|ax|axial)?m(ax|in)?ips?(?![a-z])"
    r"|(?<!average.)(?<!mean.)intensity.?proj",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """One CT slice. `index` counts the frames of its file."""

    file: File
    head: Head
    index: int
    header: Header
    series_uid: str | None
    position_mm: tuple[float, ...]
    cosines: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    shape: tuple[int, ...]
    rescale: tuple[float | None, float | None]


@dataclass(frozen=True)
class Damaged:
    file: File
    series_uid: str | None
    error: RefusedError
    whole_header: bool
    header: Header | None


@dataclass
class Contents:
    frames: list[Frame] = field(default_factory=list)
    damaged: list[Damaged] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)


def read_contents(files: Iterable[File]) -> Contents:
    contents, parsed = Contents(), Parsed()
    for file in files:
        series_uid, whole_header, header = None, False, None
        try:
            with refusing_damage(str(file.name)):
                head = read_head(file, list(TAGS.values()))
                if head is None:
                    continue
                header = Header(head.dataset, parsed)
                series_uid = header.text("SeriesInstanceUID")
                whole_header = bool(header.values("Rows"))
                if kind := _other_kind(header):
                    contents.others[kind] += 1
                else:
                    contents.frames += _frames(file, head, header, parsed)
        except RefusedError as error:
            contents.damaged.append(Damaged(file, series_uid, error, whole_header, header))
        limits.check_file_count(len(contents.frames))
    return contents


def _other_kind(header: Header) -> str | None:
    """What the file holds, unless it is or may be a CT slice."""
    sop_class = header.dataset.file_meta.get("MediaStorageSOPClassUID") or header.text(
        "SOPClassUID"
    )
    if not header.values("Rows") and any(ct.startswith(sop_class or "") for ct in CT_CLASSES):
        raise ValueError("it ends within its header")
    modality = header.text("Modality")
    if modality not in (None, "CT"):
        return f"{modality} files"
    words = " ".join(filter(None, map(header.text, _KIND_ATTRIBUTES))).upper().split()
    for word in words:
        if word in _DERIVED_PICTURES:
            return _DERIVED_PICTURES[word]
    # An original series may bear the name of a protocol that also makes projections.
    said = () if "ORIGINAL" in words else ("SeriesDescription", "DerivationDescription")
    if _PROJECTION.search(" ".join(filter(None, [*words, *map(header.text, said)]))):
        return _PROJECTIONS
    if header.text("PhotometricInterpretation") not in (None, "MONOCHROME1", "MONOCHROME2"):
        return "screenshots"
    geometry = ("ImagePositionPatient", "ImageOrientationPatient")
    if "SECONDARY" in words and not any(map(header.values, geometry)):
        return "screenshots"  # Protocol pages come as CT images.
    # Some converters write true slices as secondary captures, and keep their geometry.
    placed = all(map(header.values, ("ImagePositionPatient", "PixelSpacing", "RescaleIntercept")))
    if sop_class is None or sop_class in CT_CLASSES or placed:
        return None
    return "screenshots" if header.values("Rows") else "files without an image"


def _frames(file: File, head: Head, first: Header, parsed: Parsed) -> list[Frame]:
    dataset, series_uid = head.dataset, first.text("SeriesInstanceUID")
    count = first.frame_count
    shape = tuple(int(first.numbers(side, 1)[0]) for side in ("Rows", "Columns"))
    limits.check_shape((count, *shape))
    if count > 1 and len(dataset.get("PerFrameFunctionalGroupsSequence", [])) != count:
        raise ValueError("its frames have no positions")
    headers = [first, *(Header(dataset, parsed, index) for index in range(1, count))]
    return [
        Frame(
            file=file,
            head=head,
            index=index,
            header=header,
            series_uid=series_uid,
            position_mm=header.numbers("ImagePositionPatient", 3),
            cosines=_cosines(header),
            pixel_mm=_pixel_mm(header),
            shape=shape,
            rescale=(header.number("RescaleSlope"), header.number("RescaleIntercept")),
        )
        for index, header in enumerate(headers)
    ]


def _cosines(header: Header) -> tuple[float, ...]:
    """The unit directions of a row and of a column."""
    cosines = header.numbers("ImageOrientationPatient", 6)
    row, column = cosines[:3], cosines[3:]
    lengths = [sum(part**2 for part in direction) ** 0.5 for direction in (row, column)]
    skew = sum(a * b for a, b in zip(row, column, strict=True))
    if max(abs(lengths[0] - 1), abs(lengths[1] - 1), abs(skew)) > 0.02:
        raise ValueError("no valid ImageOrientationPatient")
    return tuple(part / lengths[n // 3] for n, part in enumerate(cosines))


def _pixel_mm(header: Header) -> tuple[float, ...]:
    """The distance between rows, then between columns."""
    pixel_mm = header.numbers("PixelSpacing", 2)
    if min(pixel_mm) <= 0:
        raise ValueError("no valid PixelSpacing")
    return pixel_mm
