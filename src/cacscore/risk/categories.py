"""Categories of Agatston scores. Scores are rounded as they are shown, to one decimal."""

from bisect import bisect_left, bisect_right

CAC_DRS = ("A0", "A1", "A2", "A3")
SEVERITIES = (
    "no coronary calcium",
    "minimal (up to 10)",
    "mild (over 10 to 100)",
    "moderate (over 100 to 400)",
    "severe (over 400 to 1000)",
    "severe (over 1000)",
)
_VALVE_GRADES = ("unlikely", "indeterminate", "likely", "very likely")
_VALVE_BOUNDS = {"male": (1600, 2000, 3000), "female": (800, 1200, 1600)}


def cac_drs(agatston: float) -> str:
    """Hecht et al. 2018: 0, 1 to 99, 100 to 299, and 300 or more. Any calcium is at least A1."""
    return CAC_DRS[1 + bisect_right((100, 300), round(agatston, 1)) if agatston else 0]


def severity(agatston: float) -> str:
    """Rumberger's scale with a top band. Each band includes its upper bound."""
    return SEVERITIES[1 + bisect_left((10, 100, 400, 1000), round(agatston, 1)) if agatston else 0]


def valve_grade(agatston: float, sex: str) -> str:
    """How likely severe aortic stenosis is, from the valve's Agatston score."""
    return _VALVE_GRADES[bisect_right(_VALVE_BOUNDS[sex], round(agatston, 1))]
