"""What a method, a mask or a reviewer says each voxel is."""

import hashlib
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

import numpy as np

from cacscore.grid import Array, Grid

Point = tuple[float, float, float]


class Label(IntEnum):
    LM = 1
    LAD = 2
    LCX = 3
    RCA = 4
    ASCENDING_AORTA = 5
    AORTIC_VALVE = 6
    MITRAL_ANNULUS = 7
    HARDWARE = 8
    DESCENDING_AORTA = 9
    CORONARY = 10
    LM_LAD = 11

    @property
    def key(self) -> str:
        """The name in results: `LAD`, or `aortic_valve`."""
        return self.name if self in (*VESSELS, Label.LM_LAD) else self.name.lower()


VESSELS = (Label.LM, Label.LAD, Label.LCX, Label.RCA)
LEFT_MAIN_AND_LAD = (Label.LM, Label.LAD, Label.LM_LAD)
CORONARY_LABELS = (*VESSELS, Label.CORONARY, Label.LM_LAD)
EXTRACORONARY_LABELS = (
    Label.ASCENDING_AORTA,
    Label.DESCENDING_AORTA,
    Label.AORTIC_VALVE,
    Label.MITRAL_ANNULUS,
)


class HardwareKind(StrEnum):
    STENT = "coronary stent"
    LEAD = "lead"
    PROSTHETIC_VALVE = "prosthetic valve"
    STERNAL_WIRES = "sternal wires"
    UNSPECIFIED = "unspecified hardware"


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """One implant, with a point on it, and the vessels that it lies in or touches."""

    kind: HardwareKind
    centre_mm: Point
    vessels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A reason to have the lesion that holds this point looked at."""

    point_mm: Point
    reason: str


@dataclass(frozen=True, kw_only=True)
class Confidence:
    """How sure a method is, from 0 to 1, that the lesion holding this point is coronary."""

    point_mm: Point
    value: float


@dataclass(frozen=True, kw_only=True)
class PossibleLesion:
    """Calcium that was not counted, though the method nearly took it for coronary."""

    point_mm: Point
    location: str
    volume_mm3: float
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The scan that labels were made on, and the faintest and smallest regions that they hold."""

    input_hash: str
    threshold_hu: float = 0
    min_area_mm2: float = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels:
    """`values` is uint8 on the scan's grid. A label outside `assessed` was not looked for."""

    values: Array
    assessed: frozenset[Label]
    hardware: tuple[Hardware, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    confidences: tuple[Confidence, ...] = ()
    possible: tuple[PossibleLesion, ...] = ()
    # The refusals that were overridden to make these labels, which they never shake off.
    overridden: dict[str, str] = field(default_factory=dict)
    origin: Origin | None = None

    @property
    def unread_arteries(self) -> list[str]:
        """The left main is never among them, since it is often given to the LAD."""
        if Label.CORONARY in self.assessed:
            return []
        covered = self.assessed | ({Label.LAD} if Label.LM_LAD in self.assessed else set())
        return [vessel.key for vessel in VESSELS[1:] if vessel not in covered]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.values).data).hexdigest()


def is_coronary(values: Array) -> Array:
    return np.asarray(
        ((values > 0) & (values <= Label.RCA.value)) | (values >= Label.CORONARY.value)
    )


def as_point(point_mm: Array) -> Point:
    x, y, z = (round(float(value), 2) for value in point_mm)
    return x, y, z


def central_point(voxels: Array, grid: Grid) -> Point:
    """The one of the voxels `[n, 3]` that lies nearest their middle."""
    points_mm = grid.map_indices_to_patient(voxels)
    return as_point(points_mm[np.linalg.norm(points_mm - points_mm.mean(axis=0), axis=1).argmin()])


def named_hardware(values: Array, grid: Grid, known: tuple[Hardware, ...]) -> tuple[Hardware, ...]:
    """Voxels that are left out as hardware never go unmentioned."""
    flat = np.flatnonzero(values == Label.HARDWARE.value)
    if not flat.size or known:
        return known if flat.size else ()
    voxels = np.column_stack(np.unravel_index(flat, values.shape))
    return (Hardware(kind=HardwareKind.UNSPECIFIED, centre_mm=central_point(voxels, grid)),)
