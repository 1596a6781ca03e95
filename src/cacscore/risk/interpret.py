"""What a score means for this patient, and why some of it cannot be said."""

from dataclasses import asdict, replace

from cacscore.labels import VESSELS, HardwareKind
from cacscore.result import Result, Risk
from cacscore.risk import categories, hoff, mesa

NONE_DETECTED = "none detected; small amounts not excluded"
_NEEDING_STANDARD_SCAN = (
    "hoff_band",
    "mesa_percentile",
    "arterial_age",
    "ten_year_risk_percent",
    "aortic_stenosis",
)


def interpret(result: Result) -> Risk:
    settings, agatston = result.provenance.settings, result.total.agatston
    risk = Risk(
        age=result.scan.age if settings.age is None else settings.age,
        sex=settings.sex or result.scan.sex,
        ethnicity=settings.ethnicity,
        estimated=result.estimate,
    )
    if result.incomplete:
        return replace(
            risk,
            withheld=dict.fromkeys(
                ("category", *_NEEDING_STANDARD_SCAN), "the score is incomplete"
            ),
        )
    grade, count = categories.cac_drs(agatston), _vessel_count(result)
    risk = replace(
        risk,
        category=f"{grade}/N{count}" if count and agatston else grade,
        cac_drs=grade,
        vessel_count=count,
        severity=NONE_DETECTED
        if result.estimate and not agatston
        else categories.severity(agatston),
    )
    if result.estimate:
        return replace(
            risk, withheld=dict.fromkeys(_NEEDING_STANDARD_SCAN, "the score is an estimate")
        )
    return _with_valve(_with_ranks(risk, result), result)


def _vessel_count(result: Result) -> int | None:
    scores = [result.vessels[vessel.key] for vessel in VESSELS]
    if result.unassigned or not all(scores):
        return None
    return sum(score.lesion_count > 0 for score in scores if score)


def _with_ranks(risk: Risk, result: Result) -> Risk:
    agatston, factors = result.total.agatston, result.provenance.settings.risk_factors
    age, sex, ethnicity = risk.age, risk.sex, risk.ethnicity
    risk = replace(risk, arterial_age=round(mesa.arterial_age(agatston), 1))
    if not age or not sex:
        reason = (
            " and ".join(name for name, value in {"age": age, "sex": sex}.items() if not value)
            + " not known"
        )
        return _withhold(risk, reason, "hoff_band", "mesa_percentile", "ten_year_risk_percent")
    if band := hoff.hoff_band(agatston, age, sex):
        risk = replace(risk, hoff_band=band)
    else:
        risk = _withhold(risk, _outside(age, hoff.AGES), "hoff_band")
    if not mesa.AGES[0] <= int(age) <= mesa.AGES[1]:
        return _withhold(risk, _outside(age, mesa.AGES), "mesa_percentile", "ten_year_risk_percent")
    if not ethnicity or ethnicity == "other":
        reason = "MESA has no figures for this ethnicity" if ethnicity else "ethnicity not given"
        return _withhold(risk, reason, "mesa_percentile", "ten_year_risk_percent")
    rank = mesa.percentile(agatston, age, sex, ethnicity)
    risk = replace(risk, mesa_percentile=">90" if rank is None else rank)
    lacking = [name for name, value in asdict(factors).items() if value is None]
    if lacking:
        named = "risk factors" if len(lacking) > 3 else ", ".join(lacking).replace("_", " ")
        return _withhold(risk, f"{named} not given", "ten_year_risk_percent")
    if (factors.hdl_mg_dl or 0) >= (factors.cholesterol_mg_dl or 0):
        return _withhold(risk, "HDL is not below the total cholesterol", "ten_year_risk_percent")
    with_score, without = (
        round(mesa.ten_year_risk_percent(score, age, sex, ethnicity, factors), 2)
        for score in (agatston, None)
    )
    return replace(risk, ten_year_risk_percent=with_score, risk_without_calcium_percent=without)


def _with_valve(risk: Risk, result: Result) -> Risk:
    valve = result.extracoronary["aortic_valve"]
    if valve is None:
        return _withhold(risk, "the valve was not assessed", "aortic_stenosis")
    if any(item.kind == HardwareKind.PROSTHETIC_VALVE for item in result.hardware):
        return _withhold(risk, "there is a prosthetic valve", "aortic_stenosis")
    if not risk.sex:
        return _withhold(risk, "sex not known", "aortic_stenosis")
    return replace(risk, aortic_stenosis=categories.valve_grade(valve.agatston, risk.sex))


def _outside(age: float, ages: tuple[int, int]) -> str:
    return f"age {age:g} is outside {ages[0]} to {ages[1]}"


def _withhold(risk: Risk, reason: str, *names: str) -> Risk:
    return replace(risk, withheld=risk.withheld | dict.fromkeys(names, reason))
