from pathlib import Path

from click import command, option

from cacscore.cli import options
from cacscore.errors import UsageError
from cacscore.extras import needing_extra
from cacscore.methods.names import MethodName


@command
@options.data
@options.out("A folder for evaluation.json and evaluation.html.")
@options.method
@option("--masks", type=options.PATH, help="Measure this folder of masks in place of a method.")
@option("--second-reader", type=options.PATH, help="A folder with a second reader's masks.")
@options.mask_labels
@option("--reference-labels", help="As --mask-labels, for the masks of DATA alone.")
@option("--second-reader-labels", help="As --mask-labels, for the second reader's masks alone.")
@options.split("test")
@options.only
@option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="Subgroups, from index.csv. By default gated, sex and protocol.",
)
@options.allow
@options.seed
def evaluate(
    data: Path,
    out: Path | None,
    method: MethodName,
    model: Path | None,
    masks: Path | None,
    second_reader: Path | None,
    mask_labels: str | None,
    reference_labels: str | None,
    second_reader_labels: str | None,
    split: str,
    only: list[str],
    by: tuple[str, ...],
    allow: tuple[str, ...],
    seed: int,
) -> None:
    """Measure a method, or a folder of masks, against labelled scans."""
    from cacscore.cli.terminal import console, new_table, progress
    from cacscore.datasets.arteries import needing_every_artery
    from cacscore.datasets.layouts import find_cases, named_cases
    from cacscore.evaluation import evaluation, wording
    from cacscore.evaluation.outcomes import MaskFolder, evaluate_case
    from cacscore.methods.registry import load_method
    from cacscore.settings import Settings, split_names
    from cacscore.writers.atomic import write_atomically
    from cacscore.writers.ownership import EVALUATION_NAME, EVALUATION_PAGE_NAME, claim
    from cacscore.writers.result_json import encode_json

    settings = Settings(method=method, allow=split_names(allow))
    if masks and model:
        raise UsageError("--masks takes the place of a method, so it cannot go with --model")
    if second_reader_labels and not second_reader:
        raise UsageError("--second-reader-labels needs --second-reader")
    if mask_labels and (masks or (second_reader and not second_reader_labels)):
        cases = find_cases(data, split, reference_labels, other_masks_labels=mask_labels)
    else:
        cases = find_cases(data, split, reference_labels or mask_labels)
    cases = needing_every_artery(named_cases(cases, only) if only else cases)
    groupings = evaluation.parse_groupings(by, cases[0].facts)
    found = MaskFolder(masks, mask_labels, cases) if masks else None
    second, terminal = None, console()
    if second_reader:
        second = MaskFolder(second_reader, second_reader_labels or mask_labels, cases)
        if second.lacking:
            terminal.print(
                f"The second reader has no mask of {', '.join(second.lacking)}. The readers are "
                "compared on the other cases."
            )
    if out:
        claim(out, EVALUATION_NAME, EVALUATION_PAGE_NAME)
    outcomes = [
        evaluate_case(case, settings, model, masks=found, second_reader=second)
        for case in progress(cases, "Scoring")
    ]
    subject = f"the masks in {masks.name}" if masks else method
    model_hash = None if masks else load_method(method, model).model_sha256
    measured = evaluation.evaluate(outcomes, subject, model_hash, groupings, seed)

    columns = {
        name: wording.summary_cells(figures, with_intervals=False)
        for name, figures in wording.columns(measured, groupings if by else ["gated"]).items()
    }
    table = new_table(measured.subject, *columns)
    for title in columns["all"]:
        table.add_row(title, *(cells[title] for cells in columns.values()))
    terminal.print(table)
    for outcome in outcomes:
        if outcome.refusal:
            terminal.print(f"{outcome.name} counts as missed: {outcome.refusal}")
    if out:
        write_atomically(out / EVALUATION_NAME, encode_json(measured))
        try:
            with needing_extra("evaluate"):
                from cacscore.evaluation.page import encode_page
        except UsageError as error:
            terminal.print(f"{EVALUATION_PAGE_NAME} was left out. {error}")
        else:
            write_atomically(out / EVALUATION_PAGE_NAME, encode_page(measured))
        terminal.print(f"Written to {out}.", soft_wrap=True)
