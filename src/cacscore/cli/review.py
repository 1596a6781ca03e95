from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cacscore.extras import needing_extra


def review(
    out: Annotated[
        Path, Argument(metavar="OUT", help="The output folder of `score`, `batch` or `node`.")
    ],
    reviewer: Annotated[
        str | None, Option(help="The name in the log. By default your login.")
    ] = None,
    moved_to: Annotated[
        Path | None, Option("--input", help="Where the scan is now, if it has moved.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="By default any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Check and correct results in a local page."""
    import threading
    import webbrowser

    with needing_extra("review"):
        from cacscore.review.server import Reviews, serve

    def announce(address: str) -> None:
        print(
            f"Review at {address}\nStop with Ctrl-C. Every edit is kept as it is made.", flush=True
        )
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(Reviews(out, reviewer, moved_to), port, announce)
