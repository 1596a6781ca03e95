"""Percentile, arterial age and ten-year risk from the Multi-Ethnic Study of Atherosclerosis.

McClelland et al.: Circulation 2006;113:30-7, Am J Cardiol 2009;103:59-63 and JACC 2015;66:1643-53.
"""

import json
import math
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from cacscore.patient import RiskFactors

AGES = (45, 84)
RANKS = (25, 50, 75, 90)
# With the calcium score in the model, and without.
_COEFFICIENTS = {
    "age": (0.0172, 0.0455),
    "male": (0.4079, 0.7496),
    "chinese": (-0.3475, -0.5055),
    "black": (0.0353, -0.2111),
    "hispanic": (-0.0222, -0.1900),
    "diabetes": (0.3892, 0.5168),
    "smoker": (0.3717, 0.4732),
    "cholesterol_mg_dl": (0.0043, 0.0053),
    "hdl_mg_dl": (-0.0114, -0.0140),
    "lipid_medication": (0.1206, 0.2473),
    "systolic_mmhg": (0.0066, 0.0085),
    "pressure_medication": (0.2278, 0.3381),
    "family_history": (0.3239, 0.4522),
    "log_calcium": (0.2743, 0.0),
}
_BASELINE_SURVIVAL = (0.99833, 0.99963)


@cache
def percentile_table(ethnicity: str, sex: str) -> list[list[int]]:
    """For each age from 45: the percentage with any calcium, and the scores at `RANKS`."""
    tables = json.loads(Path(__file__).with_name("mesa_percentiles.json").read_bytes())
    return list(tables[f"{ethnicity} {sex}"])


def percentile(agatston: float, age: float, sex: str, ethnicity: str) -> int | None:
    """Interpolated in the square root of the score. None means above the 90th."""
    with_calcium, *scores = percentile_table(ethnicity, sex)[int(age) - AGES[0]]
    if not agatston:
        return 0
    agatston = round(agatston, 1)
    if agatston > scores[-1]:
        return None
    points = [
        (0, 100 - with_calcium),
        *(point for point in zip(scores, RANKS, strict=True) if point[0]),
    ]
    return round(
        float(
            np.interp(
                math.sqrt(agatston), [math.sqrt(s) for s, _ in points], [r for _, r in points]
            )
        )
    )


def arterial_age(agatston: float) -> float:
    return 39.1 + 7.25 * math.log1p(agatston)


def ten_year_risk_percent(
    agatston: float | None, age: float, sex: str, ethnicity: str, factors: RiskFactors
) -> float:
    """Of coronary heart disease. Without a score it is the risk from the other factors alone."""
    model = int(agatston is None)
    values = asdict(factors) | {
        "age": age,
        sex: 1,
        ethnicity: 1,
        "log_calcium": math.log1p(agatston or 0),
    }
    weighted = sum(pair[model] * values.get(term, 0) for term, pair in _COEFFICIENTS.items())
    return 100 * (1 - math.pow(_BASELINE_SURVIVAL[model], math.exp(weighted)))
