"""The result as a clinician reads it in a terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from cacscore import wording
from cacscore.result import Result, VesselScore
from cacscore.scoring.measure import Score

T = TypeVar("T")


def console() -> Console:
    """Text from a header or a path is shown as it is, never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)


def progress(items: Sequence[T], doing: str) -> Iterable[T]:
    errors = Console(stderr=True)
    return track(items, doing, console=errors, transient=True, disable=not errors.is_terminal)


def new_table(first_column: str, *number_columns: str) -> Table:
    table = Table(first_column, box=box.HORIZONTALS, show_edge=False)
    for column in number_columns:
        table.add_column(column, justify="right")
    return table


def print_result(result: Result, out: Path) -> None:
    terminal, scan = console(), result.scan
    qualifiers = wording.qualifiers(result)
    headline = f"Agatston score {wording.number(result.total.agatston)}"
    terminal.print(
        f"{headline} ({', '.join(qualifiers)})" if qualifiers else headline,
        style="bold yellow" if qualifiers else "bold",
    )
    if scan.patient_id or scan.date:
        terminal.print(f"Patient {scan.patient_id or 'unknown'}, {scan.date or 'date unknown'}")
    if scan.series.passed_over or scan.series_uid:
        terminal.print(f"Series {scan.series.name}, {scan.series.reason}")
    noise = "" if scan.noise_hu is None else f", noise {scan.noise_hu:.0f} HU"
    terminal.print(f"Protocol {scan.protocol.status}{noise}\n")

    mass = "Mass mg" if result.mass_calibrated else "Mass mg*"
    table = new_table("", "Agatston", "Volume mm3", mass, "Lesions")
    for key, score in wording.coronary_rows(result).items():
        table.add_row(*_cells(wording.NAMES[key], score))
    table.add_section()
    table.add_row(*_cells("Total coronary", result.total), style="bold", end_section=True)
    if any(result.extracoronary.values()):
        table.add_row("Not in the total:", style="dim")
        for key, score in result.extracoronary.items():
            table.add_row(*_cells(wording.NAMES[key], score))
    terminal.print(table, "")
    for warning in result.warnings:
        terminal.print(
            f"{'*' if warning.startswith('The mass') else '!'} {warning}", style="yellow"
        )
    terminal.print(f"Written to {out}. {wording.NOT_A_DEVICE}", style="dim", soft_wrap=True)


def _cells(name: str, score: Score | None) -> list[str]:
    if score is None:
        return [name, wording.NOT_ASSESSED]
    if isinstance(score, VesselScore) and score.hardware:
        name += f" ({', '.join(score.hardware)})"
    amounts = (score.agatston, score.volume_mm3, score.mass_mg)
    return [name, *map(wording.number, amounts), str(score.lesion_count)]
