"""How a raster lies on the reference grid, and reading it there by offset or nearest neighbour."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.base import Mask, Pixels, Raster, Reader
from segeval.formats.gdal.fetching import ByteRange
from segeval.geo.crs import crs_name, full_turn, reproject
from segeval.geo.grid import ROUNDING, Grid, Window, footprint
from segeval.notes import Note
from segeval.options.reading import Align

_STEPS = np.array([[0, 1, 0], [0, 0, 1]])  # a point, and those a column and a row on from it
_ASSUMED_CRS = "is taken to share the reference's CRS, which only one of them states"


_PROBE = 31  # near a cell's middle, and odd, so that a wrap of longitude cannot hide between nodes
_TOLERANCE = 1e-5  # source pixels


class Placement(NamedTuple):
    """How to read a raster onto a grid: at a whole-pixel offset, or by resampling."""

    offset: tuple[int, int] = (0, 0)
    resample: Literal["nearest", "majority"] | None = None
    overlaps: bool = True
    note: Note | None = None


_AS_IT_IS = Placement()


def place(raster: Raster, grid: Grid, reference_name: str, align: Align) -> Placement:
    """Decide how to read a raster onto the reference's grid, or raise if it cannot be."""
    theirs = raster.grid
    if theirs == grid:
        return _AS_IT_IS
    if theirs.transform is None or grid.transform is None:
        return _by_index(raster, grid, reference_name)
    overlaps = footprint(theirs, grid) is not None
    note = None
    if (theirs.crs is None) != (grid.crs is None):
        if not overlaps:
            return _by_index(raster, grid, reference_name)
        note = Note("assumed CRS", f"{_ASSUMED_CRS}.", files=(raster.name,))
    shifts = _shifts(grid, theirs)
    offset = np.round(shifts[:, :1])
    if np.abs(shifts - offset).max() <= ROUNDING:
        return Placement((int(offset[0, 0]), int(offset[1, 0])), None, overlaps, note)
    difference = _difference(theirs, grid, shifts - offset)
    if align == "none":
        raise InputError(
            f"{raster.name} is not on the grid of {reference_name}: {difference}. To resample it, "
            "give --align nearest or --align majority."
        )
    if align == "auto":
        align = "majority" if _is_twice_as_fine(theirs, grid) else "nearest"
    method = "nearest neighbour" if align == "nearest" else "majority"
    kind, start = ("assumed CRS, resampled", f"{_ASSUMED_CRS}, and ") if note else ("resampled", "")
    text = f"{start}is resampled onto the reference grid by {method}: {difference}."
    return Placement((0, 0), align, overlaps, Note(kind, text, files=(raster.name,)))


def _is_twice_as_fine(theirs: Grid, grid: Grid) -> bool:
    """Whether a pixel of `grid` spans two of theirs or more, across and down."""
    x, y = theirs.to_world(theirs.shape[1] / 2 + _STEPS[0], theirs.shape[0] / 2 + _STEPS[1])
    cols, rows = grid.to_pixel(*reproject(x, y, theirs.crs, grid.crs))
    spans = np.hypot(cols[1:] - cols[0], rows[1:] - rows[0])
    return bool((spans <= 0.5 + ROUNDING).all())


def _shifts(grid: Grid, theirs: Grid) -> Floats:
    """How many rows and columns further on each of some points of `grid` lies in `theirs`."""
    cols, rows = grid.lattice(5)
    x, y = reproject(*grid.to_world(cols, rows), grid.crs, theirs.crs)
    their_cols, their_rows = theirs.to_pixel(x, y)
    span = np.ptp([*their_cols.ravel(), 0, theirs.shape[1]]) - 2 * ROUNDING
    if 0 < full_turn(theirs.crs) < span * theirs.resolution[0]:  # they meet across its date line
        their_cols, their_rows = grid.project(cols, rows, theirs)
    return np.stack([their_rows - rows, their_cols - cols]).reshape(2, -1)


def _by_index(raster: Raster, grid: Grid, reference_name: str) -> Placement:
    if raster.grid.shape != grid.shape:
        raise InputError(
            f"{raster.name} is {raster.grid.describe_size()} and {reference_name} is "
            f"{grid.describe_size()}. Without georeferencing on both, they must be the same size. "
            "To bring a prediction to the size of its reference, give --resize nearest."
        )
    text = (
        "is paired with the reference by row and column, because one of the two has no "
        "georeferencing."
    )
    return Placement(note=Note("paired by index", text, files=(raster.name,)))


def _difference(theirs: Grid, grid: Grid, remainders: Floats) -> str:
    if np.ptp(remainders, axis=1).max() <= ROUNDING:
        down, across = np.abs(remainders[:, 0])
        return f"it is shifted by {across:.2g} of a pixel across and {down:.2g} down"
    x, y = grid.to_world(*grid.lattice(2))
    moved = np.subtract(grid.to_pixel(*reproject(x, y, theirs.crs, grid.crs)), grid.to_pixel(x, y))
    if not np.abs(moved).max() <= ROUNDING:
        return f"its CRS is {crs_name(theirs.crs)}, not {crs_name(grid.crs)}"
    if not np.allclose(theirs.resolution, grid.resolution, ROUNDING / max(grid.shape), atol=0):
        stated, wanted = ("{:.9g} × {:.9g}".format(*g.resolution) for g in (theirs, grid))
        return f"its resolution is {stated}, not {wanted}"
    if theirs.rotated or grid.rotated:
        return "it is rotated against the reference"
    steps = [g.to_world([0, 1], [0, 1]) for g in (theirs, grid)]
    flipped = (np.diff(steps).prod(axis=0) < 0).any()
    return "it is flipped" if flipped else "its longitudes start at another meridian"


