"""Polygons as the spans of the pixels whose centres they hold, so that each object stays whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from segeval.arrays import Column, Floats
from segeval.formats.drawn import NO_SPANS, Shapes, Traced
from segeval.geo.grid import Window
from segeval.kernels.overlays import Spans
from segeval.kernels.tracing import trace

_SMALL = 8  # A polygon that is this many pixels across is also traced beyond the window.


@dataclass(frozen=True)
class Outlines(Shapes):
    """Polygons in the order of drawing, with the shape of least area last.

    Attributes:
        points: The x and y of all rings, one after another. Each ends where it began.
        is_last: For each point, whether it ends its ring.
        starts: Where each polygon's points start, and `stops` where they end.
        boxes: Each polygon's least x and y, and its greatest.
        owners: The shape that each polygon is a part of.
        are_shares: Whether the points are shares of the image's width and height.
    """

    points: Floats
    is_last: Column
    starts: Column
    stops: Column
    boxes: Floats
    owners: Column
    are_shares: bool = False

    @classmethod
    def of(cls, points: Floats, ring: Column, polygon: Column, owner: Column) -> Outlines:
        """From the ring of each point, the polygon of each ring, and the shape of each polygon.

        All three ascend. A polygon's first ring is its shell, and the others are holes.
        """
        is_last = np.diff(ring, append=-1) != 0
        is_shell = np.diff(polygon, prepend=-1) != 0
        x, y = (points - points[np.searchsorted(ring, ring)]).T
        crossed = (x * np.roll(y, -1) - y * np.roll(x, -1)) * ~is_last
        areas = np.abs(np.bincount(ring, crossed, len(polygon))) * np.where(is_shell, 1, -1)
        order = np.lexsort((owner, -np.bincount(owner[polygon], areas)[owner]))
        ends = np.searchsorted(polygon[ring], np.arange(len(owner) + 1))
        corners = (way.reduceat(points, ends[:-1]) for way in (np.minimum, np.maximum))
        boxes = np.hstack(list(corners))
        return cls(points, is_last, ends[:-1][order], ends[1:][order], boxes[order], owner[order])

    @classmethod
    def of_rings(cls, shapes: Sequence[Sequence[Sequence[Floats]]]) -> Outlines:
        """From each shape's polygons, and each of those's rings, which need not be closed."""
        polygons = [polygon for shape in shapes for polygon in shape]
        rings = [ring for polygon in polygons for ring in polygon]
        points = np.concatenate([np.empty((0, 2)), *(own for r in rings for own in (r, r[:1]))])
        lengths = (
            [len(ring) + 1 for ring in rings],
            list(map(len, polygons)),
            list(map(len, shapes)),
        )
        return cls.of(
            points, *(np.repeat(np.arange(len(own)), np.array(own, int)) for own in lengths)
        )

    def scaled(self, across: float, down: float) -> Outlines:
        factors = np.array([across, down])
        boxes = self.boxes * np.tile(factors, 2)
        return replace(self, points=self.points * factors, boxes=boxes, are_shares=False)

    def tracer(self, size: tuple[int, int]) -> Callable[[Window], Traced]:
        if self.are_shares:
            return self.scaled(size[1], size[0]).tracer(size)
        left, top, right, bottom = self.boxes.T

        @lru_cache(maxsize=1)  # windows come row by row, so a city is searched once for each row
        def in_rows(first: int, last: int) -> Column:
            return np.flatnonzero((top <= last) & (bottom >= first))

        def traced(window: Window) -> Traced:
            rows, cols = window.slices
            near = in_rows(rows.start, rows.stop)
            near = near[(left[near] <= cols.stop) & (right[near] >= cols.start)]
            around = window.padded(_SMALL).within(size)
            starts, stops, drawn = self._spans(near, around, size[1]) if len(near) else NO_SPANS
            shapes, local = np.unique(drawn, return_inverse=True)
            rows, cols = around.slices
            boxes, owners = self.boxes[near], self.owners[near]
            is_within = (boxes >= (cols.start, rows.start) * 2) & (
                boxes <= (cols.stop, rows.stop) * 2
            )
            is_whole = is_within.all(axis=1) & self._is_only_part(near)
            return Traced(
                Spans(starts, stops, local), shapes, np.setdiff1d(owners[is_whole], shapes)
            )

        return traced

    def _is_only_part(self, polygons: Column) -> Column:
        """The parts of one shape follow each other."""
        beside = polygons + np.array([[-1], [1]])
        is_same = self.owners.take(beside, mode="clip") == self.owners[polygons]
        return np.asarray(~(is_same & (beside >= 0) & (beside < len(self.owners))).any(axis=0))

    def _spans(self, polygons: Column, window: Window, length: int) -> Spans:
        own = self.starts[polygons], self.stops[polygons]
        starts, stops, polygon = trace(self.points, self.is_last, *own, window, length)
        corner = window.row * length + window.col
        return Spans(corner + starts, corner + stops, self.owners[polygons[polygon]])
