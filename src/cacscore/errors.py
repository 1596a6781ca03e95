"""The two ways a run ends without a score."""

from enum import StrEnum


class Cause(StrEnum):
    """Why an input is refused."""

    NOT_FOUND = "not-found"
    NO_IMAGES = "no-images"
    NOT_CT = "not-ct"
    CORRUPT = "corrupt"
    TOO_LARGE = "too-large"
    SEVERAL_STUDIES = "several-studies"
    DIFFERENT_PATIENTS = "different-patients"
    BAD_MASK = "bad-mask"
    BAD_DATASET = "bad-dataset"
    BAD_MODEL = "bad-model"
    BAD_TABLE = "bad-table"
    NOT_AXIAL = "not-axial"
    NOT_HU = "not-hu"
    NO_HEART = "no-heart"
    ORIENTATION = "orientation"
    CONTRAST = "contrast"
    CUT_OFF = "cut-off"
    MISSING_SLICES = "missing-slices"
    COARSE = "coarse"
    NOISY = "noisy"
    MISPLACED_MASK = "misplaced-mask"


# These are judgements of a scan that could be read, so a user may know better.
ALLOWABLE = (
    Cause.NOT_HU,
    Cause.NO_HEART,
    Cause.ORIENTATION,
    Cause.CONTRAST,
    Cause.CUT_OFF,
    Cause.MISSING_SLICES,
    Cause.COARSE,
    Cause.NOISY,
    Cause.MISPLACED_MASK,
)


class RefusedError(Exception):
    """The input cannot be scored, or would score wrongly.

    A `file` is the subject of the finding, and a `detail` is a library's own words. They are held
    apart, since a file may be named after the patient.
    """

    def __init__(
        self, cause: Cause, finding: str, remedy: str, *, file: object = None, detail: str = ""
    ) -> None:
        super().__init__(cause, finding, remedy)
        self.cause = cause
        self.finding = finding if file is None else f"{file} {finding}"
        self.finding += f" ({detail})" if detail else ""
        self._nameless_finding = finding if file is None else f"A file or folder {finding}"
        self.remedy = remedy

    def __str__(self) -> str:
        return printable(f"{self.finding}. {self.remedy}.")

    @property
    def with_cause(self) -> str:
        return f"{self.cause}: {self}"

    @property
    def nameless(self) -> RefusedError:
        return RefusedError(self.cause, self._nameless_finding, self.remedy)


class UsageError(ValueError):
    """An option has a value that makes no sense."""


def printable(text: str) -> str:
    """One line, without the control characters or broken bytes that a header or a name can hold."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())