def read_placed(
    reader: Reader,
    raster: Raster,
    placement: Placement,
    grid: Grid,
    window: Window,
    most_pixels: int,
) -> tuple[Pixels, Mask | None]:
    """Read a window of `grid` from a raster, and say where that does not reach."""
    if placement.resample:
        rows, cols = locate(grid, window, raster.grid)
        pieces = list(_nearest(reader, rows, cols, Window(0, 0, *window.shape), most_pixels))
        outside = (rows | cols) < 0
    else:
        wanted = window.moved(*placement.offset)
        there = wanted.within(raster.grid.shape)
        if there == wanted:
            return reader.read(there), None
        part = there.moved(-wanted.row, -wanted.col)
        pieces = [(part, reader.read(there))] if there.size else []
        outside = np.ones(window.shape, bool)
        for part, _ in pieces:
            outside[part.slices] = False
    if pieces and pieces[0][0].shape == window.shape:
        return pieces[0][1], outside
    bands = np.zeros((len(raster.bands), *window.shape), raster.dtype)
    whole = Pixels(bands, *np.zeros((3, *window.shape), bool))
    for part, pixels in pieces:
        for target, source in zip(whole, pixels, strict=True):
            if target is not None and source is not None:
                target[(..., *part.slices)] = source
    return whole, outside


def placed_ranges(
    raster: Raster, placement: Placement, grid: Grid, window: Window
) -> Iterable[ByteRange]:
    """The bytes on a server that `read_placed` will need."""
    part = stored_window(raster, placement, grid, window) if raster.is_remote else None
    return raster.remote_ranges(part) if part else ()


def stored_window(
    raster: Raster, placement: Placement, grid: Grid, window: Window
) -> Window | None:
    """About which of a raster's pixels lie under a window of `grid`, if any do."""
    if placement.resample:
        return footprint(grid.crop(window.with_slack()), raster.grid)
    part = window.moved(*placement.offset).within(raster.grid.shape)
    return part if part.size else None


def covered_by(other: Grid, grid: Grid, window: Window) -> Mask | None:
    """The pixels of a window whose centres lie on another grid, if any do."""
    if footprint(other, grid.crop(window.with_slack())) is None:
        return None
    rows, cols = locate(grid, window, other)
    return np.asarray((rows | cols) >= 0)


def _nearest(
    reader: Reader, rows: Column, cols: Column, part: Window, most_pixels: int
) -> Iterator[tuple[Window, Pixels]]:
    """Pieces of the window, each small enough that the source pixels under it fit in memory."""
    from segeval.kernels.resampling import bounding_box, gather  # they take long to define

    part_rows, part_cols = rows[part.slices], cols[part.slices]
    box = bounding_box(part_rows, part_cols)
    if box is None:
        return
    if box.size > most_pixels:
        for half in part.halves():
            yield from _nearest(reader, rows, cols, half, most_pixels)
        return
    bands, *masks = reader.read(box)
    fetched = [gather(band, box, part_rows, part_cols) for band in bands]
    values = np.stack(fetched) if len(fetched) > 1 else fetched[0][None]
    hidden = (None if mask is None else gather(mask, box, part_rows, part_cols) for mask in masks)
    yield part, Pixels(values, *hidden)


def locate(grid: Grid, window: Window, other: Grid) -> tuple[Column, Column]:
    """The row and column in `other` under each pixel centre of a window, negative if there is none.

    Every 64th pixel of the whole grid is transformed, so no result depends on the window, and
    a cubic gives those between. Where it errs, as at the date line, every pixel is transformed.
    """
    from segeval.kernels.resampling import (
        EDGE_NUDGE,
        NOWHERE,
        STEP,
        cubic_weights,
        interpolate_indices,
    )

    top, left = window.row // STEP, window.col // STEP
    bottom, right = (-(-span.stop // STEP) for span in window.slices)
    node_rows, node_cols = np.mgrid[top - 1 : bottom + 2, left - 1 : right + 2]
    nodes = np.array(grid.project(node_cols * STEP + 0.5, node_rows * STEP + 0.5, other))
    limits = other.shape[::-1]
    cols, rows = map(interpolate_indices, nodes, limits)

    corner_cols, corner_rows = (axis[1:-2, 1:-2] * STEP + 0.5 for axis in (node_cols, node_rows))
    middles = np.array(grid.project(corner_cols + _PROBE, corner_rows + _PROBE, other))
    around = np.lib.stride_tricks.sliding_window_view(nodes, (4, 4), axis=(1, 2))
    weights = cubic_weights(np.array(_PROBE / STEP))
    trusted = np.abs(around @ weights @ weights - middles).max(axis=0) <= _TOLERANCE
    across, down = np.meshgrid(np.arange(STEP), np.arange(STEP))
    for cell_row, cell_col in np.argwhere(~trusted):
        exact = grid.project(
            corner_cols[cell_row, cell_col] + across, corner_rows[cell_row, cell_col] + down, other
        )
        cell = Window(cell_row * STEP, cell_col * STEP, STEP, STEP).slices
        for indices, position, limit in zip((cols, rows), exact, limits, strict=True):
            nudged = position + EDGE_NUDGE
            indices[cell] = np.where((nudged >= 0) & (nudged < limit), nudged, NOWHERE)
    crop = window.moved(-top * STEP, -left * STEP).slices
    return np.ascontiguousarray(rows[crop]), np.ascontiguousarray(cols[crop])
