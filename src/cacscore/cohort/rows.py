"""A result as a row of the cohort's tables."""

from cacscore.labels import EXTRACORONARY_LABELS, VESSELS, Label
from cacscore.result import Result

Cell = str | float | int | bool | None

_AMOUNTS = {"agatston": float, "volume_mm3": float, "mass_mg": float, "lesion_count": int}
_PARTS = [label.key for label in (*VESSELS, Label.LM_LAD, *EXTRACORONARY_LABELS)]
SCORE_COLUMNS: dict[str, type] = {
    "scan": str,
    "status": str,
    "reason": str,
    "agatston": float,
    **dict.fromkeys(("study_uid", "series_uid", "date", "patient_id"), str),
    **_AMOUNTS,
    **{f"{part}_{amount}": kind for part in _PARTS for amount, kind in _AMOUNTS.items()},
    "category": str,
    "estimate": bool,
    "protocol": str,
    "threshold_hu": float,
    "complete": bool,
    "overridden": str,
    "mass_calibrated": bool,
    "noise_hu": float,
    "age": float,
    **dict.fromkeys(("sex", "hoff_band", "mesa_percentile"), str),
    **dict.fromkeys(("arterial_age", "ten_year_risk_percent"), float),
    "review_state": str,
    "doubtful_lesions": int,
    **dict.fromkeys(("method", "model_hash", "warnings", "folder"), str),
    "possible_lesions": int,
}
LESION_COLUMNS = (
    "scan",
    "id",
    "location",
    "agatston",
    "volume_mm3",
    "mass_mg",
    "peak_hu",
    "x_mm",
    "y_mm",
    "z_mm",
    "confidence",
    "doubts",
)


def score_cells(result: Result) -> dict[str, Cell]:
    scan, risk = result.scan, result.risk
    by_network = result.provenance.method == "network"
    parts = {**result.vessels, **result.extracoronary}
    return {
        **{amount: getattr(result.total, amount) for amount in _AMOUNTS},
        **{
            f"{part}_{amount}": getattr(parts[part], amount, None)
            for part in _PARTS
            for amount in _AMOUNTS
        },
        **{
            name: getattr(scan, name)
            for name in ("study_uid", "series_uid", "date", "patient_id", "noise_hu")
        },
        **{
            name: getattr(risk, name)
            for name in (
                "category",
                "age",
                "sex",
                "hoff_band",
                "arterial_age",
                "ten_year_risk_percent",
            )
        },
        "mesa_percentile": None if risk.mesa_percentile is None else str(risk.mesa_percentile),
        "estimate": result.estimate,
        "protocol": scan.protocol.status,
        "threshold_hu": result.provenance.convention.threshold_hu,
        "complete": not result.incomplete,
        "overridden": " ".join(result.overridden),
        "mass_calibrated": result.mass_calibrated,
        "review_state": result.review.state,
        "doubtful_lesions": len(result.review.doubtful_lesions),
        "possible_lesions": len(result.review.possible_lesions) if by_network else None,
        "method": result.provenance.method,
        "model_hash": result.provenance.model_hash,
        "warnings": " ".join(result.warnings),
    }


def lesion_cells(name: str, result: Result) -> list[dict[str, Cell]]:
    return [
        {column: getattr(lesion, column, None) for column in LESION_COLUMNS}
        | dict(zip(("x_mm", "y_mm", "z_mm"), lesion.centre_mm, strict=True))
        | {"scan": name, "doubts": ", ".join(lesion.doubts)}
        for lesion in result.lesions
    ]


def rounded(cell: Cell) -> Cell:
    return round(cell, 3) if isinstance(cell, float) else None if cell == "" else cell


def for_spreadsheet(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return rounded(cell)
