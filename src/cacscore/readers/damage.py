"""Turns whatever a parser raises on a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from cacscore.errors import Cause, RefusedError

_LONGEST_ON_WINDOWS = 259


def damaged(name: str, detail: object) -> RefusedError:
    reason = " ".join(str(detail).split())[:160].rstrip(".")
    return RefusedError(
        Cause.CORRUPT,
        "is truncated or corrupt",
        "Copy or export it again",
        file=name,
        detail=reason,
    )


def forbidden(name: object, cause: Cause = Cause.NOT_FOUND) -> RefusedError:
    return RefusedError(cause, "has no permission to be read", "Check its access rights", file=name)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except RefusedError:
        raise
    except PermissionError as error:
        raise forbidden(name) from error
    except Exception as error:  # Parsers promise no narrower type for arbitrary bytes.
        if isinstance(error, FileNotFoundError) and len(str(error.filename)) > _LONGEST_ON_WINDOWS:
            finding, remedy = "cannot be found by so long a path", "Move it to a shorter one"
            raise RefusedError(Cause.NOT_FOUND, finding, remedy, file=name) from error
        raise damaged(name, str(error) or type(error).__name__) from error
