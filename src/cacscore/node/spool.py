"""The images that a node has accepted. All its state is on disk, so a crash loses nothing.

Names are hashes of UIDs, so no UID can steer a path.
"""

import hashlib
import os
import shutil
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from cacscore.errors import UsageError
from cacscore.presence import exists, is_folder
from cacscore.review.record import RECORD_NAME
from cacscore.writers.atomic import make_folder, write_atomically

_TURNED_DOWN = ".turned-down"


class SpoolFullError(Exception):
    pass


@dataclass(frozen=True)
class Study:
    root: Path
    key: str

    @property
    def images(self) -> Path:
        return self.root / "spool" / self.key

    @property
    def results(self) -> Path:
        return self.root / "results" / self.key

    @property
    def archive(self) -> Path:
        """Results that a later one superseded, and the one being made."""
        return self.root / "results" / f".{self.key}"

    @property
    def draft(self) -> Path:
        return self.archive / "draft"

    def review_folders(self) -> list[Path]:
        """Every folder with a review of this study, the latest last."""
        kept = self.root / "reviews" / self.key
        folders = [
            *sorted(kept.glob("*")),
            *sorted(self.archive.glob("superseded-*")),
            self.results,
        ]
        return [folder for folder in folders if exists(folder / RECORD_NAME)]

    def files(self) -> tuple[Path, ...]:
        return tuple(sorted(Path(path.name) for path in self.images.glob("*.dcm")))

    def has_turned_down(self) -> bool:
        """Whether an image found no room, and has not come again."""
        return any(self.images.glob(f"*{_TURNED_DOWN}"))

    def changed_at(self) -> float:
        """When an image last came. Renaming one into the folder sets its time."""
        return self.images.stat().st_mtime


class Spool:
    def __init__(self, root: Path, max_bytes: float) -> None:
        self._root, self._max_bytes, self._lock = root, max_bytes, threading.Lock()
        for name in ("spool", "results", "reviews"):
            make_folder(root / name)
            (root / name).chmod(0o700)
        for partial in root.glob("spool/*/.*.partial"):
            partial.unlink()
        self._used_bytes = _size(root / "spool")

    def studies(self) -> list[Study]:
        return [
            Study(self._root, path.name)
            for path in sorted((self._root / "spool").iterdir())
            if is_folder(path)
        ]

    def store(self, study_id: str, instance_uid: str, content: bytes) -> None:
        """Returns only when the image would survive a power cut."""
        study = Study(self._root, _hashed(study_id))
        path = study.images / f"{_hashed(instance_uid)}.dcm"
        turned_down = path.with_suffix(_TURNED_DOWN)
        with self._lock:
            earlier = path.read_bytes() if exists(path) else b""
            if earlier == content:
                os.utime(study.images)  # The study is not quiet while it is being sent again.
                return
            if not exists(study.images):
                study.images.mkdir()
                _sync_folder(study.images.parent)
            try:
                if self._used_bytes + len(content) - len(earlier) > self._max_bytes:
                    raise SpoolFullError
                write_atomically(path, content)
            except SpoolFullError, UsageError, OSError:
                turned_down.touch()  # An empty file fits on most full disks.
                raise
            turned_down.unlink(missing_ok=True)
            _sync_folder(study.images)
            self._used_bytes += len(content) - len(earlier)

    def remove_if_older(self, study: Study, age_s: float) -> bool:
        with self._lock:
            if time.time() - study.changed_at() < age_s:
                return False
            kept = self._root / "reviews" / study.key
            for folder in study.review_folders():
                if folder.parent != kept:  # A review is small, and is someone's work.
                    make_folder(place := kept / str(time.time_ns()))
                    shutil.copy(folder / RECORD_NAME, place)
            # The images go first and at once: results without them are never sent again.
            doomed = study.images.rename(self._root / f".removing-{study.key}")
            self._used_bytes -= _size(doomed)
            for folder in (study.results, study.archive, *self._root.glob(".removing-*")):
                shutil.rmtree(folder, ignore_errors=True)
            return True


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.dcm"))


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
