"""Pictures of the heart and of each lesion, in radiological orientation."""

import io

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from cacscore.grid import Array, Box, bounding_box
from cacscore.labels import Label, is_coronary
from cacscore.morphology import dilate
from cacscore.report.colours import COLOURS, DOUBT_COLOUR
from cacscore.scan import HU_WINDOW
from cacscore.scored import Scored
from cacscore.scoring.measure import Lesion
from cacscore.scoring.regions import volume_regions

LESION_PIXELS, LESION_FIELD_MM = 200, 60.0
_OVERVIEW_PIXELS_PER_MM = 2.6
_LESION_WINDOW_HU = (-250, 550)
_PALETTE = np.array(
    [(0, 0, 0), *(ImageColor.getrgb(COLOURS[Label(n)]) for n in range(1, len(Label) + 1))], np.uint8
)


def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def encode_picture(picture: Image.Image) -> tuple[str, bytes]:
    """The media type and the bytes. Drawings stay sharp, and CT is far smaller as JPEG."""
    stream = io.BytesIO()
    if picture.mode == "P":
        picture.save(stream, "PNG")
        return "image/png", stream.getvalue()
    picture.save(stream, "JPEG", quality=88, subsampling=0)
    return "image/jpeg", stream.getvalue()


def overview_pictures(scored: Scored) -> dict[str, Image.Image]:
    """The heart's outline seen from the front and from below, with all its calcium on top."""
    scan, heart = scored.scan, scored.examination.anatomy.heart
    box = heart.box(scan.grid, with_aorta=True) if heart else scan.grid.box
    box = _including(box, bounding_box(scored.labels.values))
    values = scored.labels.values[box]
    stride = max(round(1.2 / scan.grid.spacing_mm[1]), 1)
    hu = np.clip(scan.hu[box][:, ::stride, ::stride], *HU_WINDOW)
    size_mm = np.multiply(values.shape, scan.grid.spacing_mm)
    in_arteries, pictures = values * is_coronary(values), {}
    for title, axis, sides in (("From the front", 1, "HRL"), ("From below", 0, "ARL")):
        depth = hu.shape[axis]
        middle = np.take(
            hu, range(depth // 4, depth * (5 if axis else 6) // 8 + 1), axis, mode="clip"
        ).mean(axis=axis)
        coronary = in_arteries.max(axis=axis)
        planes = [
            _grey(middle, (-400, 480)),
            np.where(coronary > 0, coronary, values.max(axis=axis)),
        ]
        grey, labels = (np.flipud(plane) if axis else plane for plane in planes)
        width, height = (
            max(round(mm * _OVERVIEW_PIXELS_PER_MM), 1) for mm in (size_mm[2], size_mm[1 - axis])
        )
        outline = _resized(grey, (width, height), Image.Resampling.BICUBIC)
        # Growing comes first, so that shrinking cannot lose a small lesion.
        grown = dilate(labels[None], (0, 0 if axis else 1, 1))[0]
        picture = _coloured(outline, _resized(grown, (width, height), Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(picture)
        for letter, place in zip(
            sides, ((width / 2, 12), (12, height / 2), (width - 12, height / 2)), strict=True
        ):
            draw.text(
                place, letter, "white", font(15), anchor="mm", stroke_width=2, stroke_fill="black"
            )
        pictures[title] = picture
    return pictures


def lesion_picture(scored: Scored, lesion: Lesion) -> Image.Image:
    """The slice through its peak. It is outlined, so that its pixels stay visible."""
    scan = scored.scan
    z, *centre = scan.grid.voxel_at(lesion.peak_mm)
    reach = np.ceil(LESION_FIELD_MM / 2 / scan.grid.spacing_mm[1:]).astype(int)
    rows, columns = (
        np.arange(middle - n, middle + n + 1) for middle, n in zip(centre, reach, strict=True)
    )
    inside = np.outer(
        (rows >= 0) & (rows < scan.hu.shape[1]), (columns >= 0) & (columns < scan.hu.shape[2])
    )
    hu, values = (
        each[z].take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        for each in (scan.hu, scored.labels.values)
    )
    pieces = volume_regions((values * inside)[None])
    own = pieces.ids == pieces.id_at((0, *reach))
    mask = np.zeros(values.shape, np.uint8)
    mask[*pieces.voxels[own, 1:].T] = lesion.label
    size = (LESION_PIXELS, LESION_PIXELS)
    enlarged = _resized(mask, size, Image.Resampling.NEAREST)[None]
    outline = dilate(enlarged, (0, 4, 4)) - dilate(enlarged, (0, 2, 2))
    picture = _coloured(
        _resized(_grey(hu, _LESION_WINDOW_HU) * inside, size, Image.Resampling.BICUBIC), outline[0]
    )
    if lesion.doubts:
        ImageDraw.Draw(picture).rectangle(
            (0, 0, size[0] - 1, size[1] - 1), outline=DOUBT_COLOUR, width=6
        )
    return picture


def _including(box: Box, other: Box) -> Box:
    if not other[0].stop:
        return box
    return tuple(
        slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(box, other, strict=True)
    )


def _grey(hu: Array, window_hu: tuple[int, int]) -> Array:
    return np.interp(hu, window_hu, (0, 255)).astype(np.uint8)


def _resized(pixels: Array, size: tuple[int, int], resampling: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(np.ascontiguousarray(pixels)).resize(size, resampling))


def _coloured(grey: Array, labels: Array) -> Image.Image:
    return Image.fromarray(np.where(labels[..., None] > 0, _PALETTE[labels], grey[..., None]))
