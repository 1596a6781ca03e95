"""Finds every study below a folder, whatever its layout."""

import logging
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from cacscore.cohort.entries import Entry, as_text
from cacscore.errors import RefusedError
from cacscore.grouping import group_by
from cacscore.job import JOB_NAME, Job
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.choice import divide_by_study
from cacscore.readers.dicom.files import file_at, is_dicomdir
from cacscore.readers.dicom.frames import read_contents
from cacscore.readers.dicom.head import read_head
from cacscore.readers.dicom.header import TAGS, Header, Parsed
from cacscore.readers.dicom.identity import STUDY_FACTS, comparable_name
from cacscore.readers.dicom.load import unusable
from cacscore.readers.dicom.series import Series, find_series
from cacscore.readers.folders import walk
from cacscore.readers.image_files import is_image_file
from cacscore.readers.inputs import files_behind
from cacscore.writers.folder import STALE_PREFIX
from cacscore.writers.outputs import MASK_NAME

logger = logging.getLogger(__name__)
_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID")
_TAGS = [TAGS[keyword] for keyword in (*_IDENTITY, *STUDY_FACTS, "Rows")]
# Only zips can be read. The others get a refused row, so that no patient goes missing unseen.
_PACKED = re.compile(r"\.(zip|tar(\.\w+)?|t[gbx]z2?|7z|rar|iso|hdr|mgz|mnc)$", re.IGNORECASE)

StudyKey = tuple[str | Path | None, ...]
Facts = tuple[str | None, ...]


def discover(root: Path, template: Job, out: Path) -> list[Entry]:
    """Each DICOM study, zip and image file is an entry. `template` holds their options."""
    entries: list[Entry] = []
    studies: dict[StudyKey, dict[Path, Facts]] = defaultdict(dict)
    first_spelt: dict[StudyKey, StudyKey] = {}
    without_scans = []

    def add(path: Path, refusal: RefusedError | None = None) -> None:
        name = as_text(path.relative_to(root))
        entries.append(
            Entry(name=name, key=name, job=replace(template, path=path), refusal=refusal)
        )

    for listing in walk(root, skipped=[out]):
        folder = listing.folder
        if listing.refusal:
            add(folder, listing.refusal)
            continue
        paths, broken_links = map(_without_side_files, (listing.files, listing.broken_links))
        # A broken link may have led to a whole study.
        whole = {*filter(_is_an_input, paths), *filterfalse(_is_named_as_dicom, broken_links)}
        for path in whole:
            add(path)
        own = _studies_in(folder, [path for path in paths if path not in whole], broken_links)
        for identity, files in own.items():
            studies[first_spelt.setdefault(_in_any_spelling(identity), identity)] |= files
        if paths and not (whole or own):
            without_scans.append(folder)
    entries += _study_entries(root, dict(_divided_by_facts(root, studies)), template)
    _name_folders_left_out(without_scans, entries)
    return sorted(entries, key=lambda entry: entry.name)


def _in_any_spelling(identity: StudyKey) -> StudyKey:
    match identity:
        case patient_id, str(name), study:
            return patient_id, comparable_name(name), study
    return identity


def with_own_files(entries: list[Entry]) -> list[Entry]:
    """Narrows DICOM files that share a folder to their patient's, so each is not read by all."""
    # The names of series depend on what is read with them.
    paths = {each.job.path for each in entries} - {
        each.job.path for each in entries if each.refusal or each.job.settings.series
    }
    single = filter(_is_one_dicom_file, paths)
    own: dict[Path, tuple[Path, ...]] = {}
    for named in group_by(single, lambda path: path.parent):
        if named[1:]:
            own |= _files_of_same_patient(named[0])
    own = {path: own[path] for path in paths & own.keys()}
    return [
        replace(entry, job=replace(entry.job, files=own.get(entry.job.path))) for entry in entries
    ]


def _is_one_dicom_file(path: Path) -> bool:
    is_file = os.path.isfile(path)  # noqa: PTH113 (pathlib raises on a closed folder)
    return is_file and not (_is_an_input(path) or is_dicomdir(path))


def _files_of_same_patient(path: Path) -> dict[Path, tuple[Path, ...]]:
    """For each DICOM file beside this one. No series spans two patient IDs."""
    patients: dict[object, set[Path]] = defaultdict(set)
    for identity, files in _studies_in(path.parent, files_behind(path), []).items():
        patients[identity[0]] |= set(files)
    names = [
        (paths, tuple(sorted(Path(each.name) for each in paths))) for paths in patients.values()
    ]
    return {path: own for paths, own in names for path in paths}


