"""Looks up the attributes of one frame, wherever classic or enhanced CT keeps them."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

from pydicom import Dataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from cacscore.errors import printable

_KEYWORDS = """
    AccessionNumber AcquisitionNumber AcquisitionTime BitsAllocated BitsStored
    CalciumScoringMassFactorDevice CalciumScoringMassFactorPatient CardiacRRIntervalSpecified
    CardiacSynchronizationTechnique Columns ContrastBolusAgent ContrastBolusAgentSequence
    ConvolutionKernel DerivationDescription FilterMaterial FilterType FrameOfReferenceUID FrameType
    HeartRate ImageComments ImageOrientationPatient ImagePositionPatient ImageType InstanceNumber
    KVP LossyImageCompression LossyImageCompressionMethod Manufacturer ManufacturerModelName
    Modality NominalCardiacTriggerDelayTime NominalPercentageOfCardiacPhase NumberOfFrames
    PatientAge PatientBirthDate PatientID PatientName PatientSex PerFrameFunctionalGroupsSequence
    PhotometricInterpretation PixelPaddingRangeLimit PixelPaddingValue PixelRepresentation
    PixelSpacing ReconstructionDiameter RescaleIntercept RescaleSlope RescaleType Rows SOPClassUID
    SamplesPerPixel ScanOptions SeriesDescription SeriesInstanceUID SeriesNumber
    SharedFunctionalGroupsSequence SliceThickness StackID StudyDate StudyInstanceUID
    TemporalPositionIdentifier TemporalPositionIndex TriggerTime VolumeBasedCalculationTechnique
"""
# Only these are parsed, which halves the time a folder takes to list.
TAGS = {keyword: Tag(keyword) for keyword in _KEYWORDS.split()}

Parsed = dict[Hashable, list[Any]]


class Header:
    """The files of a series repeat most values, and those that share `parsed` parse each once."""

    def __init__(self, dataset: Dataset, parsed: Parsed, frame: int = 0) -> None:
        self.dataset, self._parsed = dataset, parsed
        self._found: dict[str, list[Any]] = {}
        self._places = [
            *_macros(dataset, "PerFrameFunctionalGroupsSequence", frame),
            *_macros(dataset, "SharedFunctionalGroupsSequence", 0),
            dataset,
        ]

    def values(self, keyword: str) -> list[Any]:
        """Empty where the attribute is absent or blank."""
        if keyword not in self._found:
            self._found[keyword] = self._look_up(TAGS[keyword])
        return self._found[keyword]

    def _look_up(self, tag: int) -> list[Any]:
        for place in self._places:
            if (stored := place.get_item(tag, keep_deferred=True)) is None:
                continue
            if isinstance(stored, RawDataElement):
                encoding = stored.VR, stored.is_little_endian, str(place.original_character_set)
                if (key := (int(tag), stored.value, encoding)) not in self._parsed:
                    self._parsed[key] = _values(place[tag])
                values = self._parsed[key]
            else:
                values = _values(stored)
            if values:
                return values
        return []

    def text(self, keyword: str) -> str | None:
        return printable(" ".join(map(str, self.values(keyword)))) or None

    def numbers(self, keyword: str, count: int) -> tuple[float, ...]:
        numbers = tuple(map(float, self.values(keyword)))
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            raise ValueError(f"no valid {keyword}")
        return numbers

    def number(self, keyword: str) -> float | None:
        return self.numbers(keyword, 1)[0] if self.values(keyword) else None

    @property
    def frame_count(self) -> int:
        return int(self.number("NumberOfFrames") or 1)

    def hint(self, keyword: str) -> float | None:
        """A number that a scan can do without, and so is unknown where it is malformed."""
        try:
            return self.number(keyword)
        except ValueError, TypeError:
            return None

    def positive(self, keyword: str) -> float | None:
        """Anonymisers and converters write zero for what they do not know."""
        number = self.hint(keyword)
        return number if number is not None and number > 0 else None


def _values(element: DataElement) -> list[Any]:
    if element.is_empty:
        return []
    return list(element.value) if isinstance(element.value, MultiValue | list) else [element.value]


def _macros(dataset: Dataset, keyword: str, index: int) -> Iterator[Dataset]:
    if TAGS[keyword] in dataset and (groups := dataset.get(keyword)):
        for macro in groups[index]:
            # Private macros repeat standard attributes with other meanings.
            if macro.VR == "SQ" and macro.value and not macro.is_private:
                yield macro.value[0]
