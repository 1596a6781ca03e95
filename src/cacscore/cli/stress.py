from pathlib import Path

from click import command, option

from cacscore.cli import options
from cacscore.errors import UsageError
from cacscore.methods.names import MethodName

_SHOWN = {
    "false_positives_per_scan": "False per scan",
    "volume_f1": "Volume F1",
    "vessel_agreement": "Right vessel",
}


@command
@options.data
@options.out("A folder for stress.json.")
@options.method
@options.mask_labels
@options.split("test")
@options.only
@option("--conditions", default="", help="Only these conditions, separated by commas.")
@options.seed
def stress(
    data: Path,
    out: Path | None,
    method: MethodName,
    model: Path | None,
    mask_labels: str | None,
    split: str,
    only: list[str],
    conditions: str,
    seed: int,
) -> None:
    """Measure a method on labelled scans made harder by simulation."""
    from cacscore.cli.terminal import console, new_table, progress
    from cacscore.datasets.arteries import needing_every_artery
    from cacscore.datasets.layouts import find_cases, named_cases
    from cacscore.evaluation.stress.conditions import CONDITIONS
    from cacscore.evaluation.stress.figures import pool_trials
    from cacscore.evaluation.stress.trials import run_trials
    from cacscore.evaluation.wording import DETECTION, shown
    from cacscore.job import Job
    from cacscore.methods.registry import load_method
    from cacscore.settings import Settings, split_names
    from cacscore.writers.atomic import write_atomically
    from cacscore.writers.ownership import STRESS_NAME, claim
    from cacscore.writers.result_json import encode_json

    names = list(dict.fromkeys(split_names(conditions) or CONDITIONS))
    if unknown := set(names) - set(CONDITIONS):
        raise UsageError(f"--conditions takes {', '.join(CONDITIONS)}, not {min(unknown)}")
    cases = find_cases(data, split, mask_labels)
    cases = needing_every_artery(named_cases(cases, only) if only else cases)
    if out:
        claim(out, STRESS_NAME)
    job = Job(path=data, settings=Settings(method=method), model=model)
    trials = [
        trial for case in progress(cases, "Scoring") for trial in run_trials(case, names, job, seed)
    ]
    measured = pool_trials(trials, method, load_method(method, model).model_sha256, seed)

    terminal = console()
    for kind, marking in measured.marking.items():
        title = f"{kind.capitalize()} lesions"
        table = new_table(title, "Found", *_SHOWN.values(), "Zeros kept", "Refused")
        for figures in measured.conditions.values():
            if figures.simulated == (kind == "simulated"):
                table.add_row(
                    figures.title,
                    f"{figures.counts.lesions_found}/{figures.counts.reference_lesions}",
                    *(shown(figures.detection[name], DETECTION[name][1]) for name in _SHOWN),
                    f"{figures.scored_zero}/{figures.zero_scans}",
                    str(figures.refused),
                )
        lesions, errors = (shown(share, ".0%") for share in marking.shares.values())
        terminal.print(table, f"Marked for a look: {lesions} of lesions, {errors} of errors.\n")
    terminal.print(
        f"Unchanged, the scans hold {measured.conditions[names[0]].real_lesions} real lesions. "
        "One that a condition fades below the threshold is no longer counted."
    )
    if out:
        write_atomically(out / STRESS_NAME, encode_json(measured))
        terminal.print(f"Written to {out}.", soft_wrap=True)
