from pathlib import Path

from click import Choice, FloatRange, IntRange, command, option

from cacscore.cli import options
from cacscore.cli.log import show_log
from cacscore.errors import UsageError
from cacscore.extras import needing_extra

_OWN_OPTIONS = {
    "network": {"steps", "rate", "start", "from-scratch", "keep"},
    "second-look": {"scans", "start"},
    "locator": {"steps"},
    "kurkure": {"classifier", "features"},
    "shahzad": {"features", "atlases"},
}


@command
@options.data
@options.out("The model file to write.", metavar="MODEL", required=True)
@option("--method", type=Choice(_OWN_OPTIONS), default="network", help="What to train.")
@options.split("train")
@options.mask_labels
@options.cases("--hold-out", "Cases whose patients are left out")
@options.seed
@option(
    "--steps",
    type=IntRange(min=0),
    help="network, locator: how many batches. 0 only exports a network anew.",
)
@option("--rate", type=FloatRange(1e-7, 1), help="network: the highest learning rate.")
@option(
    "--start",
    type=options.PATH,
    help="network: the model to go on from, by default the shipped one. second-look: the model "
    "whose U-Net to keep.",
)
@option("--from-scratch", is_flag=True, help="network: start from random weights.")
@option("--keep", type=FloatRange(0, 1), help="network: the share of the starting weights to keep.")
@option("--scans", type=IntRange(min=1), help="second-look: how many to simulate. By default 2000.")
@option("--classifier", help="kurkure: L1 to L8. By default L7.")
@option(
    "--features", help="kurkure: S1 to S7 (the default). shahzad: paper or select (the default)."
)
@option(
    "--atlases", type=IntRange(min=0), help="shahzad: how many to build. 0 keeps the shipped ones."
)
def train(
    data: Path,
    out: Path,
    method: str,
    split: str,
    mask_labels: str | None,
    hold_out: list[str],
    seed: int,
    steps: int | None,
    rate: float | None,
    start: Path | None,
    from_scratch: bool,
    keep: float | None,
    scans: int | None,
    classifier: str | None,
    features: str | None,
    atlases: int | None,
) -> None:
    """Train a model on labelled scans, for `score --model`."""
    from cacscore.datasets.arteries import needing_every_artery
    from cacscore.datasets.layouts import find_cases, without_patients_of
    from cacscore.training.targets import check_targets
    from cacscore.writers.atomic import make_folder

    given = {
        "steps": steps,
        "rate": rate,
        "start": start,
        "from-scratch": from_scratch or None,
        "keep": keep,
        "scans": scans,
        "classifier": classifier,
        "features": features,
        "atlases": atlases,
    }
    if (
        foreign := {name for name, value in given.items() if value is not None}
        - _OWN_OPTIONS[method]
    ):
        raise UsageError(f"--{min(foreign)} does not apply to --method {method}")
    if method == "second-look" and (not start or start.suffix == ".safetensors"):
        raise UsageError("--method second-look needs --start MODEL.onnx, whose U-Net it keeps")
    if from_scratch and (start or keep):
        raise UsageError(f"Give --from-scratch or --{'start' if start else 'keep'}, not both")
    if steps == 0 and (method == "locator" or from_scratch):
        raise UsageError("--steps 0 needs a trained calcium network to export")
    check_targets(method, out)
    show_log()
    cases = without_patients_of(find_cases(data, split, mask_labels), hold_out)
    make_folder(out.parent)
    with needing_extra("shahzad" if method == "shahzad" else "train"):
        if method == "kurkure":
            from cacscore.training.kurkure.train import train_kurkure

            train_kurkure(
                needing_every_artery(cases),
                out,
                classifier=classifier or "L7",
                feature_set=features or "S7",
                seed=seed,
            )
        elif method == "shahzad":
            from cacscore.training.shahzad.train import train_shahzad

            train_shahzad(cases, out, features=features or "select", atlas_count=atlases, seed=seed)
        elif method == "locator":
            from cacscore.training.networks.train import train_heart_locator

            train_heart_locator(cases, out, steps=steps, seed=seed)
        elif method == "second-look":
            from cacscore.training.networks.train import train_only_second_look

            assert start
            train_only_second_look(cases, out, scans=scans, seed=seed, start=start)
        else:
            from cacscore.training.networks.train import train_network

            train_network(
                cases,
                out,
                steps=steps,
                rate=rate,
                seed=seed,
                start=start,
                from_scratch=from_scratch,
                keep=keep or 0,
            )
    print(f"Written to {out}, from {len(cases)} scans.")
