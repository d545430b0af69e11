"""The bands and the edges of each class, and how far those of a map agree with the reference's.

A window's layers are the reference first, and then each map. `docs/boundaries.md` gives the rules
for pixels that are not scored.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Grid, Window
from segeval.inputs.plan import ScanPlan
from segeval.kernels.neighbourhoods import (
    VOTE_REACH,
    Framed,
    band,
    disc,
    edges,
    filled,
    highest_nearby,
    known_band,
    known_edges,
    search,
)
from segeval.measures.classes import classes_of, core_zones, is_all_scored, is_void, labels_anywhere
from segeval.measures.rows import Rows, concat_rows, in_units, zone_labels
from segeval.model.markers import missing_index
from segeval.model.spatial import Spatial
from segeval.model.table import Table, concat
from segeval.scan.cells import Edges, count_jointly
from segeval.scan.scene_window import Measurement, SceneWindow

_FILL_REACH = 2 * VOTE_REACH
_WIDEST_RIM = 2 * _FILL_REACH
_SIDES = ("reference", "predicted")
_AMOUNTS = (
    *("band_reference", "band_predicted", "band_both"),
    *("edge_reference", "matched_reference", "edge_predicted", "matched_predicted"),
)


class EdgePixels(NamedTuple):
    """Those that are counted, and those that the other side's may match."""

    counted: Framed
    partners: Framed


class WholeOutlines:
    """Of a window in which every pixel is scored."""

    def __init__(self, window: SceneWindow) -> None:
        self.classes, reference, predicted = classes_of(window)
        self._layers = [reference, *predicted]

    def bands(self, width: int) -> Iterator[Column]:
        return (band(layer, width) for layer in self._layers)

    def edges(self) -> Iterator[EdgePixels]:
        return (EdgePixels(found, found) for found in map(edges, self._layers))


class BrokenOutlines:
    """Of a window with pixels that are not scored, which are unknown in every layer.

    `window` comes from `widened`. `reach` is the halo that it had before.
    """

    def __init__(self, window: SceneWindow, reach: int, tolerance: float) -> None:
        self._window, self._reach, self._tolerance = window, reach, tolerance
        self.classes, layers = window.shared(labels_anywhere)
        self._no_class = len(self.classes) + 1
        is_scored = window.reasons == 0
        # A scored pixel with no class is known all the same, so it gets a label of its own.
        known = (own + (own == 0) * own.dtype.type(self._no_class) for own in layers)
        self._filled = [filled(filled(own * is_scored)) for own in known]
        self._is_counted = is_scored | _rims(layers[0], self._filled[0], is_void(window.reasons))

    def bands(self, width: int) -> Iterator[Column]:
        core = Window(self._reach, self._reach, *self._window.core.shape)
        for own in self._filled:
            found = known_band(self._with_margin(own * self._is_counted), width)
            yield self._of_classes(found[core.slices])

    def edges(self) -> Iterator[EdgePixels]:
        # Beside a wide gap, an edge's partner may lie where no vote can find it.
        half_side, distance = _wide_gaps(self._tolerance)
        is_deep_in_a_gap = ~highest_nearby(self._is_counted, half_side)
        is_judged = ~highest_nearby(is_deep_in_a_gap, half_side + distance)
        for own in self._filled:
            counted = self._edges(own * self._is_counted)
            counted.core[...] *= is_judged[self._window.core_slices]
            yield EdgePixels(counted, self._edges(own))

    def _edges(self, labels: Column) -> Framed:
        frame = Framed.blank(self._window.core.shape, self._reach, labels.dtype)
        frame.labels[...] = self._of_classes(known_edges(self._with_margin(labels)))
        return frame

    def _with_margin(self, labels: Column) -> Column:
        """The core and a full margin. What lies beyond the image is known to have no class."""
        wanted = self._window.core.padded(self._reach)
        inside = wanted.within(self._window.scene.image.grid.shape)
        result = np.full(wanted.shape, self._no_class, labels.dtype)
        result[inside.slices_in(wanted)] = labels[inside.slices_in(self._window.padded)]
        return result

    def _of_classes(self, labels: Column) -> Column:
        return np.asarray(labels * (labels != self._no_class))


def widened(window: SceneWindow, tolerance: float) -> SceneWindow:
    """The window with all the pixels that may bear on filling it.

    They are asked for only now, so that a scan in which every pixel is scored does not read them.
    """
    half_side, distance = _wide_gaps(tolerance)
    return window.widened(max(window.halo, 2 * half_side + distance) + _WIDEST_RIM + 1)


def may_have_outlines(window: SceneWindow) -> bool:
    """One class among unscored pixels has none, as in the sea beside a tile's nodata.

    The codebooks mostly tell, with no pass over the pixels.
    """
    layers = [window.reference, *window.predicted]
    occurring = [own.book.labels[own.occurs] for own in layers]
    if not (occurring[0] >= 0).any():
        return False
    classes = {
        own.book.classes[label]
        for own, labels in zip(layers, occurring, strict=True)
        for label in labels[labels >= 0]
    }
    has_unclassified = any(((own < 0) & (missing_index(own) == 0)).any() for own in occurring[1:])
    meets_the_frame = window.padded != window.core.padded(window.halo)
    if len(classes) > 1 or has_unclassified or meets_the_frame:
        return bool((window.reasons == 0).any())
    return False


def _wide_gaps(tolerance: float) -> tuple[int, int]:
    """Half the side of the square that a wide gap holds, and how far from it no edge is judged."""
    return max(math.floor(tolerance) // 2, 1), math.floor(tolerance) + 1


def _rims(reference: Column, closed: Column, void: Column) -> Column:
    """The void that stands in for an outline of the reference, which `closed` has filled.

    A cloud hides a short stretch of an outline that is seen nearby. Both sides' outlines would meet
    in it, so to count it would flatter the map. A rim hides the outline all along.
    """
    if not void.any():
        return void
    hides_an_edge = void & (highest_nearby(known_edges(closed), _FILL_REACH) > 0)
    if not hides_an_edge.any():
        return hides_an_edge
    return np.asarray(hides_an_edge & (highest_nearby(known_edges(reference), _WIDEST_RIM) == 0))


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
        return in_units(self._by_cell(window, cells.edges(window.core)), window, cells)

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


def measurement(tile: int | None, plan: ScanPlan) -> Boundaries:
    spatial = plan.request.rules.spatial
    widths = {_widths(spatial, image.grid) for image in plan.images}
    # To know that a pixel is an edge takes one more beyond it.
    return Boundaries(
        tile, spatial, max(max(width, math.floor(near) + 1) for width, near in widths)
    )


def _widths(spatial: Spatial, grid: Grid) -> tuple[int, float]:
    """The width of the band and the tolerance of edges, in an image on this grid."""
    return int(spatial.width("boundary_width", grid)), spatial.width("boundary_tolerance", grid)
