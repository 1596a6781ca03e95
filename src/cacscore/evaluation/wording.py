"""How the terminal and the page name and format the figures."""

from collections.abc import Collection

from cacscore.evaluation.evaluation import Evaluation
from cacscore.evaluation.figures import Figures

DETECTION = {
    "lesion_sensitivity": ("Lesion sensitivity", ".1%"),
    "false_positives_per_scan": ("False positives per scan", ".2f"),
    "errors_per_scan": ("Errors per scan", ".2f"),
    "volume_f1": ("Volume F1", ".3f"),
    "vessel_agreement": ("Vessel agreement", ".1%"),
    "candidate_sensitivity": ("Candidate sensitivity", ".1%"),
    "candidate_specificity": ("Candidate specificity", ".2%"),
    "candidate_accuracy": ("Candidate accuracy", ".2%"),
    "false_candidates_per_scan": ("False candidates per scan", ".2f"),
}
SCORE_NAMES = {"agatston": "Agatston", "volume_mm3": "Volume, mm3", "mass_mg": "Mass, mg"}


def shown(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def columns(evaluation: Evaluation, groupings: Collection[str]) -> dict[str, Figures]:
    subgroups = {
        value if column == "gated" else f"{column}: {value}": figures
        for column, by_value in evaluation.subgroups.items()
        if column in groupings
        for value, figures in by_value.items()
    }
    return {"all": evaluation.overall} | subgroups


def summary_cells(figures: Figures, *, with_intervals: bool) -> dict[str, str]:
    zero_scans = figures.zero.counts[0] if figures.zero else [0]
    cells = {
        "Scans": str(figures.scans),
        "Refused": str(figures.refused),
        "Lesions found": f"{figures.counts.lesions_found} of {figures.counts.reference_lesions}",
    }
    for name, (title, spec) in DETECTION.items():
        cells[title] = shown(figures.detection[name], spec)
        if with_intervals and name in figures.intervals:
            cells[title] += " ({} to {})".format(
                *(format(end, spec) for end in figures.intervals[name])
            )
    return cells | {"Zero scans scored zero": f"{zero_scans[0]} of {sum(zero_scans)}"}
