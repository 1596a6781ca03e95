"""The report's first screen as one picture, for viewers that show neither SR nor PDF."""

import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from PIL import Image, ImageDraw, ImageFont

from cacscore import wording
from cacscore.report.colours import COLOUR_OF_KEY
from cacscore.report.content import ReportContent
from cacscore.report.pdf import latin

_WIDTH, _MAX_HEIGHT, _MARGIN = 1024, 4096, 36
_AMBER = "#F0C050"


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own has no accented letters. This one is a tenth wider."""
    return ImageFont.truetype(str(files("reportlab") / "fonts" / "Vera.ttf"), 0.9 * size)


class _Sheet:
    def __init__(self) -> None:
        self.picture = Image.new("RGB", (_WIDTH, _MAX_HEIGHT))
        self.draw, self.y = ImageDraw.Draw(self.picture), _MARGIN

    def write(self, text: str, size: int = 21, colour: str = "white", gap: int = 6) -> None:
        text = latin(text)
        for letters in range(1900 // size, 0, -4):  # Capitals and digits are wider than prose.
            lines = textwrap.wrap(text, letters)
            if all(_font(size).getlength(line) < _WIDTH - 2 * _MARGIN for line in lines):
                break
        for line in lines:
            self.draw.text((_MARGIN, self.y), line, colour, _font(size))
            self.y += round(size * 1.3)
        self.y += gap

    def write_row(self, key: str, name: str, cells: Sequence[str]) -> None:
        if key in COLOUR_OF_KEY:
            self.draw.circle((_MARGIN + 8, self.y + 13), 8, COLOUR_OF_KEY[key])
        self.draw.text(
            (_MARGIN + 26, self.y), name, "white", _font(21), stroke_width=0.6 * (key == "total")
        )
        for column, cell in enumerate(cells):
            self.draw.text((540 + 148 * column, self.y), cell, "white", _font(21), anchor="ra")
        self.y += 30

    def finished(self) -> Image.Image:
        self.write(wording.NOT_A_DEVICE, 18, "#aab2ba")
        return self.picture.crop((0, 0, _WIDTH, min((self.y + _MARGIN) // 2 * 2, _MAX_HEIGHT)))


def summary_picture(content: ReportContent) -> Image.Image:
    result, sheet = content.result, _Sheet()
    sheet.write("   ".join(f"{name} {value}" for name, value in wording.identity(result).items()))
    sheet.write(wording.headline(result), 42)
    sheet.write(wording.category(result), 28, gap=14)
    for limit in wording.limits(result):
        sheet.write(limit, colour=_AMBER)
    for name, value in wording.interpretation(result).items():
        sheet.write(f"{name}: {value}", gap=0)
    sheet.write(wording.review_state(result), gap=16)
    sheet.write_row("", "", wording.score_columns(result))
    for row in wording.coronary_rows(result):
        sheet.write_row(row.key, row.name, row.cells)
    if wording.other_rows(result):
        sheet.write(wording.NOT_IN_TOTAL, colour="#aab2ba", gap=3)
    for row in wording.other_rows(result):
        sheet.write_row(row.key, row.name, row.cells)
    sheet.write(f"* {note}" if (note := wording.mass_note(result)) else "", 18, gap=14)
    views = [picture.copy() for picture in content.overviews.values()]
    for column, view in enumerate(views):
        view.thumbnail((460, 400))
        sheet.picture.paste(view, (_MARGIN + 484 * column, sheet.y))
    sheet.y += max(view.height for view in views) + 14
    return sheet.finished()


def notice_picture(title: str, sentences: Sequence[str]) -> Image.Image:
    sheet = _Sheet()
    sheet.write(title, 42, _AMBER, gap=16)
    for sentence in sentences:
        sheet.write(sentence, 24)
    return sheet.finished()
