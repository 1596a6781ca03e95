from pathlib import Path

from click import argument, command, option

from cacscore.cli import options


@command
@argument("baseline", type=options.PATH)
@argument("followup", type=options.PATH)
@options.out("A folder for comparison.json.")
@option("--years", type=float, help="The time between them. By default from their dates.")
@option("--same-patient", is_flag=True, help="Compare although the patient IDs or sexes differ.")
def compare(
    baseline: Path, followup: Path, out: Path | None, years: float | None, same_patient: bool
) -> None:
    """Show how the score changed between two scans of one patient.

    Each is a result.json, the folder that holds it, or a scan to score.
    """
    from cacscore import follow_up, wording
    from cacscore.cli.terminal import console, new_table
    from cacscore.risk import progression
    from cacscore.writers.atomic import write_atomically
    from cacscore.writers.ownership import COMPARISON_NAME, claim
    from cacscore.writers.result_json import encode_json

    if out:
        claim(out, COMPARISON_NAME)
    found = follow_up.compare(baseline, followup, years=years, same_patient=same_patient)
    table = new_table("Agatston", "Baseline", "Follow-up", "Change", "Per year")
    for key in (*wording.additive_vessels(found.agatston), "total"):
        cells = [wording.NOT_ASSESSED]
        if own := found.agatston[key]:
            cells = [
                wording.number(own.baseline),
                wording.number(own.followup),
                f"{own.change:+.1f}",
                "-" if own.per_year is None else f"{own.per_year:+.1f}",
            ]
        table.add_row(wording.NAMES[key], *cells, style="bold" if key == "total" else None)
    terminal = console()
    terminal.print(table, "")
    if found.years:
        terminal.print(f"Time between the scans: {found.years:.2f} years")
    if found.beyond_rescan_variability:
        verdict = "progression" if found.progressed else "no progression"
        terminal.print(
            f"Square-root rule: {found.square_root_change:+.2f} against "
            f"{progression.SQUARE_ROOT_STEP}, {verdict}"
        )
        side = "beyond" if found.beyond_rescan_variability["agatston"] else "within"
        terminal.print(
            f"The change is {side} rescan variability ({found.rescan_limit['agatston']:.1f})"
        )
    for warning in found.warnings:
        terminal.print(f"! {warning}", style="yellow")
    if out:
        write_atomically(out / COMPARISON_NAME, encode_json(found))
