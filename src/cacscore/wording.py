"""The words and number formats that every output shares."""

from cacscore.result import Result
from cacscore.scoring.measure import Score

NOT_A_DEVICE = "Research software, not a medical device."
NOT_ASSESSED = "not assessed"
NAMES = {
    "LM": "Left main",
    "LAD": "LAD",
    "LCX": "LCX",
    "RCA": "RCA",
    "LM_LAD": "Left main + LAD",
    "coronary": "Vessel not named",
    "ascending_aorta": "Ascending aorta",
    "descending_aorta": "Descending aorta",
    "aortic_valve": "Aortic valve",
    "mitral_annulus": "Mitral annulus",
    "hardware": "Hardware",
}


def number(value: float) -> str:
    """One decimal, but never a zero for something that is there."""
    return "<0.1" if 0 < value < 0.05 else f"{value:.1f}"


def qualifiers(result: Result) -> list[str]:
    flags = {"incomplete": result.incomplete, "estimate": result.estimate}
    return [word for word, holds in flags.items() if holds]


def coronary_rows(result: Result) -> dict[str, Score | None]:
    """Rows that add up to the total: the left main and LAD apart where known, else together."""
    vessels: dict[str, Score | None] = dict(result.vessels)
    together = vessels.pop("LM_LAD")
    if together and not (vessels["LM"] and vessels["LAD"]):
        vessels = {"LM_LAD": together, "LCX": vessels["LCX"], "RCA": vessels["RCA"]}
    return vessels | ({"coronary": result.unassigned} if result.unassigned else {})
