"""Reading a raster onto another grid, by offset or by nearest neighbour."""

from collections.abc import Iterator

import numpy as np

from segeval.formats.base import Mask, Pixels, Raster, Reader
from segeval.geo.grid import Grid, Window, footprint
from segeval.inputs.placement import Placement
from segeval.kernels.resampling import (
    EDGE_NUDGE,
    NOWHERE,
    STEP,
    bounding_box,
    cubic_weights,
    gather,
    interpolate_indices,
)
from segeval.model.table import Column

_PROBE = 31  # near a cell's middle, and odd, so that a wrap of longitude cannot hide between nodes
_TOLERANCE = 1e-5  # source pixels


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


def covered_by(other: Grid, grid: Grid, window: Window) -> Mask | None:
    """The pixels of a window whose centres lie on another grid, if any do."""
    if footprint(other, grid.crop(window.padded(2 + max(window.shape) // 32))) is None:
        return None
    rows, cols = locate(grid, window, other)
    return np.asarray((rows | cols) >= 0)


def _nearest(
    reader: Reader, rows: Column, cols: Column, part: Window, most_pixels: int
) -> Iterator[tuple[Window, Pixels]]:
    """Pieces of the window, each small enough that the source pixels under it fit in memory."""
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
