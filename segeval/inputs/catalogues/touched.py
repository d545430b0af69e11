"""The items of a catalogue that a job touches, by their footprints. The others stay unopened."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.features import Features
from segeval.geo.crs import parse_crs, reproject, same_crs
from segeval.geo.grid import Grid, Tiling, footprint
from segeval.geo.shapes import Shapes, shapely
from segeval.inputs.catalogues.items import Catalogue
from segeval.inputs.spec import Request, Spots
from segeval.notes import Note
from segeval.paths import shown

_ROUNDING = 1e-7  # degrees, or about a centimetre
_TURNS = np.array([-360, 0, 360])


class Ground(NamedTuple):
    """Where a source lies: as the grids of its rasters, as polygons, or as points.

    Attributes:
        leaves_out_labels: Whether labelled pixels beyond it are gaps in a map.
    """

    name: str
    place: Sequence[Grid | None] | Features | Spots
    leaves_out_labels: bool = False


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
    catalogue: Catalogue, grounds: Sequence[Ground], margin: float, notes: list[Note]
) -> Catalogue:
    """The items that meet each of these grounds, or come within a margin of degrees of it."""
    files, beyond = list(catalogue.files), list[Ground]()
    for ground in grounds:
        placed = {file: grid for file in files if (grid := catalogue.footprint(file))}
        boxes = np.array([catalogue.items[file].box for file in placed]).reshape(-1, 4)
        boxes = boxes + np.array([-1, -1, 1, 1]) * margin
        is_met = _meeting(ground, list(placed.values()), boxes) if placed else None
        if is_met is not None and not is_met.all():
            missed = {file for file, met in zip(placed, is_met, strict=True) if not met}
            files = [file for file in files if file not in missed]
            beyond.append(ground)
        if not files:
            names = " and ".join(own.name for own in beyond)
            raise InputError(f"No item of {shown(catalogue.path)} meets {names}, by its bbox.")
    if beyond:
        text = (
            f"Only {len(files):,} of {len(catalogue.files):,} items in {shown(catalogue.path)} are "
            f"read. The rest lie beyond {' or '.join(own.name for own in beyond)}, and are not in "
            "the pixel account."
        )
        is_partial = any(own.leaves_out_labels for own in beyond)
        notes.append(Note("partial cover" if is_partial else "items left out", text))
    return replace(catalogue, files=tuple(files))


def pixel_degrees(grids: Sequence[Grid]) -> float:
    """About the side of the first grid's pixels, in degrees."""
    grid = grids[0]
    cols, rows = np.array([[0, 1], [0, 1]]) + np.array(grid.shape[::-1])[:, None] / 2
    x, y = reproject(*grid.to_world(cols, rows), grid.crs, parse_crs("EPSG:4326"))
    return float(np.nan_to_num(max(np.ptp(x), np.ptp(y)))) if grid.crs else 0.0


def _meeting(ground: Ground, items: Sequence[Grid], boxes: Floats) -> Column | None:
    """For each item, whether it meets the ground. None if that cannot be told."""
    place, degrees = ground.place, items[0].crs
    assert degrees is not None
    if isinstance(place, Spots):
        return _holding(boxes, *reproject(*place, degrees)) if place.crs else None
    if isinstance(place, Features):
        return _meeting_polygons(boxes, place, degrees)
    grids = [grid for grid in place if grid and grid.crs and grid.transform]
    if len(grids) < len(place):
        return None
    is_met, tiling = np.zeros(len(items), bool), Tiling(items)
    for grid in grids:
        for near in tiling.near(grid):
            item = items[near]
            is_met[near] = is_met[near] or bool(footprint(grid, item) or footprint(item, grid))
    return is_met


def _holding(boxes: Floats, x: Floats, y: Floats) -> Column:
    def holds(west: float, south: float, east: float, north: float) -> bool:
        return bool((((x - west) % 360 <= east - west) & (south <= y) & (y <= north)).any())

    return np.array([holds(*box) for box in boxes + np.array([-1, -1, 1, 1]) * _ROUNDING])


def _meeting_polygons(boxes: Floats, features: Features, degrees: str) -> Column | None:
    if features.crs is None:
        return None
    geos = shapely()
    shapes = Shapes.of(features.geometries, np.arange(len(features.geometries))).valid()
    if not same_crs(features.crs, degrees):
        shapes, lost = shapes.projected(features.crs, degrees)
        if len(lost):
            return None
    if not len(shapes.owners):
        return None
    inner = boxes - np.array([-1, -1, 1, 1]) * _ROUNDING  # sharing an edge is not meeting
    shifted = inner[:, None] + _TURNS[:, None] * (1, 0, 1, 0)
    tree = geos.STRtree(geos.box(*shifted.reshape(-1, 4).T))
    _, found = tree.query(shapes.polygons, predicate="intersects")
    return np.isin(np.arange(len(boxes)), found // len(_TURNS))
