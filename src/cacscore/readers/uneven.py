"""Finds a converter's own word that the slices behind an image file were not evenly spaced.

The file's grid is regular all the same, so nothing else shows that a slice is missing.
"""

import re
from itertools import product
from pathlib import Path

from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.readers.image_files import NIFTI_SUFFIXES, is_nifti, itk_reader

# ITK's series reader notes the largest departure in mm, however small.
_ITK_KEY = "ITK_non_uniform_sampling_deviation"
_ROUNDING_STEPS = 0.25
# dcm2niix writes such a series twice: as it is, and interpolated, with an ending (FILENAMING.md).
_EQUALISED_ENDINGS = ("_Eq_1", "_Tilt_Eq_1")


def evidence_of_uneven_slices(path: Path, increment_mm: float) -> str | None:
    if re.search(r"_Eq_\d+[a-z]?[._]", path.name) or equalised_copies(path):
        return "dcm2niix wrote an _Eq file"
    if not is_nifti(path):
        with refusing_damage(path.name), itk_reader(path) as reader:
            off_mm = float(reader.GetMetaData(_ITK_KEY)) if reader.HasMetaDataKey(_ITK_KEY) else 0
        if off_mm > _ROUNDING_STEPS * increment_mm:
            return f"ITK noted a departure of {off_mm:.2g} mm"
    return None


def equalised_copies(path: Path) -> list[Path]:
    name = Path(path.name.removesuffix(".gz")).stem
    suffixes = NIFTI_SUFFIXES if is_nifti(path) else [path.name.removeprefix(name)]
    names = map("".join, product([name.removesuffix("_Tilt_1")], _EQUALISED_ENDINGS, suffixes))
    return list(filter(is_file, map(path.with_name, names)))
