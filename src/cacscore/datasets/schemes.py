"""Our layout implies our label values. Where the masks may hold others, the user must say."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from cacscore.errors import Cause, RefusedError
from cacscore.labels import Label
from cacscore.mask_note import read_note
from cacscore.readers.damage import refusing_damage
from cacscore.readers.image_files import read_image_file
from cacscore.readers.masks import parse_scheme


def check_values_are_ours(masks: Iterable[Path], other_masks_scheme: str | None) -> None:
    """In a real set, one of the first masks has a value that settles it."""
    found: set[int] = set()
    for path in masks:
        found |= _unexplained_values(path)
        if not (found <= parse_scheme("orcascore").keys() or _fit(found, other_masks_scheme)):
            return
    holds = f"The reference masks hold no value but {', '.join(map(str, sorted(found)))}"
    if other_masks_scheme and _fit(found, other_masks_scheme):
        meanings = parse_scheme(other_masks_scheme)
        if any(meanings.get(value, Label.CORONARY) != value for value in found):
            raise RefusedError(
                Cause.BAD_DATASET,
                f"{holds}, so --mask-labels may or may not be meant for them",
                f"Add --reference-labels {other_masks_scheme} or --reference-labels cacscore",
            )
    elif Label.LM in found:  # Binary masks and orCaScore's would pass for the left main.
        option = "--reference-labels" if other_masks_scheme else "--mask-labels"
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{holds}, and by cacscore's labels 1 is the left main",
            f"State their meaning with {option} cacscore, orcascore, binary or 1=LAD,2=RCA,...",
        )


def _fit(values: set[int], scheme: str | None) -> bool:
    """Whether they could be those of a scheme other than ours."""
    if scheme is None or (meanings := parse_scheme(scheme)) == parse_scheme("cacscore"):
        return False
    return values <= meanings.keys() if meanings else len(values) <= 1


def _unexplained_values(path: Path) -> set[int]:
    # A mask that cannot be read is refused with its case, which may not be among those used.
    with suppress(RefusedError), refusing_damage(path.name):
        if not read_note(path):
            values, _ = read_image_file(path)
            return set(np.unique(values[values > 0]).tolist())
    return set()
