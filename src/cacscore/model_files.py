"""What the files of all trained models share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cacscore.errors import Cause, RefusedError
from cacscore.readers.damage import forbidden

MODELS = Path(__file__).parent / "models"
FORMAT_KEY = "cacscore_format"


@contextmanager
def refusing_bad_model(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise forbidden(path, Cause.BAD_MODEL) from error
    except Exception as error:  # The libraries' errors share no narrower base.
        raise RefusedError(
            Cause.BAD_MODEL,
            f"{path} is not a {kind} model that this version can read",
            "Give a file written by `cacscore train` for the same --method",
        ) from error
