"""What `score` returns, field for field what `result.json` holds."""

from dataclasses import dataclass, field
from typing import Literal

from cacscore.labels import Hardware, PossibleLesion
from cacscore.protocol import Protocol
from cacscore.scan import Identity
from cacscore.scoring.convention import Convention
from cacscore.scoring.measure import Lesion, Score
from cacscore.settings import Settings


@dataclass(frozen=True, kw_only=True)
class VesselScore(Score):
    hardware: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The grid that was scored, in the order slice, row, column."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    tilt_degrees: float
    input_slice_count: int


@dataclass(frozen=True, kw_only=True)
class SeriesChoice:
    """Which series was scored, why, and what kept each of the others from being chosen."""

    name: str
    reason: str
    passed_over: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class ScanFacts(Identity):
    patient_name: str | None
    birth_date: str | None
    manufacturer: str | None
    scanner_model: str | None = None
    series: SeriesChoice
    geometry: Geometry
    protocol: Protocol
    noise_hu: float | None
    blood_hu: float | None


@dataclass(frozen=True, kw_only=True)
class Review:
    """After a review, `automatic_total` is the total before it, and `time` is UTC."""

    state: Literal["unreviewed", "reviewed"]
    doubtful_lesions: tuple[int, ...] = ()
    possible_lesions: tuple[PossibleLesion, ...] = ()
    reviewer: str | None = None
    time: str | None = None
    edit_count: int = 0
    automatic_total: Score | None = None


@dataclass(frozen=True, kw_only=True)
class Risk:
    """For each figure that is None, `withheld` says why."""

    age: float | None = None
    sex: str | None = None
    ethnicity: str | None = None
    estimated: bool = False
    category: str | None = None
    cac_drs: str | None = None
    vessel_count: int | None = None
    severity: str | None = None
    hoff_band: str | None = None
    mesa_percentile: int | Literal[">90"] | None = None
    arterial_age: float | None = None
    ten_year_risk_percent: float | None = None
    risk_without_calcium_percent: float | None = None
    aortic_stenosis: str | None = None
    withheld: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """`input_hash` covers the voxels and their geometry, so renaming or zipping keeps it."""

    version: str
    method: str
    model_hash: str | None
    locator_hash: str
    input_hash: str
    mask_hash: str | None
    settings: Settings
    convention: Convention
    mass_factor_source: Literal["user", "header", "default"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What was not assessed is None, never zero."""

    schema: Literal[1]
    total: Score
    estimate: bool
    incomplete: tuple[str, ...]
    overridden: dict[str, str]
    mass_calibrated: bool
    vessels: dict[str, VesselScore | None]
    unassigned: Score | None
    extracoronary: dict[str, Score | None]
    total_at_130_hu: Score | None
    hardware: tuple[Hardware, ...]
    lesions: tuple[Lesion, ...]
    risk: Risk
    scan: ScanFacts
    review: Review
    warnings: tuple[str, ...]
    provenance: Provenance
