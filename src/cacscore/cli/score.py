from pathlib import Path
from typing import Annotated

from typer import Option

from cacscore.cli import options


def score(
    path: options.Input,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the outputs.")],
    method: options.Method = "network",
    model: options.Model = None,
    mask: Annotated[Path | None, Option(help="Score these labels and skip detection.")] = None,
    mask_labels: options.MaskLabels = None,
    series: Annotated[
        str | None, Option(help="The series to score: its name in `cacscore inspect`, or its UID.")
    ] = None,
    allow: options.Allow = None,
    threshold: Annotated[
        float | None, Option(help="In HU. By default 130, adapted below 120 kV.")
    ] = None,
    min_area: Annotated[float, Option(help="The smallest region that counts, in mm2.")] = 1.0,
    connectivity: Annotated[int, Option(help="Of regions within a slice: 4 or 8.")] = 4,
    mass_factor: Annotated[
        float | None, Option(help="In mg/(HU cm3). By default the header's, or else 0.78.")
    ] = None,
    thickness: Annotated[float | None, Option(help="State the slice thickness, in mm.")] = None,
    kvp: Annotated[float | None, Option(help="State the tube voltage, in kV.")] = None,
    gated: Annotated[
        bool | None, Option("--gated/--ungated", help="State whether the scan is ECG-gated.")
    ] = None,
    outputs: Annotated[str, Option(help="Which files to write.")] = "json,mask",
) -> None:
    """Score one scan, vessel by vessel."""
    from cacscore import pipeline
    from cacscore.cli.terminal import print_result

    result = pipeline.score(
        path,
        out,
        method=method,
        model=model,
        mask=mask,
        mask_labels=mask_labels,
        series=series,
        allow=allow or (),
        threshold_hu=threshold,
        min_area_mm2=min_area,
        connectivity=connectivity,
        mass_factor=mass_factor,
        thickness_mm=thickness,
        kvp=kvp,
        gated=gated,
        outputs=outputs,
    )
    print_result(result, out)
