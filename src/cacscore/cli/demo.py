from pathlib import Path

from click import command

from cacscore.cli import options


@command
@options.out("The folder for the scan and its outputs.", default="cacscore-demo")
@options.seed
def demo(out: Path, seed: int) -> None:
    """Score a synthetic scan with known lesions, and show found beside true."""
    from cacscore import wording
    from cacscore.cli.terminal import console, new_table
    from cacscore.demo import run_demo
    from cacscore.labels import CORONARY_LABELS, VESSELS, Label
    from cacscore.scoring.measure import total

    result, truth = run_demo(out, seed)
    table = new_table(
        "", "Agatston\nfound", "\ntrue", "Volume mm3\nfound", "\ntrue", "Lesions\nfound", "\ntrue"
    )
    rows = {wording.NAMES[label.key]: [label] for label in VESSELS}
    rows |= {"Total coronary": list(CORONARY_LABELS), "Aortic valve": [Label.AORTIC_VALVE]}
    for name, labels in rows.items():
        scores = total(result.lesions, labels), total(truth, labels)
        table.add_row(
            name,
            *(wording.number(score.agatston) for score in scores),
            *(wording.number(score.volume_mm3) for score in scores),
            *(str(score.lesion_count) for score in scores),
            style="bold" if len(labels) > 1 else None,
        )
    terminal = console()
    terminal.print("A synthetic scan: an average heart with simulated calcium and noise.\n")
    terminal.print(table)
    terminal.print(
        f"\nWritten to {out}. For your own scan: cacscore score INPUT -o OUT", soft_wrap=True
    )
