"""The `cacscore` command. Each subcommand imports its work only when it runs."""

import sys
from typing import Annotated

import typer

from cacscore import __version__
from cacscore.cli import (
    batch,
    compare,
    demo,
    evaluate,
    inspect,
    kurkure_study,
    node,
    review,
    score,
    train,
)
from cacscore.errors import ALLOWABLE, RefusedError, UsageError

EXIT_USAGE, EXIT_REFUSED = 2, 3

# A pretty traceback would print local variables, and with them patient data.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS = (
    score.score,
    demo.demo,
    inspect.inspect,
    review.review,
    compare.compare,
    batch.batch,
    node.node,
    evaluate.evaluate,
    train.train,
    kurkure_study.kurkure_study,
)
for command in _COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cacscore {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Coronary artery calcium scoring from non-contrast CT.

    Research software, not a medical device.
    """


def main() -> None:
    try:
        app(prog_name="cacscore")
    except RefusedError as error:
        override = f" To score it anyway: --allow {error.cause}" * (error.cause in ALLOWABLE)
        print(f"Refused ({error.cause}): {error}{override}", file=sys.stderr)
        sys.exit(EXIT_REFUSED)
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_USAGE)
