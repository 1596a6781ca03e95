"""Turns whatever a parser raises on a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from cacscore.errors import Cause, RefusedError


def damaged(name: str, detail: object) -> RefusedError:
    reason = " ".join(str(detail).split())[:160].rstrip(".")
    return RefusedError(
        Cause.CORRUPT, f"is truncated or corrupt ({reason})", "Copy or export it again", file=name
    )


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except RefusedError:
        raise
    except PermissionError as error:
        raise RefusedError(
            Cause.NOT_FOUND, "has no permission to be read", "Check its access rights", file=name
        ) from error
    except Exception as error:  # Parsers promise no narrower type for arbitrary bytes.
        detail = error.strerror if isinstance(error, OSError) else None  # It has no path in it.
        raise damaged(name, detail or str(error) or type(error).__name__) from error
