from dataclasses import fields
from pathlib import Path
from typing import Any

from click import command, option

from cacscore.cli import options
from cacscore.cli.short_run import short_run


@command
@options.scan
@options.out("The folder for the outputs.", required=True)
@options.method
@option("--mask", type=options.PATH, help="Score these labels in place of a method's.")
@options.mask_labels
@option("--series", help="The series to score: its name in `cacscore inspect`, or its UID.")
@options.allow
@options.convention_and_protocol
@option("--age", type=float, help="In years. By default the header's.")
@option("--sex", help="male or female. By default the header's.")
@option("--ethnicity", help="For MESA: white, black, hispanic, chinese or other.")
@options.yes_or_no("diabetes", "MESA's ten-year risk needs this and the next seven.")
@options.yes_or_no("smoker")
@options.yes_or_no("family-history", "Of heart attack.")
@option("--cholesterol", "cholesterol_mg_dl", type=float, help="Total, in mg/dL.")
@option("--hdl", "hdl_mg_dl", type=float, help="In mg/dL.")
@options.yes_or_no("lipid-medication")
@option("--systolic", "systolic_mmhg", type=float, help="In mmHg.")
@options.yes_or_no("pressure-medication")
@options.outputs
def score(path: Path, out: Path, **given: Any) -> None:
    """Score one scan, vessel by vessel.

    INPUT is a DICOM folder, zip or file, or a NIfTI, MetaImage or NRRD file.
    """
    with short_run():
        from cacscore import pipeline
        from cacscore.cli.terminal import print_result
        from cacscore.patient import RiskFactors

        factors = RiskFactors(**{each.name: given.pop(each.name) for each in fields(RiskFactors)})
        print_result(pipeline.score(path, out, risk_factors=factors, **given), out)
