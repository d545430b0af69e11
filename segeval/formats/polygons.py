"""Polygons as a raster: burnt window by window, by pixel centre.

Zones that overlap are burnt as the set of zones that hold each pixel.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.base import Mask, Pixels, Raster, Reader, Uniform
from segeval.formats.features import Features, pixel_coordinates_note
from segeval.geo.crs import full_turn, geographic_base, is_geographic, same_crs
from segeval.geo.grid import Grid, Window, no_overlap
from segeval.geo.shapes import (
    Overlaps,
    Shapes,
    corners_of,
    geographic_footprint,
    holds,
    places_of,
    shapely,
    touching,
)
from segeval.kernels.tracing import paint, trace
from segeval.model.layout import joint_code
from segeval.notes import Note
from segeval.text import plural

_NONE = np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class PolygonRaster(Raster, Reader):
    """Polygons in pixel coordinates, so that no window rounds them differently.

    Attributes:
        codes: The code of each owner.
        fill: The value outside all the polygons.
        unprojected: Polygons that the grid's projection would break, in their own `crs`. Each
            pixel's centre is tested against these, which is slow.
    """

    shapes: NDArray[Any]
    boxes: NDArray[np.float64]
    codes: NDArray[Any]
    owners: NDArray[np.intp]
    unprojected: Shapes
    crs: str | None
    fill: int
    burnt: bool = True

    def open(self) -> Reader:
        return self

    def read(self, window: Window) -> Pixels:
        near = self._near(window)
        if not len(self.unprojected.owners):
            values = self.codes[self.owners[near]].astype(self.dtype)
            return Pixels(_burn(self.shapes[near], values, self.fill, window)[None])
        owners = _burn(self.shapes[near], self.owners[near].astype(np.int32), -1, window)
        if self.crs:
            rows, cols = np.mgrid[window.slices] + 0.5
            x, y = places_of(self.grid, cols, rows, self.crs)
            for polygon, owner in zip(*self.unprojected, strict=True):
                owners[holds(polygon, x, y, full_turn(self.crs)) & (owners < owner)] = owner
        codes = np.where(owners < 0, np.int64(self.fill), self.codes[owners])
        return Pixels(codes.astype(self.dtype)[None])

    def fingerprint(self, window: Window) -> Uniform | None:
        is_blank = not (self._near(window).any() or len(self.unprojected.owners))
        return Uniform(self.fill) if is_blank else None

    def _near(self, window: Window) -> NDArray[np.bool_]:
        rows, cols = window.slices
        return touching(self.boxes, (cols.start, rows.start, cols.stop, rows.stop))


def _burn(shapes: NDArray[Any], values: NDArray[Any], fill: int, window: Window) -> NDArray[Any]:
    points, ring, polygon = corners_of(shapes)
    ends = np.searchsorted(ring, np.searchsorted(polygon, np.arange(len(shapes) + 1)))
    is_last = np.diff(ring, append=-1) != 0
    burnt = np.full(window.shape, fill, values.dtype)
    paint(trace(points, is_last, ends[:-1], ends[1:], window, window.width), values, burnt)
    return burnt


@dataclass(frozen=True)
class Polygons:
    """Polygons that each have a code, ready to be laid on any grid.

    Attributes:
        background: The code of the ground outside them all. Without one that is nodata.
        nodata: A value that is no code.
    """

    name: str
    shapes: Shapes
    codes: NDArray[np.int64]
    crs: str | None
    may_be_pixels: bool
    notes: list[Note]
    background: int | None
    nodata: int
    _by_crs: dict[str, tuple[Shapes, NDArray[np.intp]]] = field(default_factory=dict)

    @classmethod
    def coded(
        cls, features: Features, codes: list[int | None], background: int | None = None
    ) -> Polygons:
        geos, name, notes = shapely(), features.name, list(features.notes)
        nodata = max((code for code in (*codes, background) if code is not None), default=0) + 1
        if background is not None:  # a polygon with no class is not known to be background
            codes = [nodata if code is None else code for code in codes]
        present = ~geos.is_missing(features.geometries) & ~geos.is_empty(features.geometries)
        usable = present & np.array([code is not None for code in codes])
        shapes, owners = Shapes.of(features.geometries[usable], np.flatnonzero(usable))
        values = np.array(codes, object)[owners]
        if not len(shapes) or len(set(owners)) < usable.sum():
            raise InputError(
                f"{name} must hold polygons with values. "
                "For reference points, use segeval estimate."
            )
        if not usable.all():
            unusable = plural(int((~usable).sum()), "feature")
            text = f"left out {unusable} with no shape or no value."
            notes.append(Note("empty features", text, scope=name))
        collections = features.geometries[usable]
        collections = collections[
            geos.get_type_id(collections) == geos.GeometryType.GEOMETRYCOLLECTION
        ]
        if strays := int((geos.get_dimensions(geos.get_parts(collections)) < 2).sum()):
            text = f"left out {plural(strays, 'part')} of a geometry collection with no area."
            notes.append(Note("stray parts", text, scope=name))
        if features.crs is None:
            notes.append(
                Note(
                    "no CRS",
                    f"{name} has no CRS, so it is taken to have the raster's. If it has another, "
                    "assign that to the file.",
                )
            )
        numbered = Shapes(shapes, np.arange(len(shapes)))
        facts = features.crs, features.may_be_pixels, notes, background, nodata
        return cls(name, numbered, values.astype(np.int64), *facts)

    def on(self, grid: Grid, raster_name: str) -> PolygonRaster:
        if self.crs and not grid.transform and not self.may_be_pixels:
            raise InputError(
                f"{raster_name} has no georeferencing, so the polygons of {self.name} cannot be "
                "placed on it. Georeference the raster, or give polygons in its columns and rows, "
                "with no CRS."
            )
        projected, broken = self._in_crs_of(grid)
        shapes, owners = projected.where(~np.isin(projected.owners, broken)).moved(grid.to_pixel)
        unprojected = self._reaching(grid, self.shapes.where(broken))
        codes = self.codes[np.append(owners, unprojected.owners)]
        fill = self.nodata if self.background is None else self.background
        is_small = codes.min(initial=fill) >= 0 and self.nodata < 2**16
        return PolygonRaster(
            name=self.name,
            grid=grid,
            dtype=np.min_scalar_type(self.nodata) if is_small else np.dtype(np.int64),
            nodata=self.nodata,
            fill=fill,
            shapes=shapes,
            boxes=shapely().bounds(shapes),
            codes=self.codes,
            owners=owners,
            unprojected=unprojected,
            crs=self.crs,
        )

    def _in_crs_of(self, grid: Grid) -> tuple[Shapes, NDArray[np.intp]]:
        """The polygons or parts that lie near the grid, and the owners of any that it breaks."""
        if not (self.crs and grid.crs and grid.transform) or same_crs(self.crs, grid.crs):
            return self.shapes.near(grid.bounds, full_turn(grid.crs)), _NONE
        if is_geographic(self.crs) and np.abs(self._bounds).max() > full_turn(self.crs) + 1:
            raise InputError(
                f"{self.name} says that it is in degrees, but its coordinates are too large for "
                "that. Assign it its true CRS."
            )
        base = geographic_base(grid.crs) or grid.crs
        if base not in self._by_crs:
            is_same = same_crs(self.crs, base)
            self._by_crs[base] = (
                (self.shapes, _NONE) if is_same else self.shapes.projected(self.crs, base)
            )
        shapes, broken = self._by_crs[base]
        if base == grid.crs:
            return shapes.near(grid.bounds, full_turn(base)), broken
        box = geographic_footprint(grid, base)
        shapes, lost = shapes.near(box, full_turn(base)).clipped(box).projected(base, grid.crs)
        broken = np.unique(np.concatenate([broken, lost, shapes.torn_within(grid.bounds)]))
        return shapes.near(grid.bounds, 0), broken

    def _reaching(self, grid: Grid, shapes: Shapes) -> Shapes:
        """Those of these polygons, in their own CRS, that may hold a pixel of the grid."""
        if not (self.crs and len(shapes.owners)):
            return shapes
        points = np.reshape(places_of(grid, *grid.lattice(65), self.crs), (2, -1)).T
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            return shapes.where(_NONE)
        margin = np.ptp(points, axis=0) / 4  # the footprint reaches further between the points
        box = (*points.min(axis=0) - margin, *points.max(axis=0) + margin)
        return shapes.where(np.isin(shapes.owners, shapes.near(box, full_turn(self.crs)).owners))

    @cached_property
    def _bounds(self) -> Floats:
        return np.asarray(shapely().total_bounds(self.shapes.polygons))

    def _placement_notes(self, grids: Sequence[Grid]) -> Iterator[Note]:
        if self.crs and not all(grid.transform for grid in grids):
            yield pixel_coordinates_note(self.name)
        elif (turn := full_turn(self.crs)) and self._bounds[2] - self._bounds[0] > 0.75 * turn:
            steps, _ = self.shapes.longitude_steps()
            if ((steps > 0.75 * turn) & (steps < 0.99999 * turn)).any():
                text = "has an edge that is read as going most of the way around the globe."
                remedy = (
                    "If it crosses the antimeridian, split it there or use longitudes past 180."
                )
                yield Note("long edges", text, remedy, files=(self.name,))

    def on_each(self, grids: Sequence[tuple[Grid, str]], notes: list[Note]) -> list[PolygonRaster]:
        """Lay the polygons on each of these named grids, or raise if they miss them all."""
        rasters = [self.on(grid, name) for grid, name in grids]
        if not any(len(raster.owners) + len(raster.unprojected.owners) for raster in rasters):
            raise no_overlap(self.name, self.describe_extent(), grids[0][1], grids[0][0])
        notes += [*self.notes, *self._placement_notes([grid for grid, _ in grids])]
        return rasters

    @cached_property
    def overlaps(self) -> Overlaps:
        return Overlaps.of(self.shapes.polygons, self.codes)

    def in_order(self, order: NDArray[np.intp]) -> Polygons:
        """The same polygons, to be drawn one over another in this order."""
        shapes = self.shapes._replace(polygons=self.shapes.polygons[order])
        return replace(self, shapes=shapes, codes=self.codes[order], _by_crs={})

    def count_beyond(self, raster: PolygonRaster) -> int:
        """How many of the polygons reach more than a pixel beyond this grid."""
        grid, boxes = raster.grid, raster.boxes
        within = (boxes[:, :2] > -1) & (boxes[:, 2:] < np.add(grid.shape[::-1], 1))
        within[:, 0] |= 0 < full_turn(grid.crs) < (grid.shape[1] + 1) * grid.resolution[0]
        covered = np.setdiff1d(raster.owners, raster.owners[~within.all(axis=1)])
        return len(self.codes) - len(covered)

    def describe_extent(self) -> str:
        west, south, east, north = self._bounds
        box = Grid((1, 1), (east - west, 0, west, 0, north - south, south), self.crs)
        return box.describe_extent()


@dataclass(frozen=True, kw_only=True, eq=False)
class OverlappingZones(PolygonRaster):
    """Zones that merely touch share no pixel. One that rounding puts in both is the later one's.

    Attributes:
        overlapped: For a zone's code, the codes of the zones that it overlaps.
    """

    overlapped: Mapping[int, set[int]]

    @classmethod
    def of(
        cls, rasters: Iterable[PolygonRaster], pairs: Iterable[tuple[int, int]]
    ) -> list[PolygonRaster]:
        overlapped: dict[int, set[int]] = {}
        for one, other in pairs:
            overlapped.setdefault(one, set()).add(other)
            overlapped.setdefault(other, set()).add(one)
        return [cls(**vars(own.like(overlaps=True)), overlapped=overlapped) for own in rasters]

    def read_sets(self, window: Window) -> tuple[Column, list[int | None]]:
        """An index for each pixel, and the `joint_code` that each index stands for, if any."""
        index = np.zeros(window.shape, np.int32)
        index_of: dict[frozenset[int], int] = {frozenset(): 0}
        sets = list(index_of)
        for zone, part, inside in self._each_zone(window):
            here = index[part.slices_in(window)]
            before = here[inside]
            after = np.zeros(len(sets), np.int32)
            for old in np.flatnonzero(np.bincount(before)):
                shared = sets[old].intersection(self.overlapped.get(zone, ())) | {zone}
                if shared not in index_of:
                    index_of[shared] = len(sets)
                    sets.append(shared)
                after[old] = index_of[shared]
            here[inside] = after[before]
        return index, [joint_code(zones) if zones else None for zones in sets]

    def _each_zone(self, window: Window) -> Iterator[tuple[int, Window, Mask]]:
        """The zones in the file's order, each with a part of the window and its pixels there."""
        near = np.flatnonzero(self._near(window))
        zone_of_near, zone_of_unprojected = (
            self.codes[owners] for owners in (self.owners[near], self.unprojected.owners)
        )
        zones = {*zone_of_near.tolist(), *zone_of_unprojected.tolist()}
        for zone in sorted(zones, key=self._last_polygon.__getitem__):
            own = near[zone_of_near == zone]
            unprojected = self.unprojected.where(zone_of_unprojected == zone)
            part = window if len(unprojected.owners) else _around(self.boxes[own], window)
            if part.size:
                alone = self.like(
                    shapes=self.shapes[own],
                    boxes=self.boxes[own],
                    owners=self.owners[own],
                    unprojected=unprojected,
                    codes=np.broadcast_to(1, self.codes.shape),
                    dtype=np.dtype(np.uint8),
                    nodata=0,
                    fill=0,
                )
                yield zone, part, alone.read(part).bands[0] == 1

    @cached_property
    def _last_polygon(self) -> dict[int, int]:
        return {code: position for position, code in enumerate(self.codes.tolist())}


def _around(boxes: Column, window: Window) -> Window:
    """The part of the window that these boxes reach."""
    left, top = map(int, np.floor(boxes[:, :2].min(axis=0)))
    right, bottom = map(int, np.ceil(boxes[:, 2:].max(axis=0)))
    return Window(top, left, bottom - top, right - left).overlap(window)
