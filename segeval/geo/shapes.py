"""Polygons: carrying them whole from one CRS into another, and finding where they overlap.

A projection tears what lies far from its centre, and longitudes jump at the antimeridian. So
polygons first go to the raster's own longitudes and latitudes. There they are cut to its footprint,
and only what is left is projected.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segeval.arrays import Floats
from segeval.errors import require
from segeval.geo.crs import Points, central_meridian, full_turn, reproject
from segeval.geo.grid import Grid

# An edge that is straight in one CRS bends in another, so long edges get more vertices.
_LONGEST_EDGE_IN_METRES = 500
_EQUATOR_IN_METRES = 40_000_000

Box = tuple[float, float, float, float]

_LARGEST_SLIVER = 1e-4  # of a polygon's area. Digitising leaves such overlaps between neighbours.
_LARGER = 1.1  # Below this ratio of areas, two polygons may be one outline that was drawn twice.


def shapely() -> ModuleType:
    return require("shapely", extra="vector", purpose="Reading polygons and points")


def corners_of(polygons: NDArray[Any]) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
    """The points of all their rings, the ring of each point, and the polygon of each ring."""
    geos = shapely()
    rings, polygon = geos.get_rings(polygons, return_index=True)
    points, ring = geos.get_coordinates(rings, return_index=True)
    return points, ring, polygon


class Shapes(NamedTuple):
    """Single polygons, and the position of the feature that each came from."""

    polygons: NDArray[Any]
    owners: NDArray[np.intp]

    @classmethod
    def of(cls, geometries: NDArray[Any], owners: NDArray[np.intp]) -> Shapes:
        """The polygons among the parts of any geometries."""
        geos = shapely()
        while (geos.get_type_id(geometries) > geos.GeometryType.POLYGON).any():
            geometries, whole = geos.get_parts(geometries, return_index=True)
            owners = owners[whole]
        kept = (geos.get_dimensions(geometries) == 2) & ~geos.is_empty(geometries)
        return cls(geometries[kept], owners[kept])

    def where(self, chosen: NDArray[Any]) -> Shapes:
        return Shapes(self.polygons[chosen], self.owners[chosen])

    def moved(self, move: Callable[[Floats, Floats], Points]) -> Shapes:
        """With each vertex moved. A polygon with a vertex that has no place is left out."""
        geos, polygons = shapely(), self.polygons.copy()
        points, polygon = geos.get_coordinates(polygons, return_index=True)
        points = np.column_stack(move(*points.T))
        geos.set_coordinates(polygons, np.nan_to_num(points))
        lost = np.isin(np.arange(len(polygons)), polygon[np.isnan(points[:, 0])])
        return Shapes(polygons, self.owners).where(~lost)

    def valid(self) -> Shapes:
        """The same ground in valid polygons. Cutting an invalid one would lose parts of it."""
        geos, polygons = shapely(), self.polygons.copy()
        invalid = ~geos.is_valid(polygons)
        polygons[invalid] = geos.make_valid(polygons[invalid])
        return Shapes.of(polygons, self.owners)

    def projected(self, source: str, target: str) -> tuple[Shapes, NDArray[np.intp]]:
        """Those that have a place in another CRS, and the owners of those that do not."""
        edge = _LONGEST_EDGE_IN_METRES * (full_turn(source) / _EQUATOR_IN_METRES or 1)
        polygons, owners = self.valid()
        dense = Shapes.of(shapely().segmentize(polygons, edge), owners)
        moved = dense.moved(lambda x, y: reproject(x, y, source, target))
        lost = Counter(dense.owners.tolist()) - Counter(moved.owners.tolist())
        moved = moved.rejoined(turn) if (turn := full_turn(target)) else moved
        return moved, np.array(list(lost), np.intp)

    def edges(self) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """The start and the end of each edge, and the polygon that it belongs to."""
        points, ring, polygon = corners_of(self.polygons)
        is_edge = ring[1:] == ring[:-1]
        return points[:-1][is_edge], points[1:][is_edge], polygon[ring[1:][is_edge]]

    def torn_within(self, box: Box) -> NDArray[np.intp]:
        """The owners of projected polygons with an edge that leaps an interruption of the map."""
        start, end, polygon = self.edges()
        leaps = np.hypot(*(end - start).T) > 20 * _LONGEST_EDGE_IN_METRES
        spans = np.hstack([np.minimum(start, end), np.maximum(start, end)])
        return np.unique(self.owners[polygon[leaps & touching(spans, box)]])

    def longitude_steps(self) -> tuple[Floats, NDArray[np.intp]]:
        """How far each edge runs east or west, and the polygon that it belongs to."""
        start, end, polygon = self.edges()
        return np.abs(end - start)[:, 0], polygon

    def rejoined(self, turn: float) -> Shapes:
        """Mend the polygons whose longitudes jump, as they cross the antimeridian."""
        (steps, polygon), polygons = self.longitude_steps(), self.polygons.copy()
        for torn in np.unique(polygon[steps > turn / 2]):
            shell, *holes = (_enclosed(ring, turn) for ring in shapely().get_rings(polygons[torn]))
            polygons[torn] = shell.difference(shapely().union_all(holes))
        return Shapes.of(polygons, self.owners)

    def near(self, box: Box, turn: float) -> Shapes:
        """Those that touch the box. A polygon also lies one turn of the globe to either side."""
        geos, shifts = shapely(), np.unique([-turn, 0, turn])
        boxes = geos.bounds(self.polygons)[:, None] + shifts[:, None] * (1, 0, 1, 0)
        chosen, shift = np.divmod(np.flatnonzero(touching(boxes.reshape(-1, 4), box)), len(shifts))
        near = self.where(chosen)
        east = np.repeat(shifts[shift], geos.get_num_coordinates(near.polygons))
        return near.moved(lambda x, y: (x + east, y)) if east.any() else near

    def clipped(self, box: Box) -> Shapes:
        geos, (polygons, owners) = shapely(), self.valid()
        bounds = geos.bounds(polygons)
        crossing = ((bounds[:, :2] < box[:2]) | (bounds[:, 2:] > box[2:])).any(axis=1)
        polygons[crossing] = geos.intersection(polygons[crossing], geos.box(*box))
        return Shapes.of(polygons, owners)


def touching(boxes: Floats, box: tuple[float, ...]) -> NDArray[np.bool_]:
    return np.asarray(((boxes[:, :2] <= box[2:]) & (boxes[:, 2:] >= box[:2])).all(axis=1))


def _enclosed(ring: Any, turn: float) -> Any:
    """The ground inside a ring of longitudes and latitudes, cut at the antimeridian."""
    geos = shapely()
    x, y = geos.get_coordinates(ring).T
    x = np.unwrap(x, period=turn)
    if abs(x[-1] - x[0]) > turn / 2:  # it goes around a pole
        x, y = np.append(x, [x[-1], x[0]]), np.append(y, [np.sign(y.mean()) * turn / 4] * 2)
    globe = -turn / 2, -turn / 4, turn / 2, turn / 4
    inside = Shapes(geos.polygons([np.column_stack([x, y])]), np.zeros(1, np.intp))
    return geos.union_all(inside.near(globe, turn).clipped(globe).polygons)


def geographic_footprint(grid: Grid, base: str) -> Box:
    """A box of longitudes and latitudes around a projected grid, that stops at its map's edge."""
    assert grid.crs
    turn, centre = full_turn(base), central_meridian(grid.crs)
    x, y = reproject(*grid.to_world(*grid.lattice(65)), grid.crs, base)
    points = np.stack([(x - centre + turn / 2) % turn - turn / 2, y])
    most = np.array([turn / 2, turn / 4])
    low, high = -most, most.copy()
    if np.isfinite(points).sum() > 2 * 65:
        # Between the points, and towards the rim of the globe, the footprint reaches further.
        steps = [np.nan_to_num(np.abs(np.diff(points, axis=a))).max(axis=(1, 2)) for a in (1, 2)]
        margin = 3 * np.maximum(*steps)
        low = np.maximum(np.nanmin(points, axis=(1, 2)) - margin, low)
        high = np.minimum(np.nanmax(points, axis=(1, 2)) + margin, high)
    # Some projections put a pole at infinity, and the seam itself may go to either edge of the map.
    inset = np.array([1e-7, 1e-9])
    (west, south), (east, north) = np.maximum(low, inset - most), np.minimum(high, most - inset)
    return west + centre, south, east + centre, north


