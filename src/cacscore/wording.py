"""The words and number formats that every output shares."""

from collections.abc import Mapping
from dataclasses import dataclass

from cacscore.labels import Label
from cacscore.result import Result, VesselScore
from cacscore.scoring.measure import Score

NOT_A_DEVICE = "Research software, not a medical device."
NOT_IN_TOTAL, POSSIBLE = "Not in the total", "Possible lesions, not counted"
_POSSIBLE_LISTED = 12
NOT_ASSESSED = "not assessed"
MASS_WARNING = "The mass is uncalibrated"
NAMES = {
    "LM": "Left main",
    "LAD": "LAD",
    "LCX": "LCX",
    "RCA": "RCA",
    "LM_LAD": "Left main + LAD",
    "coronary": "Vessel not named",
    "total": "Total coronary",
    "ascending_aorta": "Ascending aorta",
    "descending_aorta": "Descending aorta",
    "aortic_valve": "Aortic valve",
    "mitral_annulus": "Mitral annulus",
    "hardware": "Hardware",
}


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    cells: tuple[str, ...]


def number(value: float) -> str:
    """One decimal, but never a zero for something that is there."""
    return "<0.1" if 0 < value < 0.05 else f"{value:.1f}"


def qualifiers(result: Result) -> list[str]:
    flags = {"incomplete": result.incomplete, "estimate": result.estimate}
    return [word for word, holds in flags.items() if holds]


def headline(result: Result) -> str:
    words = ", ".join(qualifiers(result))
    return f"Agatston score {number(result.total.agatston)}" + f" ({words})" * bool(words)


def category(result: Result) -> str:
    risk = result.risk
    if not risk.category:
        return f"No category: {risk.withheld['category']}"
    return f"{'Estimated ' * risk.estimated}CAC-DRS {risk.category}, {risk.severity}"


def identity(result: Result) -> dict[str, str]:
    scan, risk = result.scan, result.risk
    always = {
        "Patient ID": scan.patient_id,
        "Accession": scan.accession_number,
        "Study date": scan.date,
    }
    known = {
        "Name": scan.patient_name,
        "Born": scan.birth_date,
        "Age": risk.age and f"{risk.age:g}",
        "Sex": risk.sex,
    }
    return {name: value or "not stated" for name, value in always.items()} | {
        name: value for name, value in known.items() if value
    }


def interpretation(result: Result) -> dict[str, str]:
    """Each figure, or why it is not given. Those withheld for one reason share a line."""
    risk = result.risk
    rank, ten_years = risk.mesa_percentile, risk.ten_year_risk_percent
    lines = {
        "hoff_band": ("Hoff percentile", risk.hoff_band),
        "mesa_percentile": (
            "MESA percentile",
            "above 90"
            if rank == ">90"
            else "no calcium"
            if rank == 0
            else rank and f"about {rank}",
        ),
        "arterial_age": ("Arterial age", risk.arterial_age and f"{risk.arterial_age:.0f} years"),
        "ten_year_risk_percent": (
            "MESA 10-year risk",
            ten_years
            and f"{ten_years:.1f}% ({risk.risk_without_calcium_percent:.1f}% without the score)",
        ),
        "aortic_stenosis": (
            "Aortic valve calcium",
            risk.aortic_stenosis and f"severe stenosis {risk.aortic_stenosis}",
        ),
    }
    reasons = [risk.withheld[key] for key in lines if key in risk.withheld]
    if len(reasons) == len(lines):
        return {"Percentiles and risk": f"not shown ({reasons[0]})"}
    return {
        name: str(value) if value else f"not shown ({risk.withheld[key]})"
        for key, (name, value) in lines.items()
    }


def review_state(result: Result) -> str:
    review = result.review
    if review.state == "reviewed" and review.automatic_total:
        return (
            f"Reviewed by {review.reviewer} on {(review.time or '')[:10]}. "
            f"Before review the score was {number(review.automatic_total.agatston)}."
        )
    origin = "From a given mask" if result.provenance.method == "mask" else "Automatic result"
    return f"{origin}, not reviewed."


def limits(result: Result) -> list[str]:
    return [warning for warning in result.warnings if not warning.startswith(MASS_WARNING)]


def possible_lesions(result: Result) -> list[str]:
    """Where to find the largest in a viewer."""
    possible = sorted(result.review.possible_lesions, key=lambda each: -each.volume_mm3)
    lines = [
        f"{NAMES[each.location]}, {number(each.volume_mm3)} mm3, at "
        + "x = {:.1f}, y = {:.1f}, z = {:.1f} mm".format(*each.point_mm)
        for each in possible[:_POSSIBLE_LISTED]
    ]
    rest = len(possible) - len(lines)
    return lines + [f"And {rest} smaller ones."] * bool(rest)


def mass_note(result: Result) -> str | None:
    return next((warning for warning in result.warnings if warning.startswith(MASS_WARNING)), None)


def score_columns(result: Result) -> list[str]:
    return ["Agatston", "Volume mm3", "Mass mg" + "*" * (not result.mass_calibrated), "Lesions"]


def additive_vessels[T](by_vessel: Mapping[str, T | None]) -> dict[str, T | None]:
    """The left main and the LAD are apart where that is known, and else together."""
    vessels = dict(by_vessel)
    together = vessels.pop("LM_LAD")
    if together and not (vessels.get("LM") and vessels.get("LAD")):
        return {"LM_LAD": together} | {key: vessels[key] for key in ("LCX", "RCA")}
    return {key: vessels[key] for key in ("LM", "LAD", "LCX", "RCA")}


def coronary_parts(result: Result) -> dict[str, Score | None]:
    """The scores that add up to the total."""
    unnamed = {"coronary": result.unassigned} if result.unassigned else {}
    return {**additive_vessels(result.vessels), **unnamed}


def coronary_rows(result: Result) -> list[Row]:
    scores = coronary_parts(result) | {"total": result.total}
    return [_row(key, score) for key, score in scores.items()]


def other_rows(result: Result) -> list[Row]:
    scores = result.extracoronary
    return [_row(key, score) for key, score in scores.items()] if any(scores.values()) else []


def legend(result: Result) -> dict[str, str]:
    """A name for each colour in the pictures, by the key of a label that has it."""
    present = {lesion.location for lesion in result.lesions}
    names = {key: NAMES[key] for key in NAMES if key in present - set(result.extracoronary)}
    if present & set(result.extracoronary):
        names[Label.ASCENDING_AORTA.key] = "Aorta and valves"
    return names | ({"hardware": NAMES["hardware"]} if result.hardware else {})


def _row(key: str, score: Score | None) -> Row:
    name = NAMES[key]
    if score is None:
        return Row(key, name, (NOT_ASSESSED,))
    if isinstance(score, VesselScore) and score.hardware:
        name += f" ({', '.join(score.hardware)})"
    amounts = (score.agatston, score.volume_mm3, score.mass_mg)
    return Row(key, name, (*map(number, amounts), str(score.lesion_count)))
