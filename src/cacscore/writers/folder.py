"""The output folder. If it holds `result.json`, the last run finished."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from cacscore.errors import RefusedError, UsageError
from cacscore.labels import Labels
from cacscore.mask_note import read_note
from cacscore.readers.damage import refusing_damage
from cacscore.result import Result
from cacscore.scan import Scan
from cacscore.settings import check_choice
from cacscore.writers.atomic import write_atomically
from cacscore.writers.nifti import encode_mask
from cacscore.writers.result_json import encode_json

RESULT_NAME, MASK_NAME = "result.json", "calcium.nii.gz"
DEFAULT_OUTPUTS = ("json", "mask")
STALE_PREFIX = "stale-"
# The result comes last, because it marks the run as finished.
_OUTPUTS: dict[str, tuple[str, Callable[[Result, Scan, Labels], bytes]]] = {
    "mask": (MASK_NAME, encode_mask),
    "json": (RESULT_NAME, lambda result, _scan, _labels: encode_json(result)),
}


class OutputFolder:
    """While a run lasts, and after one that fails, earlier outputs carry the prefix `stale-`."""

    def __init__(self, path: Path, outputs: Sequence[str], given_mask: Path | None = None) -> None:
        for output in outputs or [""]:
            check_choice("outputs", output, tuple(_OUTPUTS))
        self._path = path
        self._wanted = outputs
        self._ours = dict(_OUTPUTS)
        mask = path / MASK_NAME
        if given_mask and given_mask.resolve() == mask.resolve():
            del self._ours["mask"]
        elif mask.exists() and not _is_our_mask(mask):
            if "mask" in outputs:
                raise UsageError(
                    f"{mask} was not written by cacscore. Choose another output folder"
                )
            del self._ours["mask"]

    def __enter__(self) -> None:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            for name, _ in reversed(self._ours.values()):
                with suppress(FileNotFoundError):
                    (self._path / name).replace(self._path / f"{STALE_PREFIX}{name}")
        except OSError as error:
            raise self._unwritable(error) from error

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        for name, _ in self._ours.values():
            (self._path / (name if error else f"{STALE_PREFIX}{name}")).unlink(missing_ok=True)

    def write(self, result: Result, scan: Scan, labels: Labels) -> None:
        for output, (name, encode) in self._ours.items():
            if output in self._wanted:
                try:
                    write_atomically(self._path / name, encode(result, scan, labels))
                except OSError as error:
                    raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"Cannot write to {self._path}: {error.strerror}")


def _is_our_mask(path: Path) -> bool:
    with suppress(RefusedError), refusing_damage(path.name):
        return read_note(path) is not None
    return False
