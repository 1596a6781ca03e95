"""Opens whatever path a user gives, as the scans it offers, best first."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from cacscore.errors import Cause, RefusedError
from cacscore.presence import exists, is_file
from cacscore.readers.damage import refusing_damage
from cacscore.readers.geometry import check_geometry
from cacscore.readers.image_files import (
    check_nifti_voxel_sizes,
    is_image_file,
    is_nifti,
    read_image_file,
    voxel_file,
)
from cacscore.readers.offers import Input, Offer
from cacscore.readers.uneven import equalised_copies, evidence_of_uneven_slices
from cacscore.scan import Identity, Scan


@contextmanager
def open_input(path: Path, files: Sequence[Path] | None = None) -> Iterator[Input]:
    """With `files`, only those DICOM files below the folder are read."""
    with refusing_damage(str(path)):
        if not exists(path):
            raise RefusedError(Cause.NOT_FOUND, "does not exist", "Check the path", file=path)
    with warnings.catch_warnings():
        # pydicom warns of every departure from the standard, and may quote patient data.
        warnings.filterwarnings("ignore", module="pydicom|nibabel")
        if is_file(path) and is_image_file(path):
            load = partial(read_image_scan, path)
            yield Input([Offer(name="1", facts="image file", load=load, identity=Identity())], {})
        else:
            from cacscore.readers.dicom.study import open_study

            with open_study(path, files) as opened:
                yield opened


def read_image_scan(path: Path) -> Scan:
    values, grid = read_image_file(path)
    check_geometry(grid)
    if is_nifti(path):
        check_nifti_voxel_sizes(path)
    return Scan(
        hu=grid.to_canonical(values),
        grid=grid.canonical(),
        input_grid=grid,
        uneven_slices=evidence_of_uneven_slices(path, grid.canonical().increment_mm),
    )


def files_behind(path: Path, chosen: Sequence[Path] | None = None) -> list[Path]:
    """Every file that reading a path may touch, to tell later whether any has changed."""
    from cacscore.readers.dicom.files import folder_of, is_zip, open_files

    with suppress(RefusedError, OSError):
        if is_image_file(path):
            if voxels := voxel_file(path):
                return [*dict.fromkeys([path, voxels]), *equalised_copies(path)]
            return sorted(filter(is_file, path.parent.iterdir()))
        if exists(path) and not is_zip(path):
            with open_files(path, chosen) as files:
                folder = folder_of(path)
                return [folder / file.name for file in files]
    return [path]
