"""Says which install command brings a missing optional package."""

from collections.abc import Iterator
from contextlib import contextmanager

from cacscore.errors import UsageError


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f'This needs {error.name}. In a clone of cacscore, run: pip install ".[{extra}]"'
        ) from error
