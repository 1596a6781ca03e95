"""Opens a DICOM folder, zip or file as an Input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cacscore.errors import Cause, RefusedError
from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom import choice
from cacscore.readers.dicom.files import File, is_dicomdir, is_zip, open_files
from cacscore.readers.dicom.frames import Contents, read_contents
from cacscore.readers.dicom.load import load_series, unusable
from cacscore.readers.dicom.series import Series, find_series, lost_series
from cacscore.readers.image_files import is_image_file
from cacscore.readers.offers import Input, Offer


@contextmanager
def open_study(path: Path, chosen: Sequence[Path] | None) -> Iterator[Input]:
    with open_files(path, chosen) as files:
        with refusing_damage(path.name):
            lost = None
            if is_file(path) and not is_zip(path) and not is_dicomdir(path):
                contents, found = _series_holding(path, files)
            else:
                contents = _some_frames(path, files)
                found = find_series(contents)
                lost = lost_series(contents, found)
            ranks = choice.best_first(found)
            found = sorted(ranks, key=lambda series: bool(unusable(series)))
            conflict = choice.conflict([series for series in found if not unusable(series)])
            offers = [_offer(series, ranks[series]) for series in found]
        skipped = {**contents.others, "damaged files": len(contents.damaged)}
        yield Input(
            offers, {kind: count for kind, count in skipped.items() if count}, conflict, lost
        )


def _offer(series: Series, rank: choice.Rank) -> Offer:
    return Offer(
        name=series.name,
        facts=choice.describe(series),
        load=partial(load_series, series),
        identity=series.identity,
        problem=unusable(series),
        rank=rank,
        outline=frozenset((frame.shape, frame.position_mm) for frame in series.frames),
    )


def _series_holding(path: Path, files: list[File]) -> tuple[Contents, list[Series]]:
    _some_frames(path, [file for file in files if file.name.name == path.name])
    contents = read_contents(files)
    found = find_series(contents)
    own = [frame for frame in contents.frames if frame.file.name.name == path.name]
    return contents, [series for series in found if series.holds(own)]


def _some_frames(path: Path, files: list[File]) -> Contents:
    contents = read_contents(files)
    if contents.frames:
        return contents
    if contents.damaged:
        raise contents.damaged[0].error
    if contents.others:
        raise RefusedError(
            Cause.NOT_CT,
            f"holds no CT slices, only {' and '.join(sorted(contents.others))}",
            "Give an axial, non-contrast CT series",
            file=path,
        )
    raise RefusedError(
        Cause.NO_IMAGES,
        "holds no DICOM images" if files else "is empty",
        "To score an image file in it, give that file itself, unzipped"
        if any(is_image_file(Path(file.name)) for file in files)
        else "Give a DICOM folder or zip, or a NIfTI, MetaImage or NRRD file",
        file=path,
    )
