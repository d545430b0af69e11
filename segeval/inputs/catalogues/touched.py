"""The items of a catalogue that a job touches, by their footprints. The others stay unopened."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import FileError, InputError
from segeval.formats.features import Features
from segeval.geo.crs import reproject, same_crs
from segeval.geo.grid import Grid, Tiling, footprint
from segeval.geo.shapes import Shapes, shapely
from segeval.inputs.catalogues.items import SWAPPED, Catalogue, degrees, grid_of, shared_parts
from segeval.inputs.spec import Request, Spots
from segeval.notes import Note
from segeval.paths import shown

_ROUNDING = 1e-7  # degrees, or about a centimetre
_SEAM = 1e-3  # degrees that may lie between the rounded boxes of two neighbours
_TURNS = np.array([-360, 0, 360])


class Ground(NamedTuple):
    """Where a source lies: as the grids of its rasters, as polygons, or as points.

    Attributes:
        leaves_out_labels: Whether labelled pixels beyond it are gaps in a map.
    """

    name: str
    place: Sequence[Grid | None] | Features | Spots
    leaves_out_labels: bool = False
    is_a_mask: bool = False


def limits_of(request: Request, vectors: Sequence[tuple[str, Features]]) -> Iterator[Ground]:
    """The polygons and points beyond which nothing is scored. `vectors` go by their roles."""
    rules = request.rules
    has_background = rules.background not in (None, "none") or rules.spatial.of_instances
    for role, features in vectors:
        is_bounded = role == "reference" and not (has_background or rules.options["multilabel"])
        if role == "mask" or is_bounded:
            yield Ground(features.name, features)
    if request.only_at:
        yield Ground("the points", request.only_at)


def touched(
    catalogue: Catalogue,
    grounds: Sequence[Ground],
    margin: float,
    notes: list[Note],
    *,
    with_neighbours: bool,
) -> Catalogue:
    """The items that meet each of these grounds, or come within `margin` degrees of a mask."""
    files, beyond = list(catalogue.files), list[Ground]()
    for ground in grounds:
        if len(meeting := _files_meeting(ground, catalogue, files, margin)) < len(files):
            _check_boxes_are_not_swapped(catalogue, ground, set(files) - set(meeting))
            files = meeting
            beyond.append(ground)
        if not files:
            names = " and ".join(own.name for own in beyond)
            raise InputError(
                f"No item of {shown(catalogue.path)} meets {names}, by its bbox. Check that they "
                "are of the same place, and that each file has the right CRS."
            )
    if beyond and with_neighbours:
        kept = Ground("", list(map(catalogue.footprint, files)), is_a_mask=True)
        files = _files_meeting(kept, catalogue, catalogue.files, _SEAM)
    if len(files) < len(catalogue.files):
        text = (
            f"Only {len(files):,} of {len(catalogue.files):,} items in {shown(catalogue.path)} are "
            f"read. The rest lie beyond {' or '.join(own.name for own in beyond)}, and their "
            "pixels are not in any total."
        )
        is_partial = any(own.leaves_out_labels for own in beyond)
        notes.append(Note("partial cover" if is_partial else "items left out", text))
    return replace(catalogue, files=tuple(files))


def _check_boxes_are_not_swapped(catalogue: Catalogue, ground: Ground, missed: set[str]) -> None:
    """Open any missed item that would fill a gap on the ground, if its box had latitudes first."""
    files = [file for file in catalogue.files if catalogue.items[file].box]
    boxes = np.array([catalogue.items[file].box for file in files])
    is_missed, swapped = np.array([file in missed for file in files]), boxes[:, SWAPPED]
    suspects = np.flatnonzero(is_missed & (np.abs(swapped[:, 1::2]) <= 90).all(axis=1))
    if not len(suspects) or (is_met := _meeting(ground, swapped[suspects], 0)) is None:
        return
    for at in suspects[is_met]:
        if not (shared_parts(swapped[at], boxes[~is_missed]) > 0.5).any():
            with suppress(FileError):  # an item that lies elsewhere need not be readable
                catalogue.open(files[at])


def _files_meeting(
    ground: Ground, catalogue: Catalogue, files: Sequence[str], margin: float
) -> list[str]:
    """With those of which that cannot be told."""
    placed = [file for file in files if catalogue.items[file].box]
    boxes = np.array([catalogue.items[file].box for file in placed]).reshape(-1, 4)
    is_met = _meeting(ground, boxes, margin) if placed else None
    missed = set() if is_met is None else set(compress(placed, ~is_met))
    return [file for file in files if file not in missed]


def pixel_degrees(grid: Grid) -> float:
    """About the side of its pixels."""
    cols, rows = np.array([[0, 1], [0, 1]]) + np.array(grid.shape[::-1])[:, None] / 2
    x, y = reproject(*grid.to_world(cols, rows), grid.crs, degrees())
    return float(np.nan_to_num(max(np.ptp(x), np.ptp(y)))) if grid.crs else 0.0


def _meeting(ground: Ground, boxes: Floats, margin: float) -> Column | None:
    """For each item's box, whether it meets the ground. None if that cannot be told."""
    place = ground.place
    if isinstance(place, Spots):
        return (
            _holding(_grown(boxes, _ROUNDING), *reproject(*place, degrees())) if place.crs else None
        )
    if isinstance(place, Features):  # sharing an edge is not meeting
        return _meeting_polygons(_grown(boxes, margin - _ROUNDING), place)
    grids = [grid for grid in place if grid and grid.crs and grid.transform]
    if len(grids) < len(place):
        return None
    items = list(map(grid_of, _grown(boxes, margin if ground.is_a_mask else 0).tolist()))
    pairs: Iterable[tuple[int, Grid]]
    if len(grids) < len(items):
        tiling = Tiling(items)
        pairs = ((near, grid) for grid in grids for near in tiling.near(grid))
    else:
        tiling = Tiling(grids)
        pairs = ((at, grids[near]) for at, item in enumerate(items) for near in tiling.near(item))
    is_met = np.zeros(len(items), bool)
    for at, grid in pairs:
        is_met[at] = is_met[at] or bool(footprint(grid, items[at]) or footprint(items[at], grid))
    return is_met


def _grown(boxes: Floats, margin: float) -> Floats:
    return np.asarray(boxes + np.array([-margin, -margin, margin, margin]))


def _holding(boxes: Floats, x: Floats, y: Floats) -> Column:
    def holds(west: float, south: float, east: float, north: float) -> bool:
        return bool((((x - west) % 360 <= east - west) & (south <= y) & (y <= north)).any())

    return np.array([holds(*box) for box in boxes])


def _meeting_polygons(boxes: Floats, features: Features) -> Column | None:
    if features.crs is None:
        return None
    geos = shapely()
    shapes = Shapes.of(features.geometries, np.arange(len(features.geometries))).valid()
    if not same_crs(features.crs, degrees()):
        shapes, lost = shapes.projected(features.crs, degrees())
        if len(lost):
            return None
    if not len(shapes.owners):
        return None
    shifted = boxes[:, None] + _TURNS[:, None] * (1, 0, 1, 0)
    tree = geos.STRtree(geos.box(*shifted.reshape(-1, 4).T))
    _, found = tree.query(shapes.polygons, predicate="intersects")
    return np.isin(np.arange(len(boxes)), found // len(_TURNS))
