"""Age and sex as headers and people write them."""

import re

from cacscore.errors import UsageError

_SEXES = {
    "m": "male",
    "male": "male",
    "man": "male",
    "f": "female",
    "female": "female",
    "woman": "female",
}
_UNKNOWN = ("", "na", "n/a", "nan", "null", "none", "unknown", "u", "o", "other", "-", "?")
_AGE = re.compile(r"(\d{1,3}(?:[.,]\d+)?) ?(?:y|yrs?|years?)?")
_MAX_AGE = 120


def parse_sex(text: str) -> str | None:
    """Numbers are refused, because data sets disagree on whether 1 is male."""
    word = text.strip().lower()
    if word not in _SEXES and word not in _UNKNOWN:
        raise UsageError(f"The sex must be male or female, not {text!r}")
    return _SEXES.get(word)


def parse_age(text: str) -> float | None:
    word = text.strip().lower()
    if word in _UNKNOWN:
        return None
    if not (match := _AGE.fullmatch(word)) or (age := float(match[1].replace(",", "."))) > _MAX_AGE:
        raise UsageError(f"The age must be a number of years up to {_MAX_AGE}, not {text!r}")
    return age or None
