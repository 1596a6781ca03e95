"""Which pixels count, and with what weight."""

from dataclasses import dataclass

import numpy as np

from cacscore.scan import Acquisition
from cacscore.settings import Settings

STANDARD_KVP = 120
STANDARD_THRESHOLD_HU = 130.0
# Where weights 1 to 4 begin. Below 120 kV: MolloiLab/CalciumScoring.jl, after Gräni 2018.
_BOUNDS_HU_BY_KVP = {
    70: (207, 318, 477, 636),
    80: (177, 271, 408, 544),
    100: (145, 222, 334, 446),
    STANDARD_KVP: (130, 200, 300, 400),
}
DEFAULT_MASS_FACTOR = 0.78
# Published scorers ask for at most four pixels, which at 0.7 mm is this.
LARGEST_USUAL_MIN_AREA_MM2 = 2.0


@dataclass(frozen=True, kw_only=True)
class Convention:
    """`weight_bounds_hu` are where weights 2, 3 and 4 begin. `mass_factor` is mg/(HU cm3)."""

    threshold_hu: float = STANDARD_THRESHOLD_HU
    weight_bounds_hu: tuple[float, ...] = (200.0, 300.0, 400.0)
    min_area_mm2: float = 1.0
    connectivity: int = 4
    mass_factor: float = DEFAULT_MASS_FACTOR

    @property
    def drops_small_lesions(self) -> bool:
        return self.min_area_mm2 > LARGEST_USUAL_MIN_AREA_MM2


def bounds_for_voltage(acquisition: Acquisition) -> tuple[float, ...]:
    """Where weights 1 to 4 begin. A tin filter or Siemens' Sa36 kernel keeps the standard.

    So does a spectral image, whose HU do not follow the voltage in its header.
    """
    made_equal = acquisition.tin_filter or "SA36" in (acquisition.kernel or "").upper()
    keeps_standard = made_equal or acquisition.spectral
    kvp = STANDARD_KVP if keeps_standard else acquisition.kvp or STANDARD_KVP
    return tuple(
        round(float(np.interp(kvp, list(_BOUNDS_HU_BY_KVP), bounds)), 2)
        for bounds in zip(*_BOUNDS_HU_BY_KVP.values(), strict=True)
    )


def convention_for(acquisition: Acquisition, settings: Settings) -> Convention:
    """A threshold from the user turns off the adaptation to tube voltage."""
    by_voltage = bounds_for_voltage(acquisition)
    adapted = bounds_for_voltage(Acquisition()) if settings.threshold_hu else by_voltage
    # Calcium brightens at a lower voltage, by the ratio that the threshold follows.
    default_factor = round(DEFAULT_MASS_FACTOR / (by_voltage[0] / STANDARD_THRESHOLD_HU), 3)
    return Convention(
        threshold_hu=settings.threshold_hu or adapted[0],
        weight_bounds_hu=adapted[1:],
        min_area_mm2=settings.min_area_mm2,
        connectivity=settings.connectivity,
        mass_factor=settings.mass_factor or acquisition.mass_factor or default_factor,
    )
