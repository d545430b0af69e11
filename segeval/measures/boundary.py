"""The bands and the edges of each class, and how far those of a map agree with the reference's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Grid
from segeval.kernels.neighbourhoods import disc, search
from segeval.measures.classes import core_zones, is_all_scored
from segeval.measures.outlines import BrokenOutlines, WholeOutlines, may_have_outlines, widened
from segeval.measures.rows import Rows, concat_rows, units_of_cells, zone_labels
from segeval.model.spatial import Spatial
from segeval.model.table import Table, concat
from segeval.scan.cells import Edges, count_jointly
from segeval.scan.scene_window import Measurement, SceneWindow

_SIDES = ("reference", "predicted")
_AMOUNTS = (
    *("band_reference", "band_predicted", "band_both"),
    *("edge_reference", "matched_reference", "edge_predicted", "matched_predicted"),
)


@dataclass(frozen=True)
class Boundaries(Measurement[Rows]):
    """Pixels by map, unit and class. `reach` is the halo that the widest image needs."""

    tile: int | None
    spatial: Spatial
    reach: int

    @property
    def halo(self) -> int:
        return self.reach

    def measure(self, window: SceneWindow) -> Rows:
        cells = window.cells(self.tile, areas=False)
        rows = self._by_cell(window, cells.edges(window.core))
        table, label = rows.table, rows.table["reference"]
        keys = {"map": table["map"], "grain": 0, **units_of_cells(window, cells, table["cell"])}
        keys |= {"zone": table["zone"], "reference": label, "predicted": label}
        return Rows(Table({}, table.amounts).with_keys(**keys), rows.classes, rows.zones)

    def merge(self, parts: Sequence[Rows]) -> Rows:
        return concat_rows(parts).summed()

    def _by_cell(self, window: SceneWindow, cuts: Edges) -> Rows:
        """By the window's own cells, so that it holds wherever the same pixels recur."""
        width, tolerance = _widths(self.spatial, window.scene.image.grid)
        key = self, width, tolerance, *(axis.tobytes() for axis in cuts)

        def if_all_scored() -> Rows | tuple[()]:
            if not is_all_scored(window):
                return ()
            return _count(WholeOutlines(window), window, cuts, width, tolerance)

        if isinstance(rows := window.unless_repeated(key, if_all_scored), Rows):
            return rows
        wide = widened(window, tolerance)

        def around_gaps() -> Rows:
            if not may_have_outlines(wide):
                return _no_rows()
            outlines = BrokenOutlines(wide, self.reach, tolerance)
            return _count(outlines, window, cuts, width, tolerance)

        return wide.unless_repeated((key, BrokenOutlines), around_gaps)


def _count(
    found: WholeOutlines | BrokenOutlines,
    window: SceneWindow,
    cuts: Edges,
    width: int,
    tolerance: float,
) -> Rows:
    zones, shape = core_zones(window), disc(tolerance)
    size = len(found.classes) + 1

    def count(map: int, first: Column, second: Column, size: int) -> tuple[Table, Column, Column]:
        axes = [(first, size), *([zones.axis] if zones else []), (second, size)]
        cell, indices, pixels = count_jointly(axes, cuts)
        zone = zone_labels(zones.book if zones else None, indices[1])
        rows = Table({}, {"pixels": pixels}).with_keys(map=map, cell=cell, zone=zone)
        return rows, indices[0], indices[-1]

    tables = []
    true_band = next(bands := found.bands(width))
    for map in range(len(window.scene.predicted)):
        rows, ours, theirs = count(map, true_band, next(bands), size)
        labels = ours, theirs, ours * (ours == theirs)
        tables += [_as(name, rows, each) for name, each in zip(_AMOUNTS, labels, strict=False)]
    del true_band  # memory that is used again need not be fetched from the system
    truth = next(edges := found.edges())
    for map, own in enumerate(edges):
        recalled = search(truth.counted, own.partners, shape)
        precise = search(own.counted, truth.partners, shape)
        rows, *sides = count(map, recalled, precise, 2 * size)
        for side, (label, is_matched) in zip(_SIDES, (np.divmod(s, 2) for s in sides), strict=True):
            tables += [_as(f"edge_{side}", rows, label)]
            tables += [_as(f"matched_{side}", rows, label * is_matched)]
    return Rows(concat(tables).summed(), found.classes, zones.book.classes if zones else ())


def _no_rows() -> Rows:
    empty = np.zeros(0, np.int64)
    keys = dict.fromkeys(("map", "cell", "zone", "reference"), empty)
    return Rows(Table(keys, dict.fromkeys(_AMOUNTS, empty)))


def _as(amount: str, rows: Table, label: Column) -> Table:
    """The rows' pixels as this amount of the class with this label. Label 0 is none."""
    rows = rows.with_keys(reference=label - 1).where(label > 0)
    amounts = dict.fromkeys(_AMOUNTS, np.zeros(len(rows), np.int64)) | {amount: rows["pixels"]}
    return Table(rows.keys, amounts)


def measurement(tile: int | None, spatial: Spatial, grids: Sequence[Grid]) -> Boundaries:
    widths = {_widths(spatial, grid) for grid in grids}
    # To know that a pixel is an edge takes one more beyond it.
    return Boundaries(
        tile, spatial, max(max(width, math.floor(near) + 1) for width, near in widths)
    )


def _widths(spatial: Spatial, grid: Grid) -> tuple[int, float]:
    """The width of the band and the tolerance of edges, in an image on this grid."""
    return int(spatial.width("boundary_width", grid)), spatial.width("boundary_tolerance", grid)
