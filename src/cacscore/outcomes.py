"""What became of one scan of a batch or a node. Each has its own file, so a crash loses none."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import msgspec

from cacscore.errors import RefusedError
from cacscore.job import Job, encode_job
from cacscore.readers.inputs import files_behind
from cacscore.writers.atomic import make_folder, write_atomically

OUTCOME_NAME = ".outcome.json"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """`fingerprint` covers the input files, the settings and the models.

    `nameless_reason` is the reason without any name of a file or folder.
    """

    status: Literal["scored", "refused", "failed"]
    reason: str = ""
    nameless_reason: str = ""
    fingerprint: str = ""
    schema: Literal[1] = 1

    @classmethod
    def refused(cls, error: RefusedError) -> Self:
        return cls(
            status="refused", reason=error.with_cause, nameless_reason=error.nameless.with_cause
        )


def fingerprint(job: Job, models_hash: str) -> str:
    """By the names, sizes and times of files, since reading them again costs as much as scoring."""
    digest = hashlib.sha256(encode_job(job) + models_hash.encode())
    for path in files_behind(job.path, job.files):
        try:
            status = path.stat()
            digest.update(
                bytes(path) + f" {status.st_size} {status.st_mtime_ns} {status.st_mode}".encode()
            )
        except OSError:
            digest.update(b"unreadable")
    return digest.hexdigest()


def read_outcome(folder: Path) -> Outcome | None:
    try:
        return msgspec.json.decode((folder / OUTCOME_NAME).read_bytes(), type=Outcome)
    except OSError, msgspec.DecodeError:  # Either way the scan is scored again.
        return None


def write_outcome(folder: Path, outcome: Outcome, fingerprint: str) -> None:
    make_folder(folder)
    write_atomically(
        folder / OUTCOME_NAME, msgspec.json.encode(replace(outcome, fingerprint=fingerprint))
    )