def places_of(grid: Grid, cols: Floats, rows: Floats, crs: str) -> Points:
    """Where positions on a grid lie in another CRS. Those off its globe have no place."""
    x, y = reproject(*grid.to_world(cols, rows), grid.crs, crs)
    back_cols, back_rows = grid.locate(x, y, crs)
    on_globe = np.hypot(back_cols - cols, back_rows - rows) < 0.5
    return np.where(on_globe, x, np.nan), y


def holds(polygon: Any, x: Floats, y: Floats, turn: float) -> NDArray[np.bool_]:
    """Which points lie in a polygon, in any turn of the globe."""
    shifted = (shapely().contains_xy(polygon, x + shift, y) for shift in {-turn, 0, turn})
    return np.asarray(reduce(np.logical_or, shifted))


@dataclass(frozen=True)
class Overlaps:
    """The pairs of polygons that share more than a sliver, and differ in their codes.

    Attributes:
        codes: The code of each polygon.
        areas: The area of each polygon.
        earlier: For each pair, the position of the polygon that comes first in the file.
        later: That of the other.
        shared: The area that the two share.
    """

    codes: NDArray[np.int64]
    areas: Floats
    earlier: NDArray[np.intp]
    later: NDArray[np.intp]
    shared: Floats

    @classmethod
    def of(cls, polygons: NDArray[Any], codes: NDArray[np.int64]) -> Overlaps:
        geos = shapely()
        shapes = geos.make_valid(polygons)
        areas = geos.area(shapes)
        pairs = geos.STRtree(shapes).query(shapes, predicate="intersects")
        pairs = pairs[:, (pairs[0] < pairs[1]) & (codes[pairs[0]] != codes[pairs[1]])]
        shared = geos.area(geos.intersection(*shapes[pairs]))
        is_real = shared > _LARGEST_SLIVER * areas[pairs].min(axis=0)
        earlier, later = pairs[:, is_real]
        return cls(codes, areas, earlier, later, shared[is_real])

    def among(self, polygons: NDArray[Any], unscored: Sequence[int]) -> Overlaps:
        """Those of these polygons. One with an `unscored` code is meant to hide what it covers."""
        is_kept = np.isin(np.arange(len(self.codes)), polygons)
        chosen = is_kept[self.earlier] & is_kept[self.later]
        chosen &= ~np.isin(self.codes[self.later], unscored)
        pairs = self.earlier[chosen], self.later[chosen], self.shared[chosen]
        return Overlaps(self.codes, np.where(is_kept, self.areas, 0), *pairs)

    def by_codes(self) -> dict[tuple[int, int], float]:
        """What each pair of codes shares, as a part of the code that has less ground."""
        pairs = np.array([self.earlier, self.later])
        shares = self.shared / self._areas_of_codes()[pairs].min(axis=0)
        found: dict[tuple[int, int], float] = defaultdict(float)
        for (one, other), share in zip(np.sort(self.codes[pairs].T).tolist(), shares, strict=True):
            found[one, other] += share
        return dict(found)

    @property
    def is_buried(self) -> NDArray[np.bool_]:
        """For each pair, whether the earlier polygon lies mostly within a larger one."""
        own, other = self.areas[self.earlier], self.areas[self.later]
        return np.asarray((self.shared > own / 2) & (other > _LARGER * own))

    def order_that_buries_none(self) -> NDArray[np.intp]:
        """The file's order, with each buried polygon moved to just after what covered it."""
        places = np.arange(len(self.codes))
        np.maximum.at(places, self.earlier[self.is_buried], self.later[self.is_buried])
        return np.lexsort((-self.areas, places))

    def lost_to_order(self) -> dict[int, float]:
        """The part of each code's ground that a later polygon takes, for no reason but its order.

        A smaller polygon is drawn over a larger one on purpose, so those are not counted.
        """
        own, other = self.areas[self.earlier], self.areas[self.later]
        is_arbitrary = ~self.is_buried & (own <= _LARGER * other)
        losers = self.earlier[is_arbitrary]
        shares = self.shared[is_arbitrary] / self._areas_of_codes()[losers]
        codes, of_code = np.unique(self.codes[losers], return_inverse=True)
        return dict(zip(codes.tolist(), np.bincount(of_code, shares).tolist(), strict=True))

    def _areas_of_codes(self) -> Floats:
        """For each polygon, the area of all that have its code."""
        _, of_code = np.unique(self.codes, return_inverse=True)
        return np.asarray(np.bincount(of_code, self.areas)[of_code], float)
