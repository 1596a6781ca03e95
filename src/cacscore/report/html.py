"""The report as one self-contained page."""

from cacscore import wording
from cacscore.pages import data_uri, render
from cacscore.report.colours import COLOUR_OF_KEY
from cacscore.report.content import ReportContent
from cacscore.report.pictures import encode_picture


def encode_html(content: ReportContent) -> bytes:
    return render(
        "report.html",
        content=content,
        result=content.result,
        wording=wording,
        colours=COLOUR_OF_KEY,
        source=lambda picture: data_uri(*encode_picture(picture)),
    )
