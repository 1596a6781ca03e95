"""Everything a user can set for one scan. The result records all of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from cacscore.errors import ALLOWABLE, UsageError
from cacscore.methods.names import MethodName
from cacscore.patient import RiskFactors, make_fields_plain

_RANGES = {
    "threshold_hu": (70, 1000),
    "min_area_mm2": (0, 100),
    "mass_factor": (0.01, 10),
    "thickness_mm": (0.1, 20),
    "kvp": (50, 160),
    "age": (0, 1000),  # A placeholder such as 999 gives no percentile, and is no error.
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where a value is None, the scan's header or the standard convention decides."""

    method: MethodName = "network"
    mask_labels: str | None = None
    series: str | None = None
    allow: tuple[str, ...] = ()
    threshold_hu: float | None = None
    min_area_mm2: float = 1.0
    connectivity: int = 4
    mass_factor: float | None = None
    thickness_mm: float | None = None
    kvp: float | None = None
    gated: bool | None = None
    age: float | None = None
    sex: str | None = None
    ethnicity: str | None = None
    risk_factors: RiskFactors = RiskFactors()
    show_name: bool = False

    def __post_init__(self) -> None:
        for name in ("threshold_hu", "mass_factor"):  # Here NaN is a slip, and not an unknown fact.
            if str(getattr(self, name)) == "nan":
                raise UsageError(f"{name} must be a number, not NaN")
        make_fields_plain(self)
        check_choice("method", self.method, get_args(MethodName))
        check_choice("connectivity", self.connectivity, (4, 8))
        for cause in self.allow:
            check_choice("allow", cause, ALLOWABLE)
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UsageError(f"{name} must lie between {low} and {high}, not {value:g}")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def split_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """Names given as a list, with commas, or both."""
    parts = ",".join([given] if isinstance(given, str) else given).split(",")
    return tuple(part.strip().lower().replace("_", "-") for part in parts if part.strip())
