"""Finds the frames of a series that were made otherwise than the rest."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import methodcaller

from cacscore.readers.dicom.frames import Frame
from cacscore.readers.dicom.header import Header

# Each changes a score, and a scan is scored by one value of each.
_SETTINGS: dict[str, Callable[[Header], float | str | None]] = {
    "thickness": methodcaller("positive", "SliceThickness"),
    "voltage": methodcaller("positive", "KVP"),
    "kernel": methodcaller("text", "ConvolutionKernel"),
}


def odd_frames(frames: Sequence[Frame]) -> dict[Frame, str]:
    """Those that state another setting than most do, each with the name of that setting."""
    odd: dict[Frame, str] = {}
    for name, read in _SETTINGS.items():
        stated = {frame: value for frame in frames if (value := read(frame.header))}
        for usual, _ in Counter(stated.values()).most_common(1):
            odd |= {frame: name for frame, value in stated.items() if _differ(value, usual)}
    return odd


def _differ(one: float | str, other: float | str) -> bool:
    """Headers round a number differently from slice to slice, as 1.25 to 1.2 or 1.3."""
    if isinstance(one, str) or isinstance(other, str):
        return one != other
    return abs(one - other) > 0.06


def typical_frame(frames: Sequence[Frame], odd: dict[Frame, str]) -> Frame:
    """By position, so that the names of the files have no say."""
    usual = [frame for frame in frames if frame not in odd] or frames
    return sorted(usual, key=lambda frame: frame.position_mm[::-1])[len(usual) // 2]
