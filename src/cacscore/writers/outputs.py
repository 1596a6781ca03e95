"""The files of each output. A writer is imported only when it is asked for."""

from collections.abc import Collection
from pathlib import Path

from cacscore.extras import needing_extra
from cacscore.scored import Scored
from cacscore.writers.nifti import encode_mask
from cacscore.writers.result_json import RESULT_NAME, encode_json

MASK_NAME, REPORT_NAME, PDF_NAME = "calcium.nii.gz", "report.html", "report.pdf"
SR_NAME, SEG_NAME, DICOM_PDF_NAME, CAPTURE_NAME = (
    f"dicom/cacscore-{part}.dcm" for part in ("sr", "seg", "pdf", "summary")
)
FILES = {
    "json": (RESULT_NAME,),
    "mask": (MASK_NAME,),
    "report": (REPORT_NAME,),
    "pdf": (PDF_NAME,),
    "dicom": (SR_NAME, SEG_NAME, DICOM_PDF_NAME, CAPTURE_NAME),
}


def encode_outputs(scored: Scored, outputs: Collection[str], earlier_sr: Path) -> dict[str, bytes]:
    files = {}
    if "json" in outputs:
        files[RESULT_NAME] = encode_json(scored.result)
    if "mask" in outputs:
        files[MASK_NAME] = encode_mask(scored.result, scored.scan, scored.labels)
    if not {"report", "pdf", "dicom"} & set(outputs):
        return files

    from cacscore.report.content import report_content

    content = report_content(scored)
    if "report" in outputs:
        from cacscore.report.html import encode_html

        files[REPORT_NAME] = encode_html(content)
    if "pdf" in outputs or "dicom" in outputs:
        with needing_extra("dicom" if "dicom" in outputs else "pdf"):
            from cacscore.report.pdf import encode_pdf
        pdf = encode_pdf(content)
        if "pdf" in outputs:
            files[PDF_NAME] = pdf
        if "dicom" in outputs:
            with needing_extra("dicom"):
                from cacscore.writers.dicom.objects import encode_objects
            files |= zip(
                FILES["dicom"], encode_objects(scored, content, pdf, earlier_sr), strict=True
            )
    return files
