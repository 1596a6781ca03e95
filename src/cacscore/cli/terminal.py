"""The result as a clinician reads it in a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from cacscore import wording
from cacscore.result import Result


def console() -> Console:
    """Text from a header or a path is shown as it is, never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)


def progress[T](items: Sequence[T], doing: str) -> Iterable[T]:
    from rich.progress import track

    errors = Console(stderr=True)
    return track(items, doing, console=errors, transient=True, disable=not errors.is_terminal)


def new_table(first_column: str, *number_columns: str) -> Table:
    table = Table(first_column, box=box.HORIZONTALS, show_edge=False)
    for column in number_columns:
        table.add_column(column, justify="right")
    return table


def print_result(result: Result, out: Path) -> None:
    terminal, scan = console(), result.scan
    terminal.print(
        wording.headline(result), style="bold yellow" if wording.qualifiers(result) else "bold"
    )
    terminal.print(wording.category(result), style="bold")
    known = {
        name: value for name, value in wording.identity(result).items() if value != "not stated"
    }
    if known:
        terminal.print(", ".join(f"{name} {value}" for name, value in known.items()))
    if scan.series.passed_over or scan.series_uid:
        terminal.print(f"Series {scan.series.name}, {scan.series.reason}")
    noise = "" if scan.noise_hu is None else f", noise {scan.noise_hu:.0f} HU"
    terminal.print(f"Protocol {scan.protocol.status}{noise}. {wording.review_state(result)}\n")

    table = new_table("", *wording.score_columns(result))
    *vessels, total = wording.coronary_rows(result)
    for row in vessels:
        table.add_row(row.name, *row.cells, end_section=row is vessels[-1])
    table.add_row(total.name, *total.cells, style="bold", end_section=True)
    if others := wording.other_rows(result):
        table.add_row(f"{wording.NOT_IN_TOTAL}:", style="dim")
    for row in others:
        table.add_row(row.name, *row.cells)
    terminal.print(table, "")
    for name, value in wording.interpretation(result).items():
        terminal.print(f"{name}: {value}")
    for limit in wording.limits(result):
        terminal.print(f"! {limit}", style="yellow")
    if note := wording.mass_note(result):
        terminal.print(f"* {note}", style="dim")
    terminal.print(f"Written to {out}. {wording.NOT_A_DEVICE}", style="dim", soft_wrap=True)
