"""A CT scan, whatever format it came in."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cacscore.grid import Array, Grid

AIR_HU = -1024
# Calcium in the training hearts peaks below 1,450 HU, and little of it passes 1,000.
MOST_CALCIUM_HU, METAL_HU = 1000, 2200
# The gated training scans hold nothing beyond this range, so every model must manage with it.
HU_WINDOW = (-400.0, 200.0)
# Kernel names are the vendors' own. These are the ones for lung and bone.
_SHARP_KERNEL = re.compile(
    r"BONE|LUNG|EDGE|SHARP|DETAIL|\b[A-Z]{1,2}(?<!FC)[5-9]\d[A-Z]?\b|\bFC[358]\d|\b(Y[A-F]|[DEL])\b"
)


@dataclass(frozen=True, kw_only=True)
class Identity:
    """Which examination a scan belongs to. It holds no name or birth date."""

    patient_id: str | None = None
    accession_number: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    date: str | None = None
    description: str | None = None
    age: float | None = None
    sex: str | None = None


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """How a scan was made. None means that neither the file nor the user says."""

    thickness_mm: float | None = None
    kvp: float | None = None
    gated: bool | None = None
    gating_evidence: str | None = None
    phase_percent: float | None = None
    kernel: str | None = None
    tin_filter: bool = False
    contrast_agent: bool = False
    lossy: bool = False
    former_matrix: int | None = None  # The size that its pixel spacing fits, if not its own.
    spectral: bool = False
    mass_factor: float | None = None
    manufacturer: str | None = None
    scanner_model: str | None = None

    @property
    def sharp_kernel(self) -> bool:
        return bool(_SHARP_KERNEL.search((self.kernel or "").upper()))


@dataclass(frozen=True, kw_only=True, eq=False)
class DicomSource:
    """The source's headers, for results that go back into its study.

    `slices` gives, for each frame of `headers` in turn, its slice of the input grid or None.
    """

    read_headers: Callable[[], list[Any]]
    slices: list[int | None]
    patient_name: str | None
    birth_date: str | None
    age_by_dates: float | None

    @cached_property
    def headers(self) -> list[Any]:
        return self.read_headers()


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    """`hu` is int16 on a canonical `grid`. `input_grid` is the grid of the file it came from."""

    hu: Array
    grid: Grid
    input_grid: Grid
    missing_slices: tuple[int, ...] = ()
    odd_setting: str | None = None  # Slices that differ in it count as missing.
    uneven_slices: str | None = None  # What shows it, where the places are unknown.
    wrong_rescale: str | None = None  # What shows it.
    rival_images: int = 0  # Other pictures of the same places, which were left out.
    identity: Identity = field(default_factory=Identity)
    acquisition: Acquisition = field(default_factory=Acquisition)
    dicom: DicomSource | None = None

    @property
    def thickness_mm(self) -> float:
        return self.acquisition.thickness_mm or self.input_grid.canonical().increment_mm

    @property
    def unseen_mm(self) -> float:
        """Between one slice and the next. It is negative where they overlap."""
        return self.input_grid.canonical().increment_mm - self.thickness_mm

    @cached_property
    def saturates_at_hu(self) -> int | None:
        """A ceiling above calcium and below metal. Left alone, few pixels share the peak."""
        peaks = self.hu.max(axis=(1, 2))
        if not MOST_CALCIUM_HU <= (ceiling := int(peaks.max())) < METAL_HU:
            return None
        counts = [np.count_nonzero(self.hu[z] == ceiling) for z in np.flatnonzero(peaks == ceiling)]
        return ceiling if sum(counts) > max(4, len(counts)) else None

    @property
    def averaged(self) -> bool:
        """Whether thin slices were averaged, so that `grid` is no longer the input's."""
        return self.grid.shape != self.input_grid.canonical().shape


def at_least(hu: Array, threshold_hu: float) -> Array:
    """Compared with a float, whole HU would first be converted, which takes far longer."""
    return hu >= math.ceil(threshold_hu)


def as_hu(values: Array) -> Array:
    """Whole Hounsfield units, with padding and undefined voxels as air.

    Rounding keeps a 130 HU pixel that a scale factor stored as 129.9997.
    """
    if values.dtype.kind == "f":
        values = np.rint(values)
        values[np.isnan(values)] = AIR_HU
    elif values.dtype == np.int16:
        return values if values.min() >= AIR_HU else np.maximum(values, AIR_HU)
    else:
        values = values.astype(np.float32)
    return np.clip(values, AIR_HU, np.iinfo(np.int16).max, out=values).astype(np.int16)
