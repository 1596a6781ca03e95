"""What a header says of how a scan was acquired."""

import re

from pydicom import uid

from cacscore.readers.dicom.header import Header
from cacscore.scan import Acquisition

SCORING_WORDS = re.compile(
    r"(?<![a-z])(calcium|calc|cacs?|cs|ca[ _-]?sc[a-z]*|smart ?score)(?![a-z])", re.IGNORECASE
)
# The standard's terms for images of materials (PS3.3 C.8.2.1.1.1), then the vendors' words.
_SPECTRAL = re.compile(
    r"(?<![a-z])(vmi|mat_[a-z]+|hu_mod"
    r"|vnca?|vue|vni|virtual|mono ?e|kev|pure ?calcium|calcium ?supp[a-z]*)(?![a-z])",
    re.IGNORECASE,
)
_SAYS_SPECTRAL = ("ImageType", "FrameType", "RescaleType", "SeriesDescription")
_GATED_BY_TECHNIQUE = {
    **dict.fromkeys(("PROSPECTIVE", "RETROSPECTIVE", "PACED"), True),
    **dict.fromkeys(("NONE", "REALTIME"), False),
}
_PERCENTAGE = re.compile(r"(\d{1,3}(?:\.\d+)?) ?%")
_SEVERAL_PHASES = re.compile(r"\b\d\d ?- ?\d\d ?%|%.*\d ?%")
# A strength follows the name of its method, or comes before it in steps of ten.
_ITERATIVE = r"(asir([ -]?v)?|aidr|idose)"
_STRENGTH = re.compile(
    rf"{_ITERATIVE}[ _:=(-]*\d+ ?%|\d0 ?% ?{_ITERATIVE}(?!\D{{0,4}}\d+ ?%)", re.IGNORECASE
)
_UNGATED = re.compile(r"(?<![a-z])(un|non?|not)[ _-]?(e[ck]g[ _-]?)?gat(ed|ing)", re.IGNORECASE)
_SIEMENS_PHASE = re.compile(r"TP(\d{1,3})PC")
_CARDIAC_SCAN_OPTIONS = re.compile(r"\bCG\b|CARDIAC|ECG|\dBPM|SEGMENT|PULSESTART")
_CARDIAC_ATTRIBUTES = (
    "NominalPercentageOfCardiacPhase",
    "NominalCardiacTriggerDelayTime",
    "CardiacRRIntervalSpecified",
    "HeartRate",
)
_NO_AGENT = re.compile(
    r"(non?|none|without|w/o|nc?|n/?a|nati[vf]e?|0|\W+)([ _-]*(iv )?(contrast|agent|km))?",
    re.IGNORECASE,
)
_MATRICES = (512, 768, 1024)
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


def read_acquisition(header: Header, *, lossy: bool) -> Acquisition:
    gated, evidence = _gating(header)
    filters = f"{header.text('FilterType')} {header.text('FilterMaterial')}"
    return Acquisition(
        thickness_mm=header.positive("SliceThickness"),
        kvp=header.positive("KVP"),
        gated=gated,
        gating_evidence=evidence,
        phase_percent=phase_percent(header) if gated else None,
        kernel=header.text("ConvolutionKernel"),
        tin_filter=bool(re.search(r"(?<![A-Z])(SN|TIN)(?![A-Z])", filters.upper())),
        contrast_agent=names_contrast_agent(header),
        lossy=lossy,
        former_matrix=_former_matrix(header),
        spectral=any(_SPECTRAL.search(header.text(keyword) or "") for keyword in _SAYS_SPECTRAL),
        mass_factor=_mass_factor(header),
        manufacturer=header.text("Manufacturer"),
        scanner_model=header.text("ManufacturerModelName"),
    )


def names_contrast_agent(header: Header) -> bool:
    agent = header.text("ContrastBolusAgent") or "none"
    return not _NO_AGENT.fullmatch(agent) or bool(header.values("ContrastBolusAgentSequence"))


def _former_matrix(header: Header) -> int | None:
    """A script that resizes the pixels may keep the old spacing. A square crop looks the same."""
    size, diameter_mm = header.number("Rows"), header.positive("ReconstructionDiameter")
    if not diameter_mm or header.number("Columns") != size:
        return None
    across = diameter_mm / header.numbers("PixelSpacing", 2)[0]
    fitting = (each for each in _MATRICES if abs(across / each - 1) < 0.005 and each != size)
    return next(fitting, None)


def is_lossy(header: Header) -> bool:
    stated = header.text("LossyImageCompression")
    return (
        stated == "01"
        or (stated is None and bool(header.values("LossyImageCompressionMethod")))
        or header.dataset.file_meta.TransferSyntaxUID in _LOSSY_SYNTAXES
    )


def phase_percent(header: Header) -> float | None:
    """The image's own word comes before its series', which may list all the phases."""
    stated = header.hint("NominalPercentageOfCardiacPhase")
    description = _without_strength(header, "SeriesDescription")
    written = (
        _SIEMENS_PHASE.search(header.text("ScanOptions") or "")
        or _PERCENTAGE.search(_without_strength(header, "ImageComments"))
        or (not _SEVERAL_PHASES.search(description) and _PERCENTAGE.search(description))
    )
    return float(written[1]) if stated is None and written else stated


def _without_strength(header: Header, keyword: str) -> str:
    """The strength of an iterative reconstruction is a percentage too."""
    return _STRENGTH.sub("", header.text(keyword) or "")


def _gating(header: Header) -> tuple[bool | None, str | None]:
    """Many gated scans carry no gating attribute, so silence means unknown, not ungated."""
    technique = (header.text("CardiacSynchronizationTechnique") or "").upper()
    if technique in _GATED_BY_TECHNIQUE:
        return _GATED_BY_TECHNIQUE[technique], "CardiacSynchronizationTechnique"
    description = _without_strength(header, "SeriesDescription")
    if _UNGATED.search(description):
        return False, "SeriesDescription"
    if "RESP" in (header.text("ScanOptions") or "").upper():  # Its phases are those of breathing.
        return None, None
    for keyword in _CARDIAC_ATTRIBUTES:
        if header.positive(keyword):
            return True, keyword
    if _CARDIAC_SCAN_OPTIONS.search((header.text("ScanOptions") or "").upper()):
        return True, "ScanOptions"
    # A percentage alone can be a phase of breathing, and a name alone says nothing of the ECG.
    if SCORING_WORDS.search(description) and _PERCENTAGE.search(description):
        return True, "SeriesDescription"
    return None, None


def _mass_factor(header: Header) -> float | None:
    """The patient's own factor, or else the device's for a medium patient."""
    by_size = header.values("CalciumScoringMassFactorDevice")
    medium = float(by_size[1]) if len(by_size) == 3 else 0
    factor = header.positive("CalciumScoringMassFactorPatient") or medium
    return round(factor, 6) if 0 < factor < 10 else None
