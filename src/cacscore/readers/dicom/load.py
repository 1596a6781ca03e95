"""Builds a Scan from one series."""

from itertools import pairwise

import numpy as np

from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid
from cacscore.readers.damage import damaged, refusing_damage
from cacscore.readers.dicom.frames import Frame
from cacscore.readers.dicom.head import read_head
from cacscore.readers.dicom.identity import age_by_dates
from cacscore.readers.dicom.pixels import decode_frames
from cacscore.readers.dicom.series import Series
from cacscore.readers.dicom.stack import lay_out, slice_normal
from cacscore.readers.geometry import check_axial, check_geometry
from cacscore.scan import DicomSource, Scan

_MIN_SHIFT_HU = 10


def unusable(series: Series) -> RefusedError | None:
    """Why the header alone rules a series out."""
    units = series.header.text("RescaleType") or "HU"
    if not units.upper().startswith(("HU", "HOUNSFIELD", "US")):
        return RefusedError(
            Cause.NOT_CT,
            f"The series is a map in units of {units}, not HU",
            "Give the conventional CT series",
        )
    try:
        check_axial(slice_normal(series.frames[0]))
    except RefusedError as error:
        return error
    if len(series.frames) < 2:
        return series.damage or RefusedError(
            Cause.NO_IMAGES, "There is only one CT slice", "Give the folder with the whole series"
        )
    return None


def load_series(series: Series) -> Scan:
    if error := series.damage or unusable(series):
        raise error
    _check_rescale(series)
    with refusing_damage(f"Series {series.name}"):
        input_grid, slices = lay_out(series.frames)
        check_geometry(input_grid)
    stack = np.empty(input_grid.shape[::-1], np.int16)
    headers = {}
    for frame, hu, header in decode_frames(slices):
        stack[slices[frame]], headers[frame.file] = hu, header
    places = {(frame.file, frame.index): place for frame, place in slices.items()}
    counts = {frame.file: frame.header.frame_count for frame in slices}
    source = DicomSource(
        read_headers=lambda: [head.dataset for head in map(read_head, headers.values()) if head],
        slices=[places.get((file, index)) for file in headers for index in range(counts[file])],
        patient_name=series.header.text("PatientName"),
        birth_date=series.header.text("PatientBirthDate"),
        age_by_dates=age_by_dates(series.header),
    )

    # Gaps are filled so that the heart can be found. They are refused if they lie within it.
    present = np.array(sorted(set(slices.values())))
    missing = np.ones(len(stack), bool)
    missing[present] = False
    for gap in np.flatnonzero(missing):
        stack[gap] = stack[present[np.abs(present - gap).argmin()]]
    odd = {slices[frame]: setting for frame, setting in series.odd.items() if frame in slices}
    missing[list(odd)] = True
    if not series.acquisition.thickness_mm:  # Frames between the others may be thinner ones.
        missing[_places_of(set(series.frames) - set(slices), input_grid)] = True
    return Scan(
        hu=input_grid.to_canonical(stack.T),
        grid=input_grid.canonical(),
        input_grid=input_grid,
        missing_slices=tuple(np.flatnonzero(input_grid.to_canonical(missing[None, None])).tolist()),
        odd_setting=" or ".join(sorted(set(odd.values()))) or None,
        wrong_rescale=_step_at_an_intercept(stack, slices),
        rival_images=series.rivals,
        identity=series.identity,
        acquisition=series.acquisition,
        dicom=source,
    )


def _places_of(frames: set[Frame], input_grid: Grid) -> list[int]:
    places = (input_grid.map_patient_to_indices(frame.position_mm)[2] for frame in frames)
    return [min(max(round(place), 0), input_grid.shape[2] - 1) for place in places]


def _check_rescale(series: Series) -> None:
    """Slope and intercept may vary by slice, but a slice that alone lacks them has lost them."""
    for part, keyword in enumerate(("RescaleSlope", "RescaleIntercept")):
        lacking = [frame for frame in series.frames if frame.rescale[part] is None]
        if 0 < len(lacking) < len(series.frames):
            raise damaged(str(lacking[0].file.name), f"no valid {keyword}")


def _step_at_an_intercept(stack: Array, slices: dict[Frame, int]) -> str | None:
    """A true change of intercept is made up for by the stored values, and leaves no step."""
    for before, after in pairwise(slices):
        stated_hu = (after.rescale[1] or 0) - (before.rescale[1] or 0)
        if abs(stated_hu) >= _MIN_SHIFT_HU:
            pair = stack[[slices[before], slices[after]], ::4, ::4].astype(int)
            if abs(np.median(pair[1] - pair[0]) / stated_hu - 1) < 0.25:
                return f"All values jump by {abs(stated_hu):g} HU where RescaleIntercept changes"
    return None
