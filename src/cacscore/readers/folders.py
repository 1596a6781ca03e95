"""Walks a folder tree."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from pathlib import Path

from cacscore.errors import RefusedError
from cacscore.presence import exists
from cacscore.readers.damage import refusing_damage


@dataclass
class Listing:
    """Each list is in order of name. With a `refusal`, the folder could not be listed."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    broken_links: list[Path] = field(default_factory=list)
    refusal: RefusedError | None = None


def walk(
    root: Path, *, skipped: Collection[Path] = (), most: int | None = None
) -> Iterator[Listing]:
    """Each folder once, however links lead to it, with up to `most` of its entries."""
    waiting = [(root, root.resolve())]
    visited = {each.resolve() for each in skipped} - {root.resolve()}
    while waiting:
        folder, real = waiting.pop()
        if real in visited:
            continue
        visited.add(real)
        try:
            listing = _list(folder, most)
        except RefusedError as error:
            listing = Listing(folder, refusal=error)
        yield listing
        # Resolving every folder would take time by the cube of the depth.
        waiting += [
            (each, each.resolve() if each.is_symlink() or each.is_junction() else real / each.name)
            for each in reversed(listing.folders)
        ]


def _list(folder: Path, most: int | None) -> Listing:
    listing = Listing(folder)
    with refusing_damage(str(folder)), os.scandir(folder) as entries:
        for entry in sorted(islice(entries, most), key=attrgetter("name")):
            # The entry knows its kind even where its path is too long for Windows to look up.
            path = folder / entry.name
            known = path if entry.is_symlink() else entry
            if known.is_file():
                listing.files.append(path)
            elif known.is_dir():
                listing.folders.append(path)
            elif not exists(path):
                listing.broken_links.append(path)
    return listing