def _is_an_input(path: Path) -> bool:
    return is_image_file(path) or bool(_PACKED.search(path.name))


def _is_named_as_dicom(path: Path) -> bool:
    return path.suffix.lower() in (".dcm", ".ima")


def _studies_in(
    folder: Path, paths: list[Path], broken_links: list[Path]
) -> dict[StudyKey, dict[Path, Facts]]:
    studies: dict[StudyKey, dict[Path, Facts]] = defaultdict(dict)
    damaged: dict[Path, Facts] = {}
    parsed = Parsed()
    for path in paths:
        try:
            if not is_dicomdir(path) and (study := _study_of(path, parsed)):
                studies[study[0]][path] = study[1]
        except RefusedError:
            damaged[path] = ()
    if not studies:
        damaged |= dict.fromkeys(filter(_is_named_as_dicom, paths + broken_links), ())
        return {(folder,): damaged} if damaged else {}
    # Only scoring can tell which series a damaged file belongs to, so each study gets it.
    return {identity: files | damaged for identity, files in studies.items()}


def _divided_by_facts(
    root: Path,
    studies: dict[StudyKey, dict[Path, Facts]],
) -> Iterator[tuple[StudyKey, list[Path]]]:
    """An anonymiser may give everyone one ID and one study UID. Only such files are read again."""
    for identity, files in studies.items():
        parts = _parts(root, list(files)) if len(set(files.values()) - {()}) > 1 else []
        if len(parts) < 2:
            yield identity, list(files)
            continue
        for part in parts:
            own = sorted({root / frame.file.name for series in part for frame in series.frames})
            folders = {path.parent for path in own}
            damaged = [
                path for path, facts in files.items() if not facts and path.parent in folders
            ]
            yield (*identity, *files[own[0]]), own + damaged


def _parts(root: Path, paths: list[Path]) -> list[list[Series]]:
    """As `score` would tell them apart. What it cannot read is left for it to refuse."""
    with (
        suppress(RefusedError),
        refusing_damage(root.name),
        warnings.catch_warnings(action="ignore"),
    ):
        found = find_series(read_contents(file_at(root, path.relative_to(root)) for path in paths))
        return divide_by_study([series for series in found if not unusable(series)])
    return []


def _name_folders_left_out(folders: list[Path], entries: list[Entry]) -> None:
    """Those with files, but with no scan in, above or below them."""
    scans = {entry.job.path for entry in entries}
    above_scans = {parent for path in scans for parent in path.parents}
    for folder in folders:
        if folder not in above_scans and scans.isdisjoint((folder, *folder.parents)):
            logger.warning("%s holds no scan that can be read, and has no row", as_text(folder))


def _without_side_files(paths: list[Path]) -> list[Path]:
    """Those of macOS, and the mask in an output folder, which would each pass for a scan."""
    holds_outputs = any(path.name == JOB_NAME for path in paths)
    ours = (MASK_NAME, STALE_PREFIX + MASK_NAME) if holds_outputs else ()
    return [path for path in paths if not path.name.startswith("._") and path.name not in ours]


def _study_of(path: Path, parsed: Parsed) -> tuple[StudyKey, Facts] | None:
    """Without a study UID, a study is what one folder holds of one patient."""
    with refusing_damage(path.name), warnings.catch_warnings(action="ignore"):
        head = read_head(file_at(path.parent, Path(path.name)), _TAGS)
        if head is None:
            return None
        dataset, header = head.dataset, Header(head.dataset, parsed)
        patient_id, name, study_uid = map(header.text, _IDENTITY)
        is_ct = "CT Image" in getattr(dataset.file_meta.get("MediaStorageSOPClassUID"), "name", "")
        if not header.values("Rows") and (is_ct or not study_uid):
            raise ValueError("it ends within its header")
        return (patient_id, name, study_uid or path.parent), tuple(map(header.text, STUDY_FACTS))


def _study_entries(
    root: Path, studies: dict[StudyKey, list[Path]], template: Job
) -> Iterator[Entry]:
    found = []
    for identity, paths in studies.items():
        folder = Path(os.path.commonpath({path.parent for path in paths}))
        files = tuple(sorted(path.relative_to(folder) for path in paths))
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
