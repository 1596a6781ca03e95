from pathlib import Path

from click import IntRange, argument, command, option

from cacscore.cli import options
from cacscore.extras import needing_extra


@command
@argument("out", type=options.PATH)
@option("--reviewer", help="The name in the log. By default your login.")
@option("--input", "moved_to", type=options.PATH, help="Where the scan is now, if it has moved.")
@option("--port", type=IntRange(0, 65535), default=0, help="By default any free one.")
@option("--browser/--no-browser", default=True, help="Open the page in your browser.")
def review(
    out: Path, reviewer: str | None, moved_to: Path | None, port: int, browser: bool
) -> None:
    """Check and correct results in a local page.

    OUT is the output folder of `score`, `batch` or `node`.
    """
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
