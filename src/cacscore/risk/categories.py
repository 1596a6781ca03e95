"""Categories of the total Agatston score. Scores are rounded as they are shown, to one decimal."""

from bisect import bisect_right

CAC_DRS = ("A0", "A1", "A2", "A3")


def cac_drs(agatston: float) -> str:
    """Hecht et al. 2018: 0, 1 to 99, 100 to 299, and 300 or more. Any calcium is at least A1."""
    return CAC_DRS[1 + bisect_right((100, 300), round(agatston, 1)) if agatston else 0]
