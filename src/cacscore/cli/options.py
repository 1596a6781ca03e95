"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cacscore.errors import ALLOWABLE
from cacscore.settings import MethodName

Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        readable=False,
        help="A DICOM folder, zip or file, or a NIfTI, MetaImage or NRRD file.",
    ),
]
Data = Annotated[Path, Argument(metavar="DATA", help="A folder of labelled scans.")]
Method = Annotated[MethodName, Option(help="How calcium is found.")]
Model = Annotated[
    Path | None, Option(help="A model from `cacscore train`, in place of the shipped one.")
]
Allow = Annotated[
    list[str] | None,
    Option(metavar="CAUSE", help=f"Score despite one refusal, and say so: {', '.join(ALLOWABLE)}."),
]
Split = Annotated[str, Option(help="The split to use, if index.csv names any, or `all`.")]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]
MaskLabels = Annotated[
    str | None,
    Option(help="What a mask's values mean: cacscore, orcascore, binary or 1=LAD,2=RCA,..."),
]
Outputs = Annotated[str, Option(help="Which files to write: json, mask, report, pdf, dicom.")]
ShowName = Annotated[
    bool, Option("--show-name", help="Put the name and birth date in the outputs.")
]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the outputs.")]
Threshold = Annotated[float | None, Option(help="In HU. By default 130, adapted below 120 kV.")]
MinArea = Annotated[float, Option(help="The smallest region that counts, in mm2.")]
Connectivity = Annotated[int, Option(help="Of regions within a slice: 4 or 8.")]
MassFactor = Annotated[
    float | None, Option(help="In mg/(HU cm3). By default the header's, or else 0.78.")
]
Thickness = Annotated[float | None, Option(help="State the slice thickness, in mm.")]
Kvp = Annotated[float | None, Option(help="State the tube voltage, in kV.")]
Gated = Annotated[
    bool | None, Option("--gated/--ungated", help="State whether the scan is ECG-gated.")
]
Timeout = Annotated[
    float, Option(min=0.1, max=86400, help="Seconds after which one scan is given up.")
]
