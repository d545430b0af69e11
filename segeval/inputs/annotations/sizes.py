"""The size of each annotated image, which many formats leave to the other side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.errors import InputError
from segeval.formats.annotations import Size
from segeval.formats.as_shown import ORIENTATION_TAG
from segeval.formats.base import Raster
from segeval.formats.drawn import NO_SIZE, DrawnRaster
from segeval.formats.outlines import Outlines
from segeval.geo.grid import Grid
from segeval.inputs.annotations.runs import run_doubts
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Rules
from segeval.notes import Note
from segeval.text import percent

_MOST_FRAME_PIXELS = 10**12
_SIDES_SWAPPED = (5, 6, 7, 8)  # orientations in EXIF


def with_sizes(
    opened: Sequence[SourceImages], rules: Rules, notes: list[Note]
) -> list[SourceImages]:
    """Each annotated image with its size, and with the options that say how it is drawn."""
    scored = [images for images in opened if images.role in SCORED_ROLES]
    for images in scored:
        if images.rasters[0].grid.depth or len(rules.spacing) == 3:
            raise InputError(
                f"Annotations are of 2-D images, and {images.label} is scored as a volume. Give "
                "both sides as volumes, or both as 2-D images."
            )
    if len({len(images.rasters) for images in scored}) > 1:
        return list(opened)  # which is refused, for the numbers of their images
    _check_given_size(scored, rules)
    stated = [[_with_own_size(raster, rules) for raster in images.rasters] for images in scored]
    notes += _borrowing_notes(scored, stated, rules)
    sized = zip(*(_with_one_size(own, rules) for own in zip(*stated, strict=True)), strict=True)
    read = [
        images.with_rasters([as_asked(raster, images.role, rules) for raster in own])
        for images, own in zip(scored, sized, strict=True)
    ]
    doubts = (*_frame_doubts(read), *run_doubts(read, rules))
    notes += rules.settled(doubts)
    return [*read, *opened[len(read) :]]


def as_asked(raster: Raster, role: str, rules: Rules) -> Raster:
    if not isinstance(raster, DrawnRaster):
        return raster
    background = 0 if rules.background == "none" and role != "reference" else rules.background
    return raster.like(
        has_sets=rules.options["multilabel"],
        keeps_objects="objects" in rules.spatial.measures,
        background=None if background == "none" else background or 0,
    )


def checked_frame(height: float, width: float, rules: Rules) -> Size:
    """The shape of a grid that has only to hold some polygons."""
    if not height * width <= _MOST_FRAME_PIXELS:
        raise InputError(
            f"At a resolution of {rules.options['resolution'] or 1:g} the polygons span "
            f"{height * width:.2g} pixels, and the limit is {_MOST_FRAME_PIXELS:.0g}. Give a "
            "coarser --resolution, or check that the files are of one place."
        )
    return max(int(np.ceil(height)), 1), max(int(np.ceil(width)), 1)


def _check_given_size(scored: Sequence[SourceImages], rules: Rules) -> None:
    drawn = (raster for images in scored for raster in images.rasters if raster.is_drawn)
    for raster in drawn if rules.image_size else ():
        if raster.grid.shape not in (NO_SIZE, rules.image_size):
            raise InputError(
                f"{raster.name} states its size, {raster.grid.describe_size()}. --image-size is "
                "for annotations that give none, so leave it out."
            )


def _with_own_size(raster: Raster, rules: Rules) -> Raster:
    if not isinstance(raster, DrawnRaster) or raster.grid.shape != NO_SIZE:
        return raster
    size = rules.image_size or (_size_of_photo(raster.photo) if raster.photo else NO_SIZE)
    return raster.like(grid=Grid(size))


def _size_of_photo(path: str) -> Size:
    """As a viewer shows it, since that is where it was labelled."""
    from PIL import Image

    try:
        with Image.open(path) as photo:
            is_turned = photo.getexif().get(ORIENTATION_TAG) in _SIDES_SWAPPED
            return photo.size if is_turned else photo.size[::-1]
    except (OSError, Image.DecompressionBombError):  # then the other side's size serves
        return NO_SIZE


def _borrowing_notes(
    scored: Sequence[SourceImages], stated: Sequence[Sequence[Raster]], rules: Rules
) -> Iterator[Note]:
    """Say whose size a source takes, if its pixels depend on that."""
    lenders = [images.label for images in scored if not images.rasters[0].is_drawn]
    for images, rasters in zip(scored, stated, strict=True) if lenders else ():
        lacking = (own for own in rasters if isinstance(own, DrawnRaster) and len(own.codes))
        if any(own.grid.shape == NO_SIZE for own in lacking):
            text = (
                f"{images.label} gives no size for its images, so they take the sizes of those in "
                f"{lenders[0]}."
            )
            if rules.options["resize"] and images.role == "reference":
                raise InputError(f"{text} For --resize, give their own with --image-size HxW.")
            yield Note("borrowed size", text, "If that is wrong, give --image-size HxW.")


def _with_one_size(rasters: Sequence[Raster], rules: Rules) -> list[Raster]:
    """The rasters of one image. Those with no size take the first that there is."""
    size = next((own.grid.shape for own in rasters if own.grid.shape != NO_SIZE), None)
    outlines = list(filter(None, map(_outlines_in_pixels, rasters)))
    if len(outlines) == len(rasters):
        scale = 1 / (rules.options["resolution"] or 1)
        *_, right, bottom = np.vstack([np.ones(4), *(own.boxes for own in outlines)]).max(axis=0)
        height, width = size or (bottom, right)
        grid = Grid(checked_frame(height * scale, width * scale, rules))
        scaled = zip(rasters, outlines, strict=True)
        return [own.like(grid=grid, shapes=each.scaled(scale, scale)) for own, each in scaled]
    if size is None:
        raise InputError(
            f"Nothing gives the size of {rasters[0].name}. Give --image-size HxW, as in 480x640."
        )
    return [own.like(grid=Grid(size)) if own.grid.shape == NO_SIZE else own for own in rasters]


def _outlines_in_pixels(raster: Raster) -> Outlines | None:
    shapes = raster.shapes if isinstance(raster, DrawnRaster) else None
    return shapes if isinstance(shapes, Outlines) and not shapes.are_shares else None


def _frame_doubts(scored: Sequence[SourceImages]) -> Iterator[Doubt]:
    """Polygons of a whole slide, beside a mask of a part of it or of coarser pixels."""
    for raster in (raster for images in scored for raster in images.rasters):
        if outlines := _outlines_in_pixels(raster):
            least, greatest = np.hsplit(outlines.boxes, 2)
            is_outside = ((least >= raster.grid.shape[::-1]) | (greatest <= 0)).any(axis=1)
            if is_outside.any():
                evidence = (
                    f"{percent(is_outside.mean())} of the polygons of {raster.name} lie outside "
                    f"its image of {raster.grid.describe_size()}."
                )
                flags = "the slide's size with --image-size HxW, and --resize nearest"
                reading = Reading(
                    "the masks have coarser pixels than the slide that was annotated", flags
                )
                yield Doubt("beyond the frame", evidence, (reading,))
                return
