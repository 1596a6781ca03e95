"""One input of a batch, and where its outputs go."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from cacscore.errors import RefusedError
from cacscore.job import Job
from cacscore.locking import move_result
from cacscore.presence import exists
from cacscore.readers.damage import refusing_damage
from cacscore.writers.atomic import write_atomically, writing_to

SCANS_FOLDER = "scans"
INDEX_NAME = ".batch.json"
_HASH_ENDING = re.compile(r"-[0-9a-f]{12}$")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`key` tells it from all others, in any run. With a `refusal` there is nothing to score.

    Where it is `named_by_id`, the tables must show nothing of its path.
    """

    name: str
    key: str
    job: Job
    refusal: RefusedError | None = None
    named_by_id: bool = False

    @property
    def folder(self) -> str:
        """Below `scans`. Only letters, digits and dashes, so that no name can steer a path."""
        readable = re.sub(r"[^A-Za-z0-9]+", "-", self.name).strip("-")[-48:].lstrip("-") or "scan"
        return f"{readable}-{hashlib.sha256(os.fsencode(self.key)).hexdigest()[:12]}"


@dataclass(frozen=True, kw_only=True)
class Index:
    """The name and the folder of each scan of the batch, in order."""

    scans: list[tuple[str, str]]
    parquet: bool
    named_by_id: bool = False
    schema: Literal[1] = 1


def make_index(out: Path, entries: list[Entry], *, parquet: bool) -> Index:
    """A scan keeps its folder, which is renamed with it, since the old name may be a patient's."""
    scans = [(entry.name, entry.folder) for entry in entries]
    for present, entry in zip(find_folders(out, scans), entries, strict=True):
        if present.name != entry.folder:
            with writing_to(present):
                move_result(present, present.with_name(entry.folder))
    named_by_id = any(entry.named_by_id for entry in entries)
    index = Index(scans=scans, parquet=parquet, named_by_id=named_by_id)
    write_atomically(out / INDEX_NAME, msgspec.json.encode(index))
    return index


def find_folders(out: Path, scans: list[tuple[str, str]]) -> list[Path]:
    """By the hash where no folder has the whole name, as before or amid their renaming."""
    root = out / SCANS_FOLDER
    names = {path.name for path in root.iterdir()} if exists(root) else set()
    by_hash = {name.rpartition("-")[2]: name for name in sorted(names)}
    return [
        root / (folder if folder in names else by_hash.get(folder.rpartition("-")[2], folder))
        for _, folder in scans
    ]


def read_index(out: Path) -> Index | None:
    if not exists(out / INDEX_NAME):
        return None
    with refusing_damage(INDEX_NAME):
        return msgspec.json.decode((out / INDEX_NAME).read_bytes(), type=Index)


def batches_above(folder: Path) -> dict[Path, Index]:
    """A scan's folder may be named through a link, and `scans` may be one."""
    names = (folder.absolute(), folder.resolve())
    outs = {each.parent.parent.resolve() for each in names if _HASH_ENDING.search(each.name)}
    return {out: index for out in outs if (index := read_index(out))}


def as_text(path: Path) -> str:
    """A name that is not valid text keeps its bytes, escaped."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
