"""Says how far a scan departs from the protocol for which the Agatston score is defined."""

from dataclasses import dataclass
from typing import Literal

from cacscore.anatomy.edges import RINGS_ABOVE_HU
from cacscore.anatomy.suitability import Anatomy
from cacscore.anatomy.units import clipped_at_hu
from cacscore.scan import Scan
from cacscore.scoring.convention import STANDARD_KVP

_STANDARD_THICKNESS_MM = (2.45, 3.05)
_CONTIGUOUS_WITHIN_MM = 0.25
# Not far above this, simulated noise triples some low scores and takes others to zero.
_HEAVY_NOISE_HU = 40


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Standard is gated, 120 kV and 2.5 to 3 mm. `thickness_mm` is that of the input's slices."""

    status: Literal["standard", "non-standard", "unknown"]
    reasons: tuple[str, ...]
    gated: bool | None
    gating_evidence: str | None
    phase_percent: float | None
    kvp: float | None
    thickness_mm: float
    thickness_assumed: bool
    kernel: str | None


def judge_protocol(scan: Scan, anatomy: Anatomy) -> Protocol:
    acquisition, blood = scan.acquisition, anatomy.blood
    thinnest_mm, thickest_mm = _STANDARD_THICKNESS_MM
    ceiling_hu = clipped_at_hu(scan)
    departures = {
        "not ECG-gated": acquisition.gated is False,
        f"{acquisition.kvp or 0:g} kV": acquisition.kvp not in (None, STANDARD_KVP),
        "tin filter": acquisition.tin_filter,
        f"{scan.thickness_mm:.3g} mm slices{', averaged to 3 mm' * scan.averaged}": not (
            thinnest_mm <= scan.thickness_mm <= thickest_mm
        ),
        "gaps between the slices": scan.unseen_mm > _CONTIGUOUS_WITHIN_MM,
        f"sharp kernel {acquisition.kernel}": acquisition.sharp_kernel,
        "bright rims, as from a sharp kernel": anatomy.overshoot_hu > RINGS_ABOVE_HU,
        "bright blood, as long after contrast": bool(blood and blood.is_bright),
        "dark blood, as from a wrong calibration": bool(blood and blood.is_dark),
        "heavy noise": bool(blood and blood.noise_hu > _HEAVY_NOISE_HU),
        "streaks in some slices, as from metal": bool(blood and blood.streaked),
        "a jump between slices, as from breathing or lost slices": anatomy.has_jump,
        "virtual non-contrast or mono-energetic image": acquisition.spectral,
        "lossy compression": acquisition.lossy,
        f"cropped or resized from {acquisition.former_matrix} pixels, so check the pixel size": (
            acquisition.former_matrix is not None
        ),
        f"values clipped at {ceiling_hu} HU, so Agatston and mass may be too low": bool(ceiling_hu),
        f"values clipped at {scan.saturates_at_hu} HU, so metal may pass for calcium": bool(
            scan.saturates_at_hu
        ),
    }
    unknowns = {
        "ECG gating unknown": acquisition.gated is None,
        "tube voltage unknown": acquisition.kvp is None,
    }
    return Protocol(
        status="non-standard"
        if any(departures.values())
        else "unknown"
        if any(unknowns.values())
        else "standard",
        reasons=tuple(reason for reason, holds in (departures | unknowns).items() if holds),
        gated=acquisition.gated,
        gating_evidence=acquisition.gating_evidence,
        phase_percent=acquisition.phase_percent,
        kvp=acquisition.kvp,
        thickness_mm=scan.thickness_mm,
        thickness_assumed=acquisition.thickness_mm is None,
        kernel=acquisition.kernel,
    )
