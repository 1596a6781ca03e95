"""The `cacscore` command. Each subcommand imports its work only when it runs."""

import io
import os
import sys

import click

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
    stress,
    train,
)
from cacscore.cli.short_run import leave_at_once
from cacscore.errors import ALLOWABLE, RefusedError, UsageError
from cacscore.readers.damage import forbidden

EXIT_USAGE, EXIT_REFUSED, EXIT_INTERRUPTED = 2, 3, 130

_COMMANDS = (
    score.score,
    demo.demo,
    inspect.inspect,
    review.review,
    compare.compare,
    batch.batch,
    node.node,
    evaluate.evaluate,
    stress.stress,
    train.train,
    kurkure_study.kurkure_study,
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click's own status is 1, which means a fault or a failed scan.
            sys.exit(EXIT_INTERRUPTED)
        except PermissionError as error:  # Writers give their own error.
            raise forbidden(error.filename) from error


@click.group(
    cls=_Commands,
    commands=_COMMANDS,
    context_settings={"show_default": True, "max_content_width": 100},
)
@click.version_option(__version__, message="cacscore %(version)s")
def app() -> None:
    """Coronary artery calcium scoring from non-contrast CT.

    Research software, not a medical device.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows takes few letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if os.name == "nt":  # click would expand patterns too, and take `scan[1]` for `scan1`.
        arguments = [os.path.expandvars(os.path.expanduser(each)) for each in arguments]  # noqa: PTH111
    try:
        app(arguments, prog_name="cacscore")
    except SystemExit as ended:
        if not ended.code and sys.argv[1:2] == ["score"]:
            leave_at_once()
        raise
    except RefusedError as error:
        override = f" To score it anyway: score --allow {error.cause}" * (error.cause in ALLOWABLE)
        print(f"Refused ({error.cause}): {error}{override}", file=sys.stderr)
        sys.exit(EXIT_REFUSED)
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_USAGE)
