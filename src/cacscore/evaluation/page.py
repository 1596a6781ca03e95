"""The evaluation as one self-contained HTML page."""

import io

import numpy as np
from matplotlib.figure import Figure

from cacscore import wording as general_wording
from cacscore.evaluation import wording
from cacscore.evaluation.evaluation import Evaluation
from cacscore.evaluation.figures import score_pairs
from cacscore.evaluation.statistics import Agreement
from cacscore.pages import data_uri, render

_INK, _GUIDE = "#0072B2", "#777777"


def encode_page(evaluation: Evaluation) -> bytes:
    names = {"noise": "Noise and other", **general_wording.NAMES}
    plots = {
        names[part]: data_uri("image/svg+xml", _plot(evaluation, part, by_score))
        for part, by_score in evaluation.overall.agreement.items()
        if by_score
    }
    columns = {
        name: wording.summary_cells(figures, with_intervals=True)
        for name, figures in wording.columns(evaluation, list(evaluation.subgroups)).items()
    }
    return render(
        "evaluation.html",
        evaluation=evaluation,
        figures=evaluation.overall,
        columns=columns,
        plots=plots,
        names=names | wording.SCORE_NAMES,
        shown=wording.shown,
    )


def _plot(evaluation: Evaluation, part: str, by_score: dict[str, Agreement]) -> bytes:
    """Found against reference above, and Bland-Altman below."""
    figure = Figure(figsize=(3.4 * len(by_score), 5.6), layout="constrained")
    axes = figure.subplots(2, len(by_score), squeeze=False)
    for (score, agreement), (scatter, differences) in zip(by_score.items(), axes.T, strict=True):
        reference, found = np.transpose(score_pairs(evaluation.cases, part, score))
        scatter.axline((0, 0), slope=1, color=_GUIDE, linewidth=0.8)
        scatter.plot(reference, found, "o", color=_INK, alpha=0.7)
        scatter.set(title=wording.SCORE_NAMES[score], xlabel="Reference", ylabel="Found")
        differences.axhline(agreement.bias, color=_GUIDE, linewidth=0.8)
        for limit in agreement.limits or ():
            differences.axhline(limit, color=_GUIDE, linewidth=0.8, linestyle="--")
        differences.plot((reference + found) / 2, found - reference, "o", color=_INK, alpha=0.7)
        differences.set(xlabel="Mean", ylabel="Found less reference")
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()
