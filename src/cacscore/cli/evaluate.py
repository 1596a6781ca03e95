from pathlib import Path
from typing import Annotated

from typer import Option

from cacscore.cli import options
from cacscore.extras import needing_extra


def evaluate(
    data: options.Data,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A folder for evaluation.json and evaluation.html.")
    ] = None,
    method: options.Method = "network",
    model: options.Model = None,
    masks: Annotated[
        Path | None, Option(help="Measure this folder of masks in place of a method.")
    ] = None,
    second_reader: Annotated[
        Path | None, Option(help="A folder with a second reader's masks.")
    ] = None,
    mask_labels: options.MaskLabels = None,
    split: options.Split = "test",
    only: Annotated[str, Option(help="Only these cases, separated by commas.")] = "",
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Subgroups, from index.csv. By default gated, sex and protocol."
        ),
    ] = None,
    allow: options.Allow = None,
    seed: options.Seed = 0,
) -> None:
    """Measure a method, or a folder of masks, against labelled scans."""
    from cacscore.cli.terminal import console, new_table, progress
    from cacscore.datasets.layouts import find_cases, named_cases
    from cacscore.evaluation import evaluation, wording
    from cacscore.evaluation.outcomes import MaskFolder, evaluate_case
    from cacscore.settings import Settings
    from cacscore.writers.atomic import make_folder, write_atomically
    from cacscore.writers.result_json import encode_json

    settings = Settings(method=method, allow=tuple(allow or ()))
    cases = find_cases(data, split, mask_labels)
    cases = named_cases(cases, only.split(",")) if only else cases
    groupings = [column.lower() for column in by] if by else evaluation.DEFAULT_GROUPINGS
    evaluation.check_groupings(groupings, list(cases[0].facts))
    found, second = (
        MaskFolder(path, mask_labels) if path else None for path in (masks, second_reader)
    )
    if out:
        make_folder(out)
    outcomes = [
        evaluate_case(case, settings, model, masks=found, second_reader=second)
        for case in progress(cases, "Scoring")
    ]
    measured = evaluation.evaluate(
        outcomes, f"the masks in {masks.name}" if masks else method, groupings, seed
    )

    columns = {
        name: wording.summary_cells(figures, with_intervals=False)
        for name, figures in wording.columns(measured, groupings if by else ["gated"]).items()
    }
    table = new_table(measured.subject, *columns)
    for title in columns["all"]:
        table.add_row(title, *(cells[title] for cells in columns.values()))
    terminal = console()
    terminal.print(table)
    for outcome in outcomes:
        if outcome.refusal:
            terminal.print(f"{outcome.name} counts as missed: {outcome.refusal}")
    if out:
        write_atomically(out / "evaluation.json", encode_json(measured))
        with needing_extra("evaluate"):
            from cacscore.evaluation.page import encode_page
        write_atomically(out / "evaluation.html", encode_page(measured))
        terminal.print(f"Written to {out}.", soft_wrap=True)
