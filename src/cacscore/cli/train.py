from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from cacscore.cli import options
from cacscore.cli.log import show_log
from cacscore.errors import UsageError
from cacscore.extras import needing_extra

_OWN_OPTIONS = {
    "network": {"steps", "start", "from-scratch"},
    "locator": {"steps"},
    "kurkure": {"classifier", "features"},
    "shahzad": {"features", "atlases"},
}


def train(
    data: options.Data,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        Literal["network", "kurkure", "shahzad", "locator"], Option(help="What to train.")
    ] = "network",
    split: options.Split = "train",
    mask_labels: options.MaskLabels = None,
    hold_out: Annotated[
        str, Option(help="Cases whose patients are left out, separated by commas.")
    ] = "",
    seed: options.Seed = 0,
    steps: Annotated[int | None, Option(min=1, help="network, locator: how many batches.")] = None,
    start: Annotated[
        Path | None, Option(help="network: the model to go on from. By default the shipped one.")
    ] = None,
    from_scratch: Annotated[
        bool | None, Option("--from-scratch", help="network: start from random weights.")
    ] = None,
    classifier: Annotated[str | None, Option(help="kurkure: L1 to L8. By default L7.")] = None,
    features: Annotated[
        str | None,
        Option(help="kurkure: S1 to S7 (the default). shahzad: paper or select (the default)."),
    ] = None,
    atlases: Annotated[
        int | None, Option(min=0, help="shahzad: how many to build. 0 keeps the shipped ones.")
    ] = None,
) -> None:
    """Train a model on labelled scans, for `score --model`."""
    from cacscore.datasets.layouts import find_cases, without_patients_of
    from cacscore.writers.atomic import make_folder

    given = {
        "steps": steps,
        "start": start,
        "from-scratch": from_scratch,
        "classifier": classifier,
        "features": features,
        "atlases": atlases,
    }
    if (
        foreign := {name for name, value in given.items() if value is not None}
        - _OWN_OPTIONS[method]
    ):
        raise UsageError(f"--{min(foreign)} does not apply to --method {method}")
    if out.is_dir() or (method in ("network", "locator") and out.suffix == ".safetensors"):
        raise UsageError("-o takes a file: NAME.onnx for a network, and else NAME.safetensors")
    show_log()
    cases = without_patients_of(
        find_cases(data, split, mask_labels), [name for name in hold_out.split(",") if name]
    )
    make_folder(out.parent)
    with needing_extra("shahzad" if method == "shahzad" else "train"):
        if method == "kurkure":
            from cacscore.training.kurkure.train import train_kurkure

            train_kurkure(
                cases, out, classifier=classifier or "L7", feature_set=features or "S7", seed=seed
            )
        elif method == "shahzad":
            from cacscore.training.shahzad.train import train_shahzad

            train_shahzad(cases, out, features=features or "select", atlas_count=atlases, seed=seed)
        elif method == "locator":
            from cacscore.training.networks.train import train_heart_locator

            train_heart_locator(cases, out, steps=steps, seed=seed)
        else:
            from cacscore.training.networks.train import train_network

            train_network(
                cases, out, steps=steps, seed=seed, start=start, from_scratch=bool(from_scratch)
            )
    print(f"Written to {out}, from {len(cases)} scans.")
