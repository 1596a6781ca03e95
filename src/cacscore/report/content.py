"""What a report says and shows. The HTML, the PDF and the DICOM summary only lay it out."""

from dataclasses import dataclass

from PIL import Image

from cacscore import wording
from cacscore.report.chart import percentile_chart
from cacscore.report.pictures import lesion_picture, overview_pictures
from cacscore.result import Result
from cacscore.scored import Scored
from cacscore.scoring.measure import Lesion

MAX_PICTURES = 300


@dataclass(frozen=True, eq=False)
class LesionCard:
    lesion: Lesion
    picture: Image.Image

    @property
    def title(self) -> str:
        return f"{self.lesion.id}. {wording.NAMES[self.lesion.location]}"

    @property
    def facts(self) -> str:
        return f"score {wording.number(self.lesion.agatston)}, {self.lesion.peak_hu} HU"


@dataclass(frozen=True, kw_only=True, eq=False)
class ReportContent:
    """Cards are in order of importance: coronary first, then the doubtful, then by score."""

    result: Result
    chart: tuple[str, Image.Image] | None
    overviews: dict[str, Image.Image]
    cards: list[LesionCard]
    settings: dict[str, str]


def report_content(scored: Scored) -> ReportContent:
    result = scored.result
    lesions = sorted(
        result.lesions,
        key=lambda each: (each.location in result.extracoronary, not each.doubts, -each.agatston),
    )
    return ReportContent(
        result=result,
        chart=percentile_chart(result),
        overviews=overview_pictures(scored),
        cards=[
            LesionCard(lesion, lesion_picture(scored, lesion)) for lesion in lesions[:MAX_PICTURES]
        ],
        settings=_settings(result),
    )


def _settings(result: Result) -> dict[str, str]:
    scan, provenance = result.scan, result.provenance
    convention, (increment_mm, *pixel_mm) = provenance.convention, scan.geometry.spacing_mm
    bounds = ", ".join(f"{bound:g}" for bound in convention.weight_bounds_hu)
    noise = "" if scan.noise_hu is None else f", noise {scan.noise_hu:.0f} HU"
    model = f", model {provenance.model_hash[:12]}" if provenance.model_hash else ""
    return {
        "Series": f"{scan.series.name} {scan.description or ''} ({scan.series.reason})",
        "Protocol": f"{scan.protocol.status}{noise}",
        "Voxels": f"{pixel_mm[0]:.2f} x {pixel_mm[1]:.2f} mm, "
        f"{scan.geometry.shape[0]} slices every {increment_mm:.3g} mm",
        "Convention": f"at least {convention.threshold_hu:g} HU and "
        f"{convention.min_area_mm2:g} mm2, "
        f"{convention.connectivity}-connected, weights rising at {bounds} HU, "
        "volume not interpolated",
        "Mass factor": f"{convention.mass_factor:g} mg/(HU cm3), {provenance.mass_factor_source}",
        "Software": f"cacscore {provenance.version}, {provenance.method}{model}, "
        f"input {provenance.input_hash[:12]}",
    }
