"""The output folder. If it holds `result.json`, the last run finished."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from cacscore.errors import RefusedError, UsageError
from cacscore.job import JOB_NAME, OUTPUTS, Job, decode_job, encode_job
from cacscore.presence import exists, is_file
from cacscore.readers.damage import refusing_damage
from cacscore.review.record import remove_name
from cacscore.scored import Scored
from cacscore.writers.atomic import check_replaceable, make_folder, write_atomically, writing_to
from cacscore.writers.outputs import FILES, MASK_NAME, SR_NAME, encode_outputs
from cacscore.writers.ownership import in_the_way, is_foreign, is_ours

STALE_PREFIX = "stale-"


class OutputFolder:
    """While a run lasts, and after one that fails, earlier outputs carry the prefix `stale-`.

    Only files that an earlier run wrote, or that this one writes, are ever touched.
    """

    def __init__(self, path: Path, job: Job, *, reviewed: bool) -> None:
        self._path, self._job, self._earlier_sr = path, job, stale_path(path, SR_NAME)
        try:
            earlier = read_job(path)
        except RefusedError:  # It is about to be written afresh.
            earlier = None
        ours = {*job.outputs, *(earlier.outputs if earlier else ())}
        names = [name for output in OUTPUTS if output in ours for name in FILES[output]]
        left = {name for name in names if is_foreign(path, name)}
        given = {MASK_NAME} if _same_file(job.mask, path / MASK_NAME) else set()
        for output in job.outputs:
            for name in left.intersection(FILES[output]) - given:
                raise in_the_way(path, name)
        # A given mask stays as it is, until a saved review has taken its labels into the record.
        if not reviewed:
            left |= given
        self._outputs = [output for output in job.outputs if left.isdisjoint(FILES[output])]
        self._names = [name for name in names if name not in left]
        self._set_aside: list[str] = []
        self._written: list[str] = []
        self._kept = set(filter(self._stale_copy_is_the_users, self._names))

    def _stale_copy_is_the_users(self, name: str) -> bool:
        stale = stale_path(self._path, name)
        return exists(stale) and (_same_file(self._job.mask, stale) or not is_ours(stale, name))

    def __enter__(self) -> Self:
        make_folder(self._path)
        self.set_aside()
        return self

    def set_aside(self) -> None:
        check_replaceable([*with_stale_copies(self._path, self._names), self._earlier_sr])
        for name in self._kept:
            if exists(self._path / name):
                raise UsageError(f"{stale_path(self._path, name)} is in use or edited. Move it")
        for name in self._names:
            with writing_to(self._path), suppress(FileNotFoundError):
                (self._path / name).replace(stale_path(self._path, name))
                self._set_aside.append(name)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if error is None:
            for name in {*self._names, *self._left_over()} - self._kept:
                stale_path(self._path, name).unlink(missing_ok=True)
            return
        for name in self._written:
            (self._path / name).unlink()
        if isinstance(error, UsageError):  # The command was wrong, and says nothing of the scan.
            for name in reversed(self._set_aside):
                stale_path(self._path, name).replace(self._path / name)

    def _left_over(self) -> list[str]:
        """What was set aside under a job that has since been replaced. A mask may be in use."""
        names = {name for names in FILES.values() for name in names} - {MASK_NAME, *self._names}
        return [name for name in names if is_ours(stale_path(self._path, name), name)]

    def commit(self) -> None:
        """From here on, no failure brings the earlier outputs back."""
        self._set_aside = []

    def write(self, scored: Scored) -> None:
        if scored.result.review.edit_count and set(self._job.outputs) - set(self._outputs):
            scored = scored.with_warnings(
                (f"{MASK_NAME} is your own, and lacks the review's edits.",)
            )
        files = encode_outputs(scored, self._outputs, earlier_sr=self._earlier_sr)
        # A study's last SR stays until another supersedes it, since an archive may hold it.
        if SR_NAME not in files and exists(self._earlier_sr):
            from cacscore.writers.dicom.study import is_in_study_of

            if is_in_study_of(scored.result, self._earlier_sr):
                self._kept.add(SR_NAME)
        self.commit()
        write_atomically(self._path / JOB_NAME, encode_job(self._job))
        if not self._job.settings.show_name:
            remove_name(self._path)
        for name in reversed(self._names):  # The result comes last, and marks the run as finished.
            if name in files:
                make_folder((self._path / name).parent)
                write_atomically(self._path / name, files[name])
                self._written.append(name)


def stale_path(folder: Path, name: str) -> Path:
    return folder / f"{STALE_PREFIX}{Path(name).name}"


def with_stale_copies(folder: Path, names: Iterable[str]) -> list[Path]:
    return [path for name in names for path in (folder / name, stale_path(folder, name))]


def read_job(folder: Path) -> Job | None:
    """The job whose outputs a folder holds."""
    if not is_file(folder / JOB_NAME):
        return None
    with refusing_damage(str(folder / JOB_NAME)):
        return decode_job((folder / JOB_NAME).read_bytes())


def _same_file(given: Path | None, path: Path) -> bool:
    return given is not None and given.resolve() == path.resolve()
