"""The patient on the percentile curves."""

import math

from PIL import Image, ImageDraw

from cacscore.report.pictures import font
from cacscore.result import Result
from cacscore.risk import hoff, mesa

_WIDTH, _HEIGHT = 1000, 600
_LEFT, _RIGHT, _TOP, _BOTTOM = 110, 905, 30, 510
_TICKS = (0, 1, 10, 100, 1000, 10_000)
_INK, _FAINT, _PATIENT = "#1c2126", "#d9dde1", "#D55E00"


def percentile_chart(result: Result) -> tuple[str, Image.Image] | None:
    """A title and a picture: MESA's curves where they apply, and else Hoff's."""
    risk = result.risk
    if not (risk.age and risk.sex and risk.hoff_band):
        return None
    people = "men" if risk.sex == "male" else "women"
    if risk.ethnicity and risk.mesa_percentile is not None:
        title = f"MESA percentiles, {risk.ethnicity.capitalize()} {people}"
        rows = mesa.percentile_table(risk.ethnicity, risk.sex)
        curves = {age: row[1:] for age, row in enumerate(rows, start=mesa.AGES[0])}
    else:
        title = f"Hoff percentiles, {people}"
        curves = {
            age: list(hoff.cut_offs(age, risk.sex)) for age in range(hoff.AGES[0], hoff.AGES[1] + 1)
        }
    youngest, oldest = min(curves), max(curves)

    def place(age: float, score: float) -> tuple[float, float]:
        height = min(math.log1p(score) / math.log1p(_TICKS[-1]), 1)
        return _LEFT + (_RIGHT - _LEFT) * (age - youngest) / (oldest - youngest), _BOTTOM - (
            _BOTTOM - _TOP
        ) * height

    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw, letters = ImageDraw.Draw(picture), font(26)
    for score in _TICKS:
        draw.line([place(youngest, score), place(oldest, score)], _FAINT, 2)
        draw.text((_LEFT - 12, place(youngest, score)[1]), f"{score:,}", _INK, letters, anchor="rm")
    for age in range(math.ceil(youngest / 10) * 10, oldest + 1, 10):
        draw.text((place(age, 0)[0], _BOTTOM + 14), str(age), _INK, letters, anchor="mt")
    draw.text(
        (_WIDTH / 2, _HEIGHT - 8),
        "Age in years (Agatston score at left)",
        _INK,
        letters,
        anchor="md",
    )
    label_y = float(_HEIGHT)
    for column, rank in enumerate(mesa.RANKS):
        points = [place(age, scores[column]) for age, scores in curves.items()]
        draw.line(points, "#5a636c", 5 if rank == 50 else 3, joint="curve")
        label_y = min(points[-1][1], label_y - 27)
        draw.text((_RIGHT + 14, label_y), f"{rank}th", _INK, letters, anchor="lm")
    x, y = place(int(risk.age), result.total.agatston)
    draw.circle((x, y), 13, _PATIENT, "white", 3)
    side = -1 if x > _WIDTH / 2 else 1
    draw.text(
        (x + 20 * side, y - 14),
        "This patient",
        _PATIENT,
        letters,
        anchor="rm" if side < 0 else "lm",
        stroke_width=4,
        stroke_fill="white",
    )
    return title, picture.quantize(64, Image.Quantize.FASTOCTREE)
