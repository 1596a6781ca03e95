"""The report as a PDF of one or two pages."""

import io
from html import escape
from typing import Any

from PIL import Image
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from cacscore import wording
from cacscore.report.colours import COLOUR_OF_KEY
from cacscore.report.content import LesionCard, ReportContent
from cacscore.report.pictures import encode_picture

_MARGIN = 40
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN - 12, A4[1] - 2 * _MARGIN - 12
_CARDS_PER_ROW, _MAX_CARDS = 6, 30
_TIGHT: list[Any] = [
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("LEFTPADDING", (0, 0), (-1, -1), 0),
    ("TOPPADDING", (0, 0), (-1, -1), 1.5),
    ("BOTTOMPADDING", (0, 0), (-1, -1), 1.5),
]


def encode_pdf(content: ReportContent) -> bytes:
    identity = latin(
        ", ".join(f"{name} {value}" for name, value in wording.identity(content.result).items())
    )

    def footer(canvas: Canvas, _document: object) -> None:
        canvas.setFont("Helvetica", 7.5)
        canvas.drawString(_MARGIN + 6, 30, _cut_to_fit(identity, 7.5))
        canvas.drawString(_MARGIN + 6, 20, f"{wording.NOT_A_DEVICE} Page {canvas.getPageNumber()}.")

    pages = [_summary(content), _lesions(content) + _possible(content) + _settings(content)]
    if not content.cards:
        pages = [pages[0] + pages[1]]
    stream = io.BytesIO()
    margins: dict[str, Any] = dict.fromkeys(
        ("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN
    )
    document = platypus.SimpleDocTemplate(
        stream, pagesize=A4, title="Coronary artery calcium", author="cacscore", **margins
    )
    # Each page shrinks to fit, so that no report runs to a third.
    fitted = [platypus.KeepInFrame(_WIDTH, _HEIGHT, page, mode="shrink") for page in pages]
    document.build(
        [fitted[0], *([platypus.PageBreak(), fitted[1]] if fitted[1:] else [])], footer, footer
    )
    return stream.getvalue()


def latin(text: str) -> str:
    """The built-in fonts lack other scripts, and blanks would make two patient IDs look alike."""
    return text.encode("cp1252", "backslashreplace").decode("cp1252")


def _cut_to_fit(text: str, size: float) -> str:
    text = text[:200]
    while stringWidth(text, "Helvetica", size) > _WIDTH:
        text = text[:-1]
    return text


def _text(
    text: str, size: float = 9, *, bold: bool = False, key: str = "", **style: Any
) -> platypus.Paragraph:
    dot = (
        f'<font name="ZapfDingbats" color="{COLOUR_OF_KEY[key]}">\u25cf</font> '
        if key in COLOUR_OF_KEY
        else ""
    )
    face = "Helvetica-Bold" if bold else "Helvetica"
    return platypus.Paragraph(
        dot + escape(latin(text)),
        ParagraphStyle("", fontName=face, fontSize=size, leading=size * 1.25, **style),
    )


def _heading(text: str) -> platypus.Paragraph:
    return _text(text, 11, bold=True, spaceBefore=10, spaceAfter=4)


def _picture(picture: Image.Image, width: float, height: float) -> platypus.Image:
    return platypus.Image(
        io.BytesIO(encode_picture(picture)[1]), width, height, kind="proportional", hAlign="LEFT"
    )


def _table(rows: list[list[Any]], widths: list[float], *style: Any) -> platypus.Table:
    return platypus.Table(rows, widths, style=[*_TIGHT, *style], hAlign="LEFT")


def _pairs(pairs: dict[str, str], size: float) -> list[platypus.Flowable]:
    rows: list[list[Any]] = [
        [_text(name, size, textColor="#5a636c"), _text(value, size)]
        for name, value in pairs.items()
    ]
    return [_table(rows, [125, _WIDTH - 125])] if rows else []


def _summary(content: ReportContent) -> list[platypus.Flowable]:
    result = content.result
    coronary = wording.coronary_rows(result)
    rows: list[list[Any]] = [["", *wording.score_columns(result)]]
    rows += [
        [_text(row.name, bold=row.key == "total", key=row.key), *row.cells] for row in coronary
    ]
    if others := wording.other_rows(result):
        rows += [[_text(wording.NOT_IN_TOTAL, textColor="#5a636c")]] + [
            [_text(row.name, key=row.key), *row.cells] for row in others
        ]
    style = [
        ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
        ("FONTSIZE", (0, 0), (-1, -1), 9),
        ("FONTNAME", (0, len(coronary)), (-1, len(coronary)), "Helvetica-Bold"),
        *(
            ("LINEBELOW", (0, n), (-1, n), 0.5, "black")
            for n in (0, len(coronary) - 1, len(coronary))
        ),
    ]
    parts: list[platypus.Flowable] = [
        _text("Coronary artery calcium", 13, bold=True),
        _text(
            "  |  ".join(f"{name} {value}" for name, value in wording.identity(result).items()),
            10,
            spaceAfter=10,
        ),
        _text(wording.headline(result), 20, bold=True),
        _text(wording.category(result), 12, spaceAfter=8),
        *(
            _text(limit, backColor="#fff6dc", borderPadding=2, spaceAfter=4)
            for limit in wording.limits(result)
        ),
        *_pairs(wording.interpretation(result), 9),
        _text(wording.review_state(result), spaceBefore=4, spaceAfter=8),
        _table(rows, [170, 70, 80, 70, 60], *style),
    ]
    if note := wording.mass_note(result):
        parts.append(_text(f"* {note}", 8))
    if content.chart:
        parts += [_heading(content.chart[0]), _picture(content.chart[1], 260, 156)]
    views: list[object] = [
        [_picture(picture, 200, 160), _text(title, 8)]
        for title, picture in content.overviews.items()
    ]
    legend = [_text(name, 8, key=key) for key, name in wording.legend(result).items()]
    return [*parts, _heading("Whole heart"), _table([[*views, legend]], [205, 205, _WIDTH - 410])]


def _lesions(content: ReportContent) -> list[platypus.Flowable]:
    if not content.cards:
        return []
    side = _WIDTH / _CARDS_PER_ROW

    def cell(card: LesionCard) -> object:
        doubts = (
            [_text(f"Check: {', '.join(card.lesion.doubts)}", 7, bold=True)]
            if card.lesion.doubts
            else []
        )
        return [
            _picture(card.picture, side - 6, side - 6),
            _text(card.title, 7, bold=True, key=card.lesion.location),
            _text(card.facts, 7),
            *doubts,
        ]

    cells = list(map(cell, content.cards[:_MAX_CARDS]))
    rows = [
        (cells[start : start + _CARDS_PER_ROW] + [""] * _CARDS_PER_ROW)[:_CARDS_PER_ROW]
        for start in range(0, len(cells), _CARDS_PER_ROW)
    ]
    parts: list[platypus.Flowable] = [_heading("Lesions"), _table(rows, [side] * _CARDS_PER_ROW)]
    if left_out := len(content.result.lesions) - len(cells):
        parts.append(_text(f"{left_out} more lesions are pictured in the HTML report."))
    return parts


def _possible(content: ReportContent) -> list[platypus.Flowable]:
    lines = wording.possible_lesions(content.result)
    return [_heading(wording.POSSIBLE), *(_text(line, 8) for line in lines)] if lines else []


def _settings(content: ReportContent) -> list[platypus.Flowable]:
    return [_heading("Settings"), *_pairs(content.settings, 8)]
