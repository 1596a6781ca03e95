"""Percentile bands by age and sex, from Hoff et al., Am J Cardiol 2001;87:1335-9."""

from bisect import bisect_right

BANDS = (
    "no calcium",
    "below 25th",
    "25th to 50th",
    "50th to 75th",
    "75th to 90th",
    "90th or above",
)
AGES = (30, 90)
# By the last age of each group: the scores at the 25th, 50th, 75th and 90th percentile.
_CUT_OFFS = {
    "male": {
        39: (0, 1, 3, 14),
        44: (0, 1, 9, 59),
        49: (0, 3, 36, 154),
        54: (1, 15, 103, 332),
        59: (4, 48, 215, 554),
        64: (13, 113, 410, 994),
        69: (32, 180, 566, 1299),
        74: (64, 310, 892, 1774),
        90: (166, 473, 1071, 1982),
    },
    "female": {
        39: (0, 0, 1, 3),
        44: (0, 0, 1, 4),
        49: (0, 0, 2, 22),
        54: (0, 0, 5, 55),
        59: (0, 1, 23, 121),
        64: (0, 3, 57, 193),
        69: (1, 24, 145, 410),
        74: (3, 52, 210, 631),
        90: (9, 75, 241, 709),
    },
}


def hoff_band(agatston: float, age: float, sex: str) -> str | None:
    """None outside the cohort's ages. A zero has no rank, since many cut-offs are zero too."""
    if not AGES[0] <= age < AGES[1] + 1:
        return None
    if not agatston:
        return BANDS[0]
    return BANDS[1 + bisect_right(cut_offs(age, sex), round(agatston, 1))]


def cut_offs(age: float, sex: str) -> tuple[int, ...]:
    return next(scores for last_age, scores in _CUT_OFFS[sex].items() if int(age) <= last_age)
