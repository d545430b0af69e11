"""The cells of a scene, and counting the combinations of values in each.

A scene is cut into cells at windows, tiles, files and steps of area.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from segeval.arrays import Column
from segeval.geo.area import GroundArea, ground_area
from segeval.geo.grid import Grid, Window, WindowIndex
from segeval.kernels.counting import JointCounts, count_combinations, to_indices

Edges = tuple[Column, Column]
Axis = tuple[Column, int]  # indices, and the bound below which they lie

_MOST_PROBES = 16
_MOST_TABLE_CELLS = 2**25
_MOST_LAYERS = 3  # the kernel is compiled again for each number of them


@dataclass(frozen=True)
class CellAxis:
    edges: Column  # in pixels
    grain: int
    _spans: dict[int, tuple[int, Column]] = field(default_factory=dict)

    @classmethod
    def cut(
        cls, length: int, sides: tuple[int | None, ...], steps: Sequence[Column], grain: int
    ) -> CellAxis:
        cuts = [np.arange(0, length, side) for side in sides if side]
        cuts.append(np.array([length // grain * grain, length]))  # the last block may be smaller
        cuts += [np.where(edges < length, edges // grain * grain, length) for edges in steps]
        return cls(np.unique(np.concatenate(cuts)), grain)

    def span(self, start: int, length: int) -> tuple[int, Column]:
        """The first cell of a window, and the window's edges in blocks from its corner."""
        if start not in self._spans:
            first, last = np.searchsorted(self.edges, [start, start + length]).tolist()
            local = -((start - self.edges[first : last + 1]) // self.grain)
            self._spans[start] = first, local.astype(np.uint64)
        return self._spans[start]

    def within(self, share: float) -> Column:
        """The pixel that lies this far through each cell."""
        return np.asarray(self.edges[:-1] + np.diff(self.edges) * share, np.int64)

    @property
    def block_sides(self) -> Column:
        return np.minimum(np.diff(self.edges), self.grain)


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell lies in one window, tile, image and file of a mosaic. Its pixels have one area."""

    rows: CellAxis
    cols: CellAxis
    tile: int | None
    area: GroundArea | None
    files: WindowIndex | None
    image_height: int  # in a stack, that of each image

    @property
    def has_several_images(self) -> bool:
        return self.files is not None or self.image_height < self.rows.edges[-1]

    def edges(self, window: Window) -> Edges:
        """Where the window is cut into cells, in blocks from its corner."""
        _, rows = self.rows.span(window.row, window.height)
        return rows, self.cols.span(window.col, window.width)[1]

    def corner(self, window: Window) -> tuple[int, int, int]:
        """The row and column of the window's first cell, and its cells in each row."""
        cell_col, edges = self.cols.span(window.col, window.width)
        return self.rows.span(window.row, window.height)[0], cell_col, len(edges) - 1

    def images_in(self, window: Window, cells: Column) -> Column:
        """For each of these cells of a window, its image in a stack or its file in a mosaic.

        A gap in a mosaic goes with the first file.
        """
        if self.files is None:
            top, _, across = self.corner(window)
            return np.asarray((self.rows.edges // self.image_height)[top + cells // across])
        rows, cols = (edges[:-1].astype(np.int64) for edges in self.edges(window))
        owners = np.zeros((len(rows), len(cols)), np.int64)
        for file, part in self.files.meeting(window):
            row_span, col_span = part.slices_in(window)
            owned_rows = self._cells_along(rows, row_span, window.height)
            owners[owned_rows, self._cells_along(cols, col_span, window.width)] = file
        return np.asarray(owners.ravel()[cells])

    def _cells_along(self, starts: Column, pixels: slice, side: int) -> slice:
        """The cells that a file's pixels cover along one side of a window.

        A block that two files share goes with the one that has its last pixel.
        """
        grain = self.rows.grain
        stop = -(-side // grain) if pixels.stop == side else pixels.stop // grain
        return slice(*np.searchsorted(starts, [pixels.start // grain, stop]))

    def tiles(self, cell_row: Column, cell_col: Column) -> dict[str, Column | int]:
        if self.tile is None:
            return {"row": 0, "col": 0}
        return {
            "row": (self.rows.edges % self.image_height // self.tile)[cell_row],
            "col": (self.cols.edges // self.tile)[cell_col],
        }

    def block_areas(self, cell_row: Column, cell_col: Column) -> Column | None:
        """Square metres of one block in each of these cells, if the grid has a CRS."""
        if self.area is None:
            return None
        # Many rows share a cell, and follow one another.
        starts = np.flatnonzero(np.diff(cell_row, prepend=-1) | np.diff(cell_col, prepend=-1))
        repeats = np.diff(starts, append=len(cell_row))
        rows, cols = cell_row[starts], cell_col[starts]
        # Area may step inside a block, so a coarser grain takes the mean over several pixels.
        probes = min(self.rows.grain, _MOST_PROBES)
        shares = (np.arange(probes) + 0.5) / probes
        areas = [self.area.at(self.rows.within(s)[rows], self.cols.within(s)[cols]) for s in shares]
        pixel = np.mean(areas, axis=0)
        return np.repeat(pixel * self.rows.block_sides[rows] * self.cols.block_sides[cols], repeats)


@lru_cache(maxsize=32)
def cells_of(
    grid: Grid,
    window: tuple[int, int],
    tile: int | None,
    grain: int = 1,
    files: WindowIndex | None = None,
    stacked: int = 1,
    *,
    areas: bool = True,
) -> Cells:
    area = ground_area(grid) if areas else None
    steps = [(area.rows.edges, area.cols.edges)] if area else []
    steps += [(files.starts[0], files.starts[1]), (files.stops[0], files.stops[1])] if files else []
    (length, width), height = grid.shape, grid.shape[0] // stacked
    tops = np.add.outer(np.arange(0, length, height), np.arange(0, height, tile or height))
    rows = CellAxis.cut(length, (window[0],), [tops.ravel(), *(step[0] for step in steps)], grain)
    cols = CellAxis.cut(width, (window[1], tile), [step[1] for step in steps], grain)
    return Cells(rows, cols, tile, area, files, height)


def one_cell(shape: tuple[int, ...]) -> Edges:
    return np.array([0, shape[0]], np.uint64), np.array([0, shape[1]], np.uint64)


def count_jointly(axes: Sequence[Axis], edges: Edges) -> JointCounts:
    """Count arrays against one another. If the kernel cannot take them all, two become one."""
    layers, sizes = [layer for layer, _ in axes], [size for _, size in axes]
    if len(axes) > 2 or math.prod(sizes) > _MOST_TABLE_CELLS:
        # Most rasters use few of the indices that they might, and a small table is quick.
        sizes = [int(layer.max(initial=0)) + 1 for layer in layers]
    if len(axes) <= _MOST_LAYERS and math.prod(sizes) <= _MOST_TABLE_CELLS:
        return count_combinations(layers, sizes, *edges)
    size = sizes[0] * sizes[1]
    dtype = np.promote_types(np.uint16, np.min_scalar_type(size))
    folded = np.multiply(layers[0], sizes[1], dtype=dtype, casting="unsafe")
    np.add(folded, layers[1], out=folded, casting="unsafe")
    combinations = None
    if math.prod(sizes[:3]) > _MOST_TABLE_CELLS:  # keep only those that occur
        found = to_indices(folded, size)
        assert found is not None
        combinations, folded = found
        size = len(combinations)
    rest = list(zip(layers[2:], sizes[2:], strict=True))
    cell, (index, *others), pixels = count_jointly(
        [(folded, size), *(rest or [(np.zeros_like(folded), 1)])], edges
    )
    index = index if combinations is None else combinations[index].astype(np.int64)
    return JointCounts(cell, [*np.divmod(index, sizes[1]), *others[: len(rest)]], pixels)
