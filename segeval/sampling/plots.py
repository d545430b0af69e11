"""Plots: polygons, or clusters of points, that were each drawn as one sampling unit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number
from segeval.formats.tables.design import CLUSTER
from segeval.formats.tables.points import Samples
from segeval.geo.crs import reproject
from segeval.geo.grid import Grid
from segeval.geo.shapes import shapely
from segeval.inputs.scene import Scene
from segeval.measures.points import place_points
from segeval.model.legend import folded
from segeval.notes import Note
from segeval.text import plural

_MOST_PIXELS = 4_000_000


def as_label(cell: object) -> int | str | None:
    """A number if it spells one, so that 10, 10.0 and '10' are the same."""
    number = as_number(cell)
    if cell is None or number is not None:
        return number
    return str(cell).strip()


def as_groups(cells: Sequence[object]) -> list[Any]:
    """Typed names of zones or plots. Those that differ only in case or spacing are the first's."""
    spellings: dict[str, int | str | None] = {}
    labels = map(as_label, cells)
    return [own if own is None else spellings.setdefault(folded(str(own)), own) for own in labels]


def pixels_of_polygons(samples: Samples, scenes: Sequence[Scene]) -> Samples:
    """A point at each pixel centre of each polygon. A polygon that has none keeps one point."""
    assert samples.polygons is not None
    geos, found, room = shapely(), [], float(_MOST_PIXELS)
    numbers = np.maximum(place_points(scenes, samples.x, samples.y, samples.crs).scene, 0)
    for at, polygon in enumerate(samples.polygons):
        grid = scenes[numbers[at]].image.grid
        shape = _in_pixels(polygon, grid, samples.crs)
        room -= shape.area
        if room < 0:
            raise InputError(
                f"The plots of {samples.name} cover over {_MOST_PIXELS:,} pixels, which is the "
                "limit. For a reference that is no sample, use segeval evaluate."
            )
        cols, rows = np.hstack([np.empty((2, 0)), *map(_centres_in, geos.get_parts(shape))])
        x, y = grid.to_world(cols, rows)
        places = reproject(x, y, grid.crs, samples.crs)
        found.append(np.array(places if len(cols) else [[samples.x[at]], [samples.y[at]]]))
    owners = np.repeat(np.arange(len(found)), [places.shape[1] for places in found])
    fields = {CLUSTER: samples.ids} | samples.fields
    return replace(samples, fields=fields).spread(owners, *np.hstack(found))


def _in_pixels(polygon: Any, grid: Grid, crs: str | None) -> Any:
    """It is empty if it has no place in the grid's CRS."""

    def located(corners: Floats) -> Floats:
        return np.column_stack(grid.locate(corners[:, 0], corners[:, 1], crs))

    geos = shapely()
    polygon = geos.segmentize(polygon, max(polygon.length / 64, 1e-9))  # edges bend in another CRS
    has_place = np.isfinite(located(geos.get_coordinates(polygon))).all()
    return geos.transform(polygon, located) if has_place else geos.Polygon()


def _centres_in(shape: Any) -> Floats:
    """Columns and rows. A centre on an edge goes to one side, so that no two plots share it."""
    if not shape.area:
        return np.empty((2, 0))
    left, top, right, bottom = np.floor(shape.bounds)
    cols, found = np.arange(left, right + 1) + 0.5, []
    shapely().prepare(shape)
    for row in np.arange(top, bottom + 1) + 0.5:
        inside = cols[shapely().contains_xy(shape, cols + 1e-6, row + 1e-6)]
        found.append([inside, np.full(len(inside), row)])
    return np.hstack(found)


def plots_of(samples: Samples) -> Column | None:
    """Each point's plot, numbered from 0, or None if each point was drawn alone."""
    if CLUSTER not in samples.fields:
        return None
    labels, numbers = as_groups(samples.fields[CLUSTER]), dict[Any, int]()
    if lost := [at for at, label in enumerate(labels) if label is None]:
        raise InputError(f"Point {samples.named(lost)} has no plot.")
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def strata_by_plot(
    strata: list[Any], plots: Column, samples: Samples, notes: list[Note], *, are_stated: bool
) -> list[Any]:
    """Give a plot's points its stratum. Where a raster gives several, that is its centre's."""
    known = np.array([stratum is not None for stratum in strata])
    distance = np.zeros(len(plots))
    for axis in (samples.x, samples.y) if len(samples.x) else ():
        distance += (axis - (np.bincount(plots, axis) / np.bincount(plots))[plots]) ** 2
    order = np.lexsort((distance, ~known, plots))
    centres = order[np.flatnonzero(np.diff(plots[order], prepend=-1))]
    by_plot = [strata[centre] for centre in centres[plots].tolist()]
    if not (mixed := [at for at in np.flatnonzero(known).tolist() if strata[at] != by_plot[at]]):
        return by_plot
    if are_stated or not len(samples.x):
        raise InputError(
            f"A plot is drawn in one stratum, and point {samples.named(mixed)} is in another than "
            "the rest of its plot. Name each plot's with --strata-field, or pass --design simple."
        )
    text = (
        f"{plural(len(set(plots[mixed])), 'plot')} of {len(centres):,} span several strata, "
        "and each is taken to be drawn in the stratum at its centre."
    )
    remedy = "If they were drawn otherwise, pass --strata-field or --design simple."
    notes.append(Note("mixed plots", text, remedy))
    return by_plot
