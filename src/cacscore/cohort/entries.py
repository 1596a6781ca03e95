"""One input of a batch, and where its outputs go."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cacscore.errors import RefusedError
from cacscore.job import Job

SCANS_FOLDER = "scans"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`key` tells it from all others, in any run. With a `refusal` there is nothing to score."""

    name: str
    key: str
    job: Job
    refusal: RefusedError | None = None

    @property
    def folder(self) -> str:
        """Below `scans`. Only letters, digits and dashes, so that no name can steer a path."""
        readable = re.sub(r"[^A-Za-z0-9]+", "-", self.name).strip("-")[-48:].lstrip("-") or "scan"
        return f"{readable}-{hashlib.sha256(os.fsencode(self.key)).hexdigest()[:10]}"


def as_text(path: Path) -> str:
    """A name that is not valid text keeps its bytes, escaped."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
