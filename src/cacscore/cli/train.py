import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from cacscore.cli import options
from cacscore.extras import needing_extra


def train(
    data: options.Data,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[Literal["network", "locator"], Option(help="What to train.")] = "network",
    split: options.Split = "train",
    hold_out: Annotated[
        str, Option(help="Cases whose patients are left out, separated by commas.")
    ] = "",
    seed: options.Seed = 0,
    steps: Annotated[int | None, Option(min=1, help="For the networks: how many batches.")] = None,
    start: Annotated[
        Path | None,
        Option(help="For `network`: the model to go on from. By default the shipped one."),
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="For `network`: start from random weights.")
    ] = False,
) -> None:
    """Train a model on labelled scans."""
    from cacscore.datasets.layouts import find_cases, without_patients_of

    logging.basicConfig(format="%(message)s")
    logging.getLogger("cacscore").setLevel(logging.INFO)
    cases = without_patients_of(
        find_cases(data, split), [name for name in hold_out.split(",") if name]
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with needing_extra("train"):
        from cacscore.training import networks
    if method == "locator":
        networks.train_heart_locator(cases, out, steps=steps, seed=seed)
    else:
        networks.train_network(
            cases, out, steps=steps, seed=seed, start=start, from_scratch=from_scratch
        )
    print(f"Written to {out}, from {len(cases)} scans.")
