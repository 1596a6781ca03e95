from pathlib import Path

from click import command

from cacscore.cli import options


@command
@options.scan
def inspect(path: Path) -> None:
    """List the series in an input, in the order in which `score` would try them."""
    from cacscore.cli.terminal import console
    from cacscore.readers.inputs import open_input

    terminal = console()
    with open_input(path) as opened:
        for offer in opened.offers:
            identity = offer.identity
            terminal.print(
                f"Series {offer.name}: {identity.description or 'no description'}", style="bold"
            )
            whose = {
                "patient": identity.patient_id,
                "date": identity.date,
                "UID": identity.series_uid,
            }
            lines = [
                offer.facts,
                ", ".join(f"{name} {value}" for name, value in whose.items() if value),
                offer.problem and f"Cannot be scored: {offer.problem.finding}",
            ]
            for line in filter(None, lines):
                terminal.print(f"  {line}", soft_wrap=True)
        for kind, count in opened.skipped.items():
            terminal.print(f"Skipped {kind}: {count}")
        if opened.conflict:
            terminal.print(f"\n{opened.conflict}")
        elif not opened.offers[0].problem:
            terminal.print(
                f"\n`cacscore score` takes series {opened.offers[0].name}, unless its image shows "
                "contrast or too little of the heart. --series chooses another."
            )
