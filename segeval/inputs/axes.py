"""Doubts that the axes of an array or a stack are not what they are read as."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.formats.channels import as_channels, can_be_channels, holds_labels, sample_of
from segeval.formats.npy import NpyRaster
from segeval.geo.grid import Window
from segeval.inputs.bands import can_be_sampled, read_strips
from segeval.inputs.channels import DARKEST_COLOUR, band_flags
from segeval.inputs.spec import Role
from segeval.model.table import Column

if TYPE_CHECKING:
    from segeval.inputs.images import SourceImages

_MOST_CLASSES, _LEAST_SIDE, _LEAST_PIXELS = 256, 17, 64


def argmax_doubts(rasters: Sequence[Raster], role: Role) -> Iterator[Doubt]:
    """Evidence that the bands under an arg-max are no scores."""
    first = rasters[0]
    if first.has_mixed_bands:
        raise InputError(
            f"{first.name} has several axes besides its rows and columns, and an arg-max takes "
            "one. Save each image as a file, or pass it in Python as an array."
        )
    # A lazy or remote array of integers is more often a volume than scores, and so worth the cost.
    is_suspect = first.format != "GTiff" and first.dtype.kind != "f"
    if (can_be_sampled(first) or is_suspect) and not first.is_ranked and holds_labels(rasters):
        evidence = (
            f"The {len(first.bands):,} bands of {first.name} hold whole-number labels, and not "
            "scores. An arg-max would turn each band into a class."
        )
        readings = (
            Reading("they are the slices of a volume", f"no --{role}-band"),
            Reading("one of them is the map", f"--{role}-band N"),
        )
        yield Doubt("arg-max of labels", evidence, readings)


def colour_doubts(rasters: Sequence[Raster], role: Role) -> Iterator[Doubt]:
    """Evidence that what GDAL calls red, green and blue are three maps, such as three years."""
    first = rasters[0]
    is_open = first.grid.crs and len(first.bands) > 1 and can_be_sampled(first)
    if is_open and holds_labels(rasters) and sample_of(rasters).max() < DARKEST_COLOUR:
        evidence = f"The bands of {first.name} are read as colours, but each seems to hold labels."
        yield Doubt("labels as colours", evidence, (Reading("one is the map", f"--{role}-band N"),))


def batch_doubts(scored: Sequence[SourceImages]) -> Iterator[Doubt]:
    """Evidence that the images in the first file or array are parts of one image."""
    lead = scored[0]
    images = lead.files[0][1] if lead.files else lead.rasters
    first = images[0]
    if not (can_be_channels(images) and can_be_sampled(first)) or lead.source.band is not None:
        return
    name = f"{lead.files[0][0]} in {lead.label}" if len(lead.files) > 1 else lead.label
    start, flags = f"{name} is read as {len(images):,} images", band_flags(scored, "argmax")
    height, width = first.grid.shape
    if min(height, len(images)) >= max(_LEAST_SIDE, width + 1) and width > 1:
        is_one_hot = all(_is_one_hot(pixels.bands[0].T) for pixels in read_strips(first))
        if is_one_hot or width in (3, 4):
            as_array = "" if first.format in ("", "NumPy") else "it as an array, with "
            readings = (
                Reading("its last axis holds classes", f"{as_array}--channel-axis -1 {flags}"),
                Reading("it is one colour image", "it as a PNG, or its class codes"),
            )
            evidence = f"{start}, each {width} pixels wide."
            yield Doubt("channels last", evidence, readings[:1] if is_one_hot else readings)
    if len(images) <= _MOST_CLASSES and first.grid.size >= _LEAST_PIXELS and _share_out(images):
        evidence = f"{start}, but each pixel is marked in exactly one of them."
        yield Doubt("one-hot images", evidence, (Reading("each is a class", flags),))


def are_slices(images: Sequence[Raster]) -> bool:
    """Whether the images of a batch are labels, which no arg-max could make one image of."""
    return can_be_channels(images) and holds_labels([_as_bands(images)])


def _as_bands(images: Sequence[Raster]) -> Raster:
    first = images[0]
    if isinstance(first, NpyRaster) and len(first.stored_shape) == 3:  # it is then unpacked once
        return first.images(None, banded=True)[0]
    return as_channels(images, first.name, "assumed")


def _share_out(images: Sequence[Raster]) -> bool:
    """Whether they are one-hot together. A batch may well have one plain image of each class."""
    stack, is_mixed = _as_bands(images), False
    with closing(stack.open()) as reader:
        if not _is_one_hot(reader.read(Window(0, 0, 1, 1)).bands):  # enough for most batches
            return False
    for bands, *_ in read_strips(stack):
        if not _is_one_hot(bands):
            return False
        is_mixed = is_mixed or bool((bands != bands[:, :1, :1]).any())
    return is_mixed


def _is_one_hot(values: Column) -> bool:
    """Whether, along the first axis, one value is always 1 or always 255, and the rest are 0."""
    highest, marks = values.max(axis=0), np.count_nonzero(values, axis=0)
    return bool((marks == 1).all() and any((highest == hot).all() for hot in (1, 255)))
