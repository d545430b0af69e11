"""Volumes that are made of other rasters: of their slices, or of a volume on another grid."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.base import Pixels, Raster, Reader, WholeReader, joined_below
from segeval.geo.grid import Grid, Window
from segeval.model.legend import Legend
from segeval.notes import Note


@dataclass(frozen=True, kw_only=True, eq=False)
class StackedSlices(Raster, Reader):
    planes: Sequence[Raster]

    def open(self) -> Reader:
        return self

    def legend(self, notes: list[Note]) -> Legend:
        return self.planes[0].legend(notes)

    def read(self, window: Window) -> Pixels:
        height, parts = self.planes[0].grid.shape[0], []
        for number in range(window.row // height, -(-(window.row + window.height) // height)):
            plane = _read_as(self.planes[number], self)
            parts.append(
                plane.read_once(window.moved(-number * height, 0).within(plane.grid.shape))
            )
        return joined_below(parts)


def stacked_slices(planes: Sequence[Raster], name: str) -> StackedSlices:
    first = planes[0]
    if len({(own.grid.shape, own.dtype, len(own.bands)) for own in planes}) > 1:
        raise InputError(
            f"The slices of {name} differ in size or type, so they do not make a volume. Save them "
            "with one size and type, or give --spacing Y,X to score each as an image."
        )
    (height, width), stated = first.grid.shape, first.stack or Grid((0, 0))
    grid = Grid((len(planes) * height, width), None, None, len(planes), stated.spacing, stated.unit)
    header = first.like(name=name, grid=grid, stack=None, block=(height, width)).header()
    return StackedSlices(**header, planes=planes)


@dataclass(frozen=True, kw_only=True, eq=False)
class MovedVolume(Raster):
    """A volume on another grid, by nearest neighbour. Beyond its frame it is 0.

    Attributes:
        matrix: From this grid's voxels to those of the `source`.
        marks_outside: Whether what lies beyond the frame is a gap instead.
    """

    source: Raster
    matrix: Floats
    marks_outside: bool = False

    def open(self) -> Reader:
        return _MovedReader(self)

    def legend(self, notes: list[Note]) -> Legend:
        return self.source.legend(notes)


def moved_volume(
    source: Raster, grid: Grid, space: tuple[float, ...] | None, matrix: Floats, **facts: Any
) -> Raster:
    if source.grid.voxels == grid.voxels and (matrix == np.eye(4)).all():
        return source.like(grid=grid, space=space)
    header = source.like(grid=grid, space=space, sequential=True).header()
    return MovedVolume(**header, source=source, matrix=matrix, **facts)


class _MovedReader(WholeReader):
    def __init__(self, raster: MovedVolume) -> None:
        super().__init__(self._moved)
        self._raster = raster

    def _moved(self) -> Pixels:
        from segeval.kernels.resampling import nearest_voxels

        raster, source = self._raster, _read_as(self._raster.source, self._raster)

        def moved(plane: Column) -> Column:
            values = plane.reshape(source.grid.voxels)
            return nearest_voxels(values, raster.matrix, raster.grid.voxels).reshape(
                raster.grid.shape
            )

        with closing(source.open()) as reader:
            bands, masked, transparent, _ = reader.read(Window(0, 0, *source.grid.shape))
            self.sets = reader.sets
        masked, transparent = (None if own is None else moved(own) for own in (masked, transparent))
        absent = ~moved(np.ones(source.grid.shape, bool)) if raster.marks_outside else None
        values = moved(bands[0])[None] if len(bands) == 1 else np.stack(list(map(moved, bands)))
        return Pixels(values, masked, transparent, absent)


def _read_as(part: Raster, whole: Raster) -> Raster:
    """The part, with the bands and masks that have since been chosen for the whole."""
    is_picked = len(whole.bands) == 1 < len(part.bands)
    part = part.only(whole.bands[0]) if is_picked else part.like(bands=whole.bands)
    return part.like(use_masks=whole.use_masks, alpha=whole.alpha, is_rounded=whole.is_rounded)
