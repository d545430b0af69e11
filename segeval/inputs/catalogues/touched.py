"""The items of a catalogue that a job touches, by their footprints. The others stay unopened."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import FileError, InputError
from segeval.formats import opening_together
from segeval.formats.features import Features
from segeval.geo.crs import reproject, same_crs
from segeval.geo.grid import Grid, Tiling, footprint
from segeval.geo.shapes import Shapes, shapely, touching
from segeval.inputs.catalogues.items import SWAPPED, Catalogue, degrees, grid_of, shared_parts
from segeval.inputs.files import Unopened
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import Request, Spots
from segeval.notes import Note
from segeval.paths import shown

_ROUNDING = 1e-7  # degrees, or about a centimetre
_SEAM = 1e-3  # degrees that may lie between the rounded boxes of two neighbours
_TURNS = np.array([-360, 0, 360])
# It opens some of the sources at once, by their positions, and pairs none of them if told so.
Opener = Callable[[Mapping[int, Unopened], bool], dict[int, SourceImages]]


class Ground(NamedTuple):
    """Where a source lies: as the grids of its rasters, as polygons, or as points.

    Attributes:
        leaves_out_labels: Whether labelled pixels beyond it are gaps in a map.
    """

    name: str
    place: Sequence[Grid | None] | Features | Spots
    leaves_out_labels: bool = False
    is_a_mask: bool = False


def open_touched(
    wanted: Sequence[Unopened],
    request: Request,
    vectors: Sequence[tuple[str, Features]],
    open_some: Opener,
    notes: list[Note],
) -> list[SourceImages]:
    """First the plain sources, then the catalogue that sets the grid, and then the others."""
    catalogues = {
        at: own.folder for at, own in enumerate(wanted) if isinstance(own.folder, Catalogue)
    }
    opened = open_some({at: own for at, own in enumerate(wanted) if at not in catalogues}, False)
    roles = [own.role for own in wanted]

    def open_items(chosen: Mapping[int, Catalogue]) -> dict[int, SourceImages]:
        return open_some({at: wanted[at]._replace(folder=own) for at, own in chosen.items()}, True)

    def ground_of(*positions: int, leaves_out_labels: bool = False) -> Ground:
        names, grids = list[str](), list[Grid | None]()
        for at in positions:
            if at in opened:
                names.append(opened[at].label)
                grids += [raster.grid for raster in opened[at].rasters]
            else:
                names.append(shown(catalogues[at].path))
                grids += map(catalogues[at].footprint, catalogues[at].files)
        return Ground(" or ".join(names), grids, leaves_out_labels)

    masks = [
        ground_of(at)._replace(is_a_mask=True) for at, role in enumerate(roles) if role == "mask"
    ]
    limits, first = [*_limits_of(request, vectors), *masks], 0
    others = catalogues.keys() - {first}
    # Erosion and measures look at the pixels around a scored one, which may lie in the next item.
    narrowed = partial(_touched, with_neighbours=bool(request.rules.spatial.settings))

    def on_the_grid(margin: float, notes: list[Note]) -> dict[int, Catalogue]:
        frame = ground_of(first)
        grounds = {at: [frame] if roles[at] == "zones" else [*limits, frame] for at in others}
        return {at: narrowed(catalogues[at], grounds[at], margin, notes) for at in sorted(others)}

    likely: Iterable[Catalogue] = ()
    if first in catalogues:
        maps = [at for at, role in enumerate(roles) if role == "predicted"]
        # Labels beyond the maps matter as misses, as gaps in a mask, or for a map of polygons.
        is_all = request.rules.options["missing"] == "wrong" or bool(masks)
        is_all |= not {"predicted", "mask"}.isdisjoint(dict(vectors))
        by_maps = roles[first] == "reference" and maps and not is_all
        grounds = [*limits, *([ground_of(*maps, leaves_out_labels=True)] if by_maps else [])]
        catalogues[first] = narrowed(catalogues[first], grounds, 0, notes)
        likely = [catalogues[first], *on_the_grid(0, []).values()]
    with opening_together([own.path_of(file) for own in likely for file in own.files]):
        opened |= open_items({first: catalogues[first]} if likely else {})
        # A pixel of the grid that lies in the mask may reach into an item that does not.
        margin = _pixel_degrees(opened[first].rasters[0].grid)
        opened |= open_items(on_the_grid(margin, notes))
    for at in catalogues:
        if not opened[at].is_mosaic:
            raise InputError(
                f"Some items in {opened[at].label} have the very same grid, so they are not tiles "
                "of one map. Choose among them by their date or their ids, as with "
                "--predicted-date or --predicted-glob."
            )
    return [opened[at] for at in sorted(opened)]


def _limits_of(request: Request, vectors: Sequence[tuple[str, Features]]) -> Iterator[Ground]:
    """The polygons and points beyond which nothing is scored. `vectors` go by their roles."""
    rules = request.rules
    has_background = rules.background not in (None, "none") or rules.spatial.of_instances
    for role, features in vectors:
        is_bounded = role == "reference" and not (has_background or rules.options["multilabel"])
        if role == "mask" or is_bounded:
            yield Ground(features.name, features)
    if request.only_at:
        yield Ground("the points", request.only_at)


def _touched(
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
            f"read. By their bboxes the rest lie beyond {' or '.join(own.name for own in beyond)}, "
            "and their pixels are not in any total."
        )
        is_partial = any(own.leaves_out_labels for own in beyond)
        notes.append(Note("partial cover" if is_partial else "items left out", text))
    return replace(catalogue, files=tuple(files))


def _check_boxes_are_not_swapped(catalogue: Catalogue, ground: Ground, missed: set[str]) -> None:
    """Open any missed item that would fill a gap on the ground, if its box had latitudes first."""
    files = [file for file in catalogue.files if catalogue.items[file].box]
    boxes = np.array([catalogue.items[file].box for file in files])
    is_missed, swapped = np.array([file in missed for file in files]), boxes[:, SWAPPED]
    may_be_swapped, kept = (
        is_missed & (np.abs(swapped[:, 1::2]) <= 90).all(axis=1),
        boxes[~is_missed],
    )
    if len(kept):  # a map's tiles adjoin, and a world's items are too many to place twice
        around = np.append(kept[:, :2].min(axis=0), kept[:, 2:].max(axis=0))
        may_be_swapped &= touching(swapped, tuple(_grown(around, _SEAM)))
    suspects = np.flatnonzero(may_be_swapped)
    if not len(suspects) or (is_met := _meeting(ground, swapped[suspects], 0)) is None:
        return
    for at in suspects[is_met]:
        if not (shared_parts(swapped[at], kept) > 0.5).any():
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


def _pixel_degrees(grid: Grid) -> float:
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
