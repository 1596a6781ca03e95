"""Finds where the user and the header, or two parts of the header, disagree."""

from cacscore.scan import Scan
from cacscore.settings import Settings

# A birthday may fall between a visit and its scan.
AGE_TOLERANCE_YEARS = 2.0
_GATING = {True: "gated", False: "ungated", None: None}


def find_contradictions(scan: Scan, settings: Settings) -> tuple[str, ...]:
    """As warnings. A manifest whose rows have slipped shows in no other way."""
    acquisition, identity = scan.acquisition, scan.identity
    numbers = {
        "age": (settings.age, identity.age, AGE_TOLERANCE_YEARS),
        "tube voltage": (settings.kvp, acquisition.kvp, 0.5),
        "slice thickness": (settings.thickness_mm, acquisition.thickness_mm, 0.05),
    }
    words = {
        "sex": (settings.sex, identity.sex),
        "scan": (_GATING[settings.gated], _GATING[acquisition.gated]),
    } | {
        name: (f"{given:g}", f"{own:g}")
        for name, (given, own, tolerance) in numbers.items()
        if given and own and abs(given - own) > tolerance
    }
    warnings = [
        f"The {name} is taken to be {given}, as stated, though the header says {own}."
        for name, (given, own) in words.items()
        if given and own and given != own
    ]
    by_dates = scan.dicom.age_by_dates if scan.dicom and settings.age is None else None
    if by_dates and identity.age and abs(by_dates - identity.age) > AGE_TOLERANCE_YEARS:
        warnings.append(
            f"The header's age of {identity.age:g} is used, though its dates give {by_dates:g}. "
            "State the right one with --age."
        )
    if scan.rival_images:
        warnings.append(
            f"Images left out, as second pictures of a place in the series: {scan.rival_images}."
        )
    return tuple(warnings)
