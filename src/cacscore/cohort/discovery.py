"""Finds every study below a folder, whatever its layout."""

import os
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from cacscore.cohort.entries import Entry, as_text
from cacscore.errors import RefusedError
from cacscore.grouping import group_by
from cacscore.job import JOB_NAME, Job
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.files import file_at, is_dicomdir
from cacscore.readers.dicom.head import read_head
from cacscore.readers.dicom.header import TAGS, Header, Parsed
from cacscore.readers.image_files import is_image_file
from cacscore.writers.folder import STALE_PREFIX
from cacscore.writers.outputs import MASK_NAME

_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID")
_TAGS = [TAGS[keyword] for keyword in (*_IDENTITY, "Rows")]


def discover(root: Path, template: Job, out: Path) -> list[Entry]:
    """Each DICOM study, zip and image file is an entry. `template` holds their options."""
    entries: list[Entry] = []
    studies: dict[Hashable, list[Path]] = defaultdict(list)

    def add(path: Path, refusal: RefusedError | None = None) -> None:
        name = as_text(path.relative_to(root))
        entries.append(
            Entry(name=name, key=name, job=replace(template, path=path), refusal=refusal)
        )

    for folder, names in _walk(root, out):
        if isinstance(names, RefusedError):
            add(folder, names)
            continue
        own: dict[Hashable, list[Path]] = defaultdict(list)
        damaged, parsed = [], Parsed()
        for path in (folder / name for name in names):
            if is_image_file(path) or path.suffix.lower() == ".zip":
                add(path)
            elif not is_dicomdir(path):
                try:
                    if key := _study_of(path, parsed):
                        own[key].append(path)
                except RefusedError:
                    damaged.append(path)
        # Only scoring can tell which series a damaged file belongs to, so each study gets it.
        for key, paths in (own or ({(folder,): []} if damaged else {})).items():
            studies[key] += paths + damaged
    return sorted(
        [*entries, *_study_entries(root, studies, template)], key=lambda entry: entry.name
    )


def _walk(root: Path, out: Path) -> Iterator[tuple[Path, list[str] | RefusedError]]:
    """Each folder with its file names, or with why it cannot be listed. Outputs are passed over."""
    folders, visited = [root], {out.resolve()} - {root.resolve()}
    while folders:
        folder = folders.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            with refusing_damage(as_text(folder)), os.scandir(folder) as listing:
                found = sorted(listing, key=lambda entry: entry.name)
        except RefusedError as error:
            yield folder, error
            continue
        ours = (
            {MASK_NAME, STALE_PREFIX + MASK_NAME}
            if any(entry.name == JOB_NAME for entry in found)
            else set()
        )
        shown = [
            entry for entry in found if not entry.name.startswith("._") and entry.name not in ours
        ]
        folders += [Path(entry.path) for entry in reversed(shown) if Path(entry.path).is_dir()]
        yield folder, [entry.name for entry in shown if Path(entry.path).is_file()]


def _study_of(path: Path, parsed: Parsed) -> Hashable | None:
    """Without a study UID, a study is what one folder holds of one patient."""
    with refusing_damage(path.name), warnings.catch_warnings(action="ignore"):
        head = read_head(file_at(path.parent, Path(path.name)), _TAGS)
        if head is None:
            return None
        dataset, header = head.dataset, Header(head.dataset, parsed)
        patient_id, name, study_uid = map(header.text, _IDENTITY)
        if not header.values("Rows") and (
            not study_uid
            or "CT Image" in getattr(dataset.file_meta.get("MediaStorageSOPClassUID"), "name", "")
        ):
            raise ValueError("it ends within its header")
        return (patient_id, name, study_uid) if study_uid else (patient_id, name, path.parent)


def _study_entries(
    root: Path, studies: dict[Hashable, list[Path]], template: Job
) -> Iterator[Entry]:
    found = []
    for identity, paths in studies.items():
        folder = Path(os.path.commonpath({path.parent for path in paths}))
        files = tuple(sorted(path.relative_to(folder) for path in paths))
        assert isinstance(identity, tuple)
        key = repr(
            [
                as_text(part.relative_to(root)) if isinstance(part, Path) else part
                for part in identity
            ]
        )
        name = as_text(folder.relative_to(root)) if folder != root else as_text(Path(root.name))
        found.append(Entry(name=name, key=key, job=replace(template, path=folder, files=files)))
    # Studies that share a folder are told apart by their first file.
    for namesakes in group_by(found, lambda entry: entry.name):
        for entry in namesakes:
            assert entry.job.files
            first = entry.job.files[0]
            yield (
                replace(entry, name=as_text((entry.job.path / first).relative_to(root)))
                if namesakes[1:]
                else entry
            )
