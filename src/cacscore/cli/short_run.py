"""Spares a process that scores one scan the costs that only a long one earns back."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def short_run() -> Iterator[None]:
    """Enter it before numpy is imported."""
    # Scoring uses one BLAS thread, so starting more would be wasted.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would walk all that the imports make, several times and again at exit.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def leave_at_once() -> None:
    """Unloading the libraries takes a twentieth of a run, and every file is closed by now."""
    tools = map(sys.monitoring.get_tool, range(sys.monitoring.PROFILER_ID + 1))
    # A profiler writes its findings on the way out.
    if not (sys.getprofile() or sys.gettrace() or any(tools)):
        print(end="", flush=True)
        os._exit(0)
