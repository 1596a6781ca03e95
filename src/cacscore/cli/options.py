"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from click import Choice, FloatRange, IntRange, argument, option
from click import Path as PathType

from cacscore.errors import ALLOWABLE
from cacscore.limits import DEFAULT_TIMEOUT_S
from cacscore.methods.names import MethodName

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# What cannot be read is refused later, with its cause.
PATH = PathType(path_type=Path, readable=False)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


def out(help: str, **details: Any) -> Decorator:
    return option("--out", "-o", type=PATH, help=help, **details)


def yes_or_no(name: str, help: str | None = None) -> Decorator:
    """None unless the user says."""
    return option(f"--{name}/--no-{name}", default=None, help=help)


scan = argument("path", metavar="INPUT", type=PATH)
data = argument("data", type=PATH)
method = together(
    option(
        "--method",
        type=Choice(get_args(MethodName)),
        default="network",
        help="How calcium is found.",
    ),
    option(
        "--model", type=PATH, help="A model from `cacscore train`, in place of the shipped one."
    ),
)
allow = option(
    "--allow",
    metavar="CAUSE",
    multiple=True,
    help=f"Score despite one refusal, and say so: {', '.join(ALLOWABLE)}.",
)
mask_labels = option(
    "--mask-labels",
    help="What a mask's values mean: cacscore, orcascore, binary or 1=LAD,2=RCA,...",
)
mass_factor = option(
    "--mass-factor",
    type=float,
    help="In mg/(HU cm3). By default the header's, or else 0.78 at 120 kV.",
)
# Each is named as its field of Settings.
convention_and_protocol = together(
    option(
        "--threshold",
        "threshold_hu",
        type=float,
        help="In HU. By default 130, adapted below 120 kV.",
    ),
    option("--min-area", "min_area_mm2", default=1.0, help="The smallest region, in mm2."),
    option("--connectivity", default=4, help="Of regions within a slice: 4 or 8."),
    mass_factor,
    option("--thickness", "thickness_mm", type=float, help="State the slice thickness, in mm."),
    option("--kvp", type=float, help="State the tube voltage, in kV."),
    option("--gated/--ungated", default=None, help="State whether the scan is ECG-gated."),
)
outputs = together(
    option("--show-name", is_flag=True, help="Put the name and birth date in the outputs."),
    option(
        "--outputs",
        default="json,mask,report",
        help="Which files to write: json, mask, report, pdf, dicom.",
    ),
)
timeout = option(
    "--timeout",
    type=FloatRange(0.1, 86400),
    default=DEFAULT_TIMEOUT_S,
    help="Seconds after which one scan is given up.",
)
seed = option("--seed", type=IntRange(min=0), default=0, help="Fixes every random choice.")


def cases(name: str, help: str) -> Decorator:
    def listed(_context: object, _option: object, text: str) -> list[str]:
        return [part.strip() for part in text.split(",") if part.strip()]

    return option(name, default="", callback=listed, help=f"{help}, separated by commas.")


only = cases("--only", "Only these cases")


def split(default: str) -> Decorator:
    return option(
        "--split", default=default, help="The split to use, if index.csv names any, or `all`."
    )
