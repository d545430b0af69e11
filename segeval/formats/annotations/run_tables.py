"""Kaggle's tables: an image on each line, with a mask as the starts and lengths of its runs."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    Size,
    checked_size,
    fault,
    file_name,
)
from segeval.formats.drawn import WholeShapes, smallest_last
from segeval.formats.legends.codes import is_no_label
from segeval.formats.tables.records import Records, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.kernels.overlays import Spans
from segeval.notes import Note
from segeval.text import listing

TOOL = "table of runs"
_RUNS = (
    "EncodedPixels rle rle_mask mask_rle rle_encoding encoding annotation segmentation "
    "predicted runs pixels mask masks"
).split()
_IMAGES = "ImageId ImageId_ClassId Image_Label image_name file_name image img id name".split()
_CLASSES = "ClassId class class_name label category category_id cell_type".split()
_HEIGHTS, _WIDTHS = (
    [f"{start}{side}" for start in ("", "img", "image")] for side in ("height", "width")
)
_IMAGE_AND_CLASS = re.compile(r"(.+\.[A-Za-z]{3,4})_(.+)")
_LONGEST_CELL = 2**31 - 1


def has_a_heading_of_runs(start: bytes) -> bool:
    """GDAL reads other tables, of x, y and a value, as rasters."""
    words = re.split(r"[,;|\t\r\n]", start.decode("ascii", "ignore"))
    return not set(map(plain, _RUNS)).isdisjoint(map(plain, words))


def read_run_table(path: str, *, by_columns: bool) -> AnnotationSet:
    notes: list[Note] = []
    with _long_cells():
        images = read_table(path, partial(_images, path=path), notes)
    shapes = partial(RunShapes, by_columns=by_columns)
    found = AnnotationSet(path, TOOL, images, shapes, notes=notes)
    return replace(found, has_classes=any(own.label != 1 for own in found.annotations))


@contextmanager
def _long_cells() -> Iterator[None]:
    """One cell may hold the mask of a whole slide."""
    usual = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _images(sheet: Sheet, path: str) -> dict[str, AnnotatedImage]:
    if (records := records_under(sheet, _RUNS, _IMAGES)) is None:
        raise InputError(
            f"{sheet.name} is a table, but not one of run-length masks, which needs a column for "
            "the image, such as ImageId, and one such as EncodedPixels or rle. For sample points "
            "use segeval estimate, for a confusion matrix use segeval matrix, and for a table of "
            "files use --pairs."
        )
    of_runs, of_images, of_classes, *of_sides = (
        records.headed(*headings) for headings in (_RUNS, _IMAGES, _CLASSES, _HEIGHTS, _WIDTHS)
    )
    used = of_runs, of_images, of_classes, *of_sides
    if others := [records.title(col) for col in records.columns if col not in used]:
        sheet.note("other columns", f"these columns are not read: {listing(others, 12)}.")
    annotations, sizes = dict[str, list[Annotation]](), dict[str, Size | None]()
    for row, (text, name, label, *sides) in enumerate(zip(*map(records.cells, used), strict=True)):
        if of_classes is None and (both := _IMAGE_AND_CLASS.fullmatch(name)):
            name, label = both.groups()
        if not name:
            raise records.fault(
                row, "it names no image. Fill in the image's name, or remove the line."
            )
        own, size = annotations.setdefault(name, []), _size(records, row, sides)
        if sizes.setdefault(name, size) != size:
            raise records.fault(
                row,
                f"it gives {name} another size than an earlier line does. Correct one of the two.",
            )
        if text in ("", "-1", "0", "1 0") or is_no_label(text):
            continue
        if of_classes is not None and is_no_label(label or None):
            raise records.fault(row, "it has runs, but no class. Fill in the class.")
        own.append(
            Annotation(f"line {records.lines[row].number}", label or 1, _runs(records, row, text))
        )
    return {
        file_name(name): AnnotatedImage(f"{path}, image {name}", own, sizes[name])
        for name, own in annotations.items()
    }


def _size(records: Records, row: int, sides: list[str]) -> Size | None:
    try:
        return checked_size(*sides) if any(sides) else None
    except ValueError:
        raise records.fault(
            row,
            f"'{sides[0]}' and '{sides[1]}' are not a height and a width. Write both as whole "
            "numbers of pixels.",
        ) from None


def _runs(records: Records, row: int, text: str) -> Column:
    """The start and the stop of each run, counted from 0."""
    try:
        starts, lengths = np.array(re.sub(r"[][,]", " ", text).split(), np.int64).reshape(-1, 2).T
    except (ValueError, OverflowError):
        raise records.fault(
            row,
            "its runs are not pairs of whole numbers, a start and a length. Write them as in "
            "'1 3 10 5'.",
        ) from None
    if (starts < 1).any() or (lengths < 0).any():
        raise records.fault(
            row,
            "a run starts before pixel 1, or has a negative length. Count the pixels from 1, and "
            "not from 0.",
        )
    if (starts[1:] < (starts + lengths)[:-1]).any():
        raise records.fault(
            row,
            "its runs overlap or are out of order. Each start must count from the image's first "
            "pixel, and not from the last run.",
        )
    return np.column_stack([starts - 1, starts - 1 + lengths])


class RunShapes(WholeShapes):
    def trace(self, size: Size) -> Spans:
        for own in self.image.annotations:
            if own.shape.max(initial=0) > size[0] * size[1]:
                text = f"its runs go past the end of an image of {size[1]:,} × {size[0]:,} pixels."
                text += " If it has another size, give that with --image-size HxW."
                raise fault(self.image.name, own.entry, text)
        return smallest_last([own.shape for own in self.image.annotations])
