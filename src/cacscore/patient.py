"""Facts about the patient, as people write them."""

import math
import re
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from cacscore.errors import UsageError

_SEXES = {
    "m": "male",
    "male": "male",
    "man": "male",
    "f": "female",
    "female": "female",
    "woman": "female",
}
_UNKNOWN = ("", "na", "n/a", "nan", "<na>", "null", "none", "unknown", "u", "o", "other", "-", "?")


ETHNICITIES = ("white", "black", "hispanic", "chinese", "other")
_ETHNICITY_SYNONYMS = {
    "caucasian": "white",
    "african american": "black",
    "black or african american": "black",
    "chinese american": "chinese",
    **dict.fromkeys(("latino", "latina", "hispanic or latino", "hispanic or latina"), "hispanic"),
    # The other races of the OMB's standards and the NIH's forms.
    "asian": "other",
    "american indian or alaska native": "other",
    "middle eastern or north african": "other",
    "native hawaiian or pacific islander": "other",
    "native hawaiian or other pacific islander": "other",
    "more than one race": "other",
    "two or more races": "other",
    "some other race": "other",
}
_NOT_HISPANIC = re.compile(r"\bno[nt] (of )?hispanic( or latin[oa])?( origin)?\b")
_YES_OR_NO = dict.fromkeys(("1", "1.0", "1,0", "yes", "y", "true", "t"), True) | dict.fromkeys(
    ("0", "0.0", "0,0", "no", "n", "false", "f"), False
)
# Wide enough for any patient, and narrow enough to catch mmol/L or kPa.
_PLAUSIBLE = {"cholesterol_mg_dl": (50, 1000), "hdl_mg_dl": (8, 200), "systolic_mmhg": (50, 300)}


@dataclass(frozen=True, kw_only=True)
class RiskFactors:
    """MESA's ten-year risk needs all of them. `family_history` is of heart attack."""

    diabetes: bool | None = None
    smoker: bool | None = None
    family_history: bool | None = None
    cholesterol_mg_dl: float | None = None
    hdl_mg_dl: float | None = None
    lipid_medication: bool | None = None
    systolic_mmhg: float | None = None
    pressure_medication: bool | None = None

    def __post_init__(self) -> None:
        make_fields_plain(self)
        for name, (low, high) in _PLAUSIBLE.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise UsageError(
                    f"{name} must lie between {low} and {high}, not {value:g}. Check its unit"
                )


def as_risk_factors(given: Any) -> RiskFactors:
    """From a dictionary or a data frame's row too, keyed by the names of the fields."""
    if given is None or isinstance(given, RiskFactors):
        return given or RiskFactors()
    names = [field.name for field in fields(RiskFactors)]
    if not hasattr(given, "keys"):
        raise UsageError(f"risk_factors takes RiskFactors or a dictionary, not {given!r}")
    if unknown := [name for name in dict(given) if name not in names]:
        raise UsageError(f"risk_factors takes {', '.join(names)}, not {unknown[0]!r}")
    return RiskFactors(**given)


def make_fields_plain(options: Any) -> None:
    """Gives the flags and numbers of a frozen dataclass their declared types.

    A data frame holds numpy's numbers, 0 and 1 for flags, and NaN for what is unknown.
    """
    for field in fields(options):
        value = getattr(options, field.name)
        try:
            if field.type in (bool, bool | None):
                value = parse_yes_or_no(str(value))
            elif field.type in (int, float, float | None):
                is_number = isinstance(value, Real) and math.isfinite(value)
                value = float(value) if is_number else parse_number(str(value))
        except UsageError as error:
            raise UsageError(f"{field.name}: {error}") from None
        if value is None and field.type in (int, float):
            raise UsageError(f"{field.name} needs a value")
        if field.type is bool or (field.type is int and value.is_integer()):
            value = field.type(value)
        object.__setattr__(options, field.name, value)


def parse_ethnicity(text: str) -> str | None:
    """Asian is not taken for Chinese, the only Asian group that MESA studied."""
    if (word := text.strip().lower()) in _UNKNOWN and word not in ETHNICITIES:
        return None
    words = " ".join(re.findall(r"\w+", text.lower().replace("/", " or ")))
    # MESA's other groups are not Hispanic anyway, and alone it names no group.
    words = _NOT_HISPANIC.sub("", words).strip()
    if words in ("", "not reported", "unknown or not reported"):
        return None
    if (group := _ETHNICITY_SYNONYMS.get(words, words)) not in ETHNICITIES:
        raise UsageError(f"The ethnicity must be one of {', '.join(ETHNICITIES)}, not {text!r}")
    return group


def parse_yes_or_no(text: str) -> bool | None:
    word = text.strip().lower()
    if word not in _YES_OR_NO and word not in _UNKNOWN:
        raise UsageError(f"It must be yes or no, not {text!r}")
    return _YES_OR_NO.get(word)


def parse_number(text: str) -> float | None:
    """A comma is a decimal mark, since no value that we take reaches the thousands."""
    word = text.strip().lower()
    if word in _UNKNOWN:
        return None
    if not re.fullmatch(r"\+?\d{1,4}([.,]\d*)?(e\+?\d\d?)?", word):
        raise UsageError(f"It must be a plain number, not {text!r}")
    return float(word.replace(",", "."))


def parse_sex(text: str) -> str | None:
    """Numbers are refused, because data sets disagree on whether 1 is male."""
    word = text.strip().lower()
    if word not in _SEXES and word not in _UNKNOWN:
        raise UsageError(f"The sex must be male or female, not {text!r}")
    return _SEXES.get(word)


def parse_age(text: str) -> float | None:
    """A placeholder such as 999 passes. It gives no percentile, and the result says why."""
    try:
        return parse_number(re.sub(r"(?i)(?<=\d) ?(y|yrs?|years?)$", "", text.strip())) or None
    except UsageError:
        raise UsageError(f"The age must be a number of years, not {text!r}") from None
