"""Decides whether a scan can be scored, judging by the image since headers can lie."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from cacscore.anatomy import coverage
from cacscore.anatomy.blood import Blood, measure_blood
from cacscore.anatomy.continuity import check_repeats, check_spikes, has_jump
from cacscore.anatomy.edges import measure_overshoot_hu
from cacscore.anatomy.heart import Heart
from cacscore.anatomy.locator import locate_heart
from cacscore.anatomy.orientation import check_orientation
from cacscore.anatomy.units import check_scale, check_units
from cacscore.errors import Cause, RefusedError
from cacscore.scan import Acquisition, Scan

MIN_PART_ML = 60.0
MIN_BLOOD_HU = 5.0
MAX_AORTA_HU = 90.0
MAX_CHAMBERS_HU = 120.0
MAX_COARSE_NOISE_HU = 50.0
MAX_PIXEL_MM = 1.5
MAX_INCREMENT_MM = 10.0


@dataclass
class Gate:
    """Raises each refusal, unless the user allowed its cause, and remembers those let through."""

    allowed: Collection[Cause] = ()
    overridden: dict[str, str] = field(default_factory=dict)

    def check(self, refusal: RefusedError | None) -> None:
        if refusal is None:
            return
        if refusal.cause not in self.allowed:
            raise refusal
        self.overridden.setdefault(refusal.cause.value, refusal.finding)


@dataclass(frozen=True)
class Anatomy:
    """`blood` is None without a convincing heart, and `heart` too unless the user insists."""

    heart: Heart | None
    blood: Blood | None = None
    overshoot_hu: float = 0
    has_jump: bool = False
    is_part: bool = False  # Of a heart, and too little of it to convince.


def survey(scan: Scan) -> Anatomy:
    """The heart and what it shows of the image, with no check."""
    found = locate_heart(scan)
    if found is None:
        return Anatomy(None)
    if found.convincing:
        blood, overshoot_hu = measure_blood(scan, found), measure_overshoot_hu(scan, found)
        return Anatomy(found, blood, overshoot_hu, has_jump(scan, found))
    is_heart = found.volume_ml >= MIN_PART_ML and found.has_arteries
    return Anatomy(found, is_part=is_heart and coverage.reaches_an_edge(scan, found))


def examine(scan: Scan, gate: Gate, *, labelled_by_user: bool = False) -> Anatomy:
    """Each check assumes that those before it passed, so the first refusal is the real cause."""
    gate.check(check_units(scan))
    anatomy = survey(scan)
    found, blood = anatomy.heart, anatomy.blood
    heart = found if found and found.convincing else None
    gate.check(coverage.check_slices(scan, heart))
    if heart and blood:
        gate.check(check_scale(scan, heart))
        gate.check(_check_blood(blood, scan.acquisition))
        gate.check(check_spikes(scan, heart))
        gate.check(check_repeats(scan, heart))
    if not labelled_by_user:
        gate.check(check_orientation(scan, heart))
        gate.check(coverage.check_coverage(scan, heart) if heart else _no_heart(anatomy))
    elif not heart and _has_default_grid(scan):
        finding = "No heart was found, and the voxels of 1 mm look like a library's default"
        gate.check(RefusedError(Cause.NO_HEART, finding, "Save the scan with its true voxel size"))
    gate.check(_check_resolution(scan))
    if blood:
        gate.check(_check_noise(blood))
    return replace(anatomy, heart=heart) if labelled_by_user else anatomy


def _has_default_grid(scan: Scan) -> bool:
    return np.array_equal(np.abs(scan.input_grid.affine), np.eye(4))


def _no_heart(anatomy: Anatomy) -> RefusedError:
    if anatomy.is_part:
        return coverage.cut_off("Only a part of the heart is in the scan")
    return RefusedError(
        Cause.NO_HEART,
        "No heart, or too little of one, was found in the scan",
        "Give a chest or cardiac CT with its true voxel size, or score your own labels with --mask",
    )


def _check_blood(blood: Blood, acquisition: Acquisition) -> RefusedError | None:
    # An agent in the header proves nothing alone, since it may be that of a later series.
    late_phase = acquisition.contrast_agent and blood.is_bright
    if late_phase or blood.aorta_hu > MAX_AORTA_HU or blood.chambers_hu > MAX_CHAMBERS_HU:
        return RefusedError(
            Cause.CONTRAST,
            f"There is contrast in the blood ({blood.aorta_hu:.0f} HU in the aorta, up to "
            f"{blood.chambers_hu:.0f} HU in the chambers), which hides and mimics calcium",
            "Give the non-contrast series",
        )
    if blood.aorta_hu < MIN_BLOOD_HU:
        return RefusedError(
            Cause.NOT_HU,
            f"The blood measures {blood.aorta_hu:.0f}, too low for Hounsfield units",
            "Convert the scan again from its DICOM files",
        )
    return None


def _check_noise(blood: Blood) -> RefusedError | None:
    if blood.coarse_noise_hu <= MAX_COARSE_NOISE_HU:
        return None
    return RefusedError(
        Cause.NOISY,
        f"Noise of {blood.noise_hu:.0f} HU in the aorta hides and mimics calcium",
        "Give a series with a softer kernel or iterative reconstruction",
    )


def _check_resolution(scan: Scan) -> RefusedError | None:
    increment_mm, *pixel_mm = np.round(scan.grid.spacing_mm, 2)
    if max(pixel_mm) <= MAX_PIXEL_MM and increment_mm <= MAX_INCREMENT_MM:
        return None
    return RefusedError(
        Cause.COARSE,
        f"Pixels of {pixel_mm[0]:g} x {pixel_mm[1]:g} mm every {increment_mm:g} mm are too coarse "
        "to show small calcium",
        "Give the original axial series, not a resampled or reformatted one",
    )
