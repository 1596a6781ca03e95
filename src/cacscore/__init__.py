"""Automatic, vessel-specific coronary artery calcium scoring from non-contrast CT."""

from importlib import import_module
from typing import TYPE_CHECKING

from cacscore.errors import Cause, RefusedError, UsageError

if TYPE_CHECKING:
    from cacscore.cohort.api import batch
    from cacscore.follow_up import compare
    from cacscore.patient import RiskFactors
    from cacscore.pipeline import score
    from cacscore.result import Result
    from cacscore.writers.result_json import read_result

__version__ = "0.11.0"
__all__ = [
    "Cause",
    "RefusedError",
    "Result",
    "RiskFactors",
    "UsageError",
    "batch",
    "compare",
    "read_result",
    "score",
]

# Imported on first use, so that `import cacscore` and `--help` load nothing heavy.
_LAZY = {
    "score": "pipeline",
    "Result": "result",
    "read_result": "writers.result_json",
    "compare": "follow_up",
    "RiskFactors": "patient",
    "batch": "cohort.api",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
