from pathlib import Path
from typing import Annotated

from typer import Option

from cacscore.cli import options
from cacscore.patient import RiskFactors


def score(
    path: options.Input,
    out: options.Out,
    method: options.Method = "network",
    model: options.Model = None,
    mask: Annotated[Path | None, Option(help="Score these labels and skip detection.")] = None,
    mask_labels: options.MaskLabels = None,
    series: Annotated[
        str | None, Option(help="The series to score: its name in `cacscore inspect`, or its UID.")
    ] = None,
    allow: options.Allow = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = 1.0,
    connectivity: options.Connectivity = 4,
    mass_factor: options.MassFactor = None,
    thickness: options.Thickness = None,
    kvp: options.Kvp = None,
    gated: options.Gated = None,
    age: Annotated[float | None, Option(help="In years. By default the header's.")] = None,
    sex: Annotated[str | None, Option(help="male or female. By default the header's.")] = None,
    ethnicity: Annotated[
        str | None, Option(help="For MESA: white, black, hispanic, chinese or other.")
    ] = None,
    diabetes: Annotated[
        bool | None, Option(help="MESA's ten-year risk needs this and the next seven.")
    ] = None,
    smoker: bool | None = None,
    family_history: Annotated[bool | None, Option(help="Of heart attack.")] = None,
    cholesterol: Annotated[float | None, Option(help="Total, in mg/dL.")] = None,
    hdl: Annotated[float | None, Option(help="In mg/dL.")] = None,
    lipid_medication: bool | None = None,
    systolic: Annotated[float | None, Option(help="In mmHg.")] = None,
    pressure_medication: bool | None = None,
    show_name: options.ShowName = False,
    outputs: options.Outputs = "json,mask,report",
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
        age=age,
        sex=sex,
        ethnicity=ethnicity,
        risk_factors=RiskFactors(
            diabetes=diabetes,
            smoker=smoker,
            family_history=family_history,
            cholesterol_mg_dl=cholesterol,
            hdl_mg_dl=hdl,
            lipid_medication=lipid_medication,
            systolic_mmhg=systolic,
            pressure_medication=pressure_medication,
        ),
        show_name=show_name,
        outputs=outputs,
    )
    print_result(result, out)
