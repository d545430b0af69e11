"""What was drawn, and from where: points or plots, and the strata of the sampling frame."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import Sizes
from segeval.errors import InputError
from segeval.formats.tables.design import CLUSTER, DESIGN_COLUMN, DrawnPoint
from segeval.formats.tables.points import Samples
from segeval.geo.crs import reproject
from segeval.geo.grid import Grid
from segeval.geo.shapes import shapely
from segeval.inputs.scene import Scene
from segeval.measures.points import place_points
from segeval.model.legend import covers_of
from segeval.notes import Note
from segeval.sampling.labelled import SampledMap, as_groups
from segeval.text import plural

OTHER_STRATA = "recorded strata"  # the kind of a note
WHOLE_MAP = "all"  # the one stratum of a simple random sample
_MOST_PIXELS = 4_000_000


@dataclass(frozen=True)
class Frame:
    """Each point's stratum, and each stratum's size. With no raster there are no sizes.

    Attributes:
        pixel_hectares: The ground area of each point's pixel, or None without a CRS.
        classes_in: Pairs of a stratum and a class that the first map is known to have there.
        are_classes: Whether the strata are the first map's classes.
        are_sized: Whether the sizes are those of these strata. If not, only their sums tell.
        is_first_map: Whether it is what the first map classifies, and no more.
        drawn_pixels: What tells each point's pixel from the others, if that is known.
        is_by_zone: Whether the points were drawn in zones, so that each stratum lies in one.
    """

    strata: list[Any]
    pixels: Sizes = field(default_factory=dict)
    hectares: Sizes = field(default_factory=dict)
    pixel_hectares: Floats | None = None
    classes_in: Sequence[tuple[Any, int]] = ()
    are_classes: bool = False
    are_sized: bool = True
    is_first_map: bool = True
    drawn_pixels: Column | None = None
    is_by_zone: bool = False

    @classmethod
    def of_classes(cls, map: SampledMap) -> Frame:
        pixels, hectares = map.sizes.by_class()
        pairs = [(code, code) for code in pixels]
        return cls(
            map.predicted,
            pixels,
            hectares,
            map.pixel_hectares,
            pairs,
            are_classes=True,
            drawn_pixels=map.pixels,
        )

    @classmethod
    def of_zones(cls, map: SampledMap) -> Frame:
        """From the map as it was read with the strata for its zones."""
        pixels, hectares = map.sizes.by_zone()
        if None in pixels:
            raise InputError(
                f"The strata leave out {plural(int(pixels[None]), 'pixel')} of the map, and each "
                "pixel needs a stratum. Extend --strata over them, or leave them out with --mask."
            )
        return cls(
            map.zones or [],
            pixels,
            hectares,
            map.pixel_hectares,
            list(map.sizes.pixels),
            drawn_pixels=map.pixels,
        )

    @property
    def is_whole(self) -> bool:
        return set(self.strata) == {WHOLE_MAP} and self.are_sized

    def whole(self) -> Frame:
        """The same ground as one stratum."""
        pixels, hectares = (
            {WHOLE_MAP: sum(own.values())} if own else {} for own in (self.pixels, self.hectares)
        )
        classes_in = [(WHOLE_MAP, code) for _, code in self.classes_in]
        return replace(
            self,
            strata=[WHOLE_MAP] * len(self.strata),
            pixels=pixels,
            hectares=hectares,
            classes_in=classes_in,
            are_classes=False,
        )

    def with_strata(self, strata: list[Any]) -> Frame:
        """The same ground in strata that the points name."""
        return replace(self, strata=strata, classes_in=(), are_classes=False, are_sized=False)


def drawn_frame(samples: Samples, map: SampledMap, notes: list[Note]) -> Frame:
    """The frame that drawn points record. If that is this very map, its own scan serves."""
    assert samples.drawn is not None
    if samples.drawn[0].zone:
        return _frame_by_zone(samples, samples.drawn, map)
    is_simple = not samples.drawn[0].strata
    strata = [WHOLE_MAP if is_simple else point.stratum for point in samples.drawn]
    pixels, hectares = _recorded_sizes(strata, samples.drawn, samples.name)
    own = Frame.of_classes(map).whole() if is_simple else Frame.of_classes(map)
    pairs = enumerate(zip(strata, own.strata, map.predicted, strict=True))
    others = [at for at, (drawn, found, code) in pairs if drawn != found or code is None]
    ignored = map.legend.ignore  # such a stratum is no part of the population any more
    kept = {stratum: size for stratum, size in pixels.items() if stratum not in ignored}
    if own.pixels == kept and all(strata[at] in ignored for at in others):
        return own
    is_elsewhere = any(map.predicted[at] is not None for at in others)
    if own.pixels == pixels and len(pixels) > 1 and is_elsewhere:
        text = (
            "Some points now lie on another class than they were drawn in "
            f"({samples.named(others)}). Each keeps its weight, and is scored where it lies."
        )
        notes.append(
            Note("moved points", text, "Check that their coordinates were not moved or rounded.")
        )
    elif map.sizes.pixels and is_elsewhere:
        text = (
            f"the points were drawn from other strata than the classes of {map.name}, so they are "
            "weighted by the strata that they record."
        )
        remedy = "If you drew them with a --predicted-recode, give that here too."
        if map.merges_classes or covers_of(map.legend):
            remedy = ""
        notes.append(Note(OTHER_STRATA, text, remedy, scope=samples.name))
    areas = np.array([point.pixel_hectares for point in samples.drawn]) if hectares else None
    are_classes = not (is_simple or is_elsewhere)
    return Frame(
        strata,
        pixels,
        hectares,
        areas,
        are_classes=are_classes,
        is_first_map=False,
        drawn_pixels=samples.places,
    )


def _frame_by_zone(samples: Samples, drawn: Sequence[DrawnPoint], map: SampledMap) -> Frame:
    pixels, hectares = _recorded_sizes(
        [(own.zone, own.stratum) for own in drawn], drawn, samples.name
    )
    name = {(zone, code): f"class {code} in zone {zone}" for zone, code in pixels}
    by_class = Counter[int]()
    for (_, code), size in pixels.items():
        by_class[code] += int(size)
    is_same_map = by_class == map.sizes.by_class()[0] and map.predicted == [
        own.stratum for own in drawn
    ]
    return Frame(
        [name[own.zone, own.stratum] for own in drawn],
        {name[key]: size for key, size in pixels.items()},
        {name[key]: size for key, size in hectares.items()},
        np.array([own.pixel_hectares for own in drawn]) if hectares else None,
        classes_in=[(name[key], key[1]) for key in pixels if is_same_map],
        is_first_map=False,
        drawn_pixels=samples.places,
        is_by_zone=True,
    )


def _recorded_sizes(
    strata: list[Any], points: Sequence[DrawnPoint], source: str
) -> tuple[Sizes, Sizes]:
    by_stratum = dict(sorted(dict(zip(strata, points, strict=True)).items()))
    pairs = zip(strata, points, strict=True)
    if any(
        (own.strata, own.pixels) != (points[0].strata, by_stratum[stratum].pixels)
        for stratum, own in pairs
    ):
        raise InputError(
            f"{source} holds points that were drawn from different maps or strata, as its column "
            f"'{DESIGN_COLUMN}' shows. Estimate from each sample alone."
        )
    if len(by_stratum) < points[0].strata:
        raise InputError(
            f"{source} was drawn from {points[0].strata} strata, and has points of only "
            f"{len(by_stratum)}. Put the missing rows back, as every stratum needs labelled points."
        )
    hectares = {
        key: own.hectares for key, own in by_stratum.items() if not math.isnan(own.hectares)
    }
    return {key: own.pixels for key, own in by_stratum.items()}, hectares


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
                "limit. If the polygons are a full reference and not a sample, use segeval "
                "evaluate."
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
        raise InputError(
            f"Point {samples.named(lost)} has no plot. Fill in its cell in the column of "
            "--cluster-field."
        )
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
            f"Point {samples.named(mixed)} is in another stratum than the rest of its plot, but a "
            "plot is drawn in one stratum. Give each plot's stratum in a column as --strata-field, "
            "or give --design simple."
        )
    text = (
        f"{plural(len(set(plots[mixed])), 'plot')} of {len(centres):,} span several strata, "
        "and each is taken to be drawn in the stratum at its centre."
    )
    remedy = "If they were drawn otherwise, pass --strata-field or --design simple."
    notes.append(Note("mixed plots", text, remedy))
    return by_plot
