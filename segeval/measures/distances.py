"""How far each class's edge lies from the other side's, in each image or volume as a whole."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.geo.grid import Grid
from segeval.geo.voxels import distance_spacing, distance_unit
from segeval.inputs.plan import ScanPlan
from segeval.kernels.distances import (
    GAP,
    INSIDE,
    OUTSIDE,
    NearestVoxels,
    classify_faces,
    edge_voxels,
)
from segeval.measures.class_sets import ClassSet, Unions, class_sets, scored_pairs
from segeval.measures.rows import Rows, concat_rows
from segeval.model.markers import IGNORED, NO_ZONE
from segeval.model.spatial import Spatial
from segeval.model.table import Table
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow

_SLACK = 1 + 1e-6  # headers hold a spacing in 32 bits, so a distance of T may come out just over it


class ImageDistances(NamedTuple):
    """The amounts of one set's row. They are summed over images, and divided by `images`."""

    hausdorff: float
    hd95: float
    hd95_pooled: float
    assd: float
    surface_dice: float
    one_sided: int = 0
    images: int = 1

    @classmethod
    def of_one_side(cls, diagonal: float) -> ImageDistances:
        return cls(diagonal, diagonal, diagonal, diagonal, surface_dice=0, one_sided=1)

    @classmethod
    def between(cls, directions: Sequence[Floats], tolerance: float) -> ImageDistances:
        both = np.concatenate(directions)
        within = np.count_nonzero(both <= tolerance * _SLACK) / len(both)
        directed = max(_percentile_95(own) for own in directions if len(own))
        return cls(both.max(), directed, _percentile_95(both), both.mean(), float(within))


def _percentile_95(distances: Floats) -> float:
    """As `np.percentile` gives it, in a fraction of the time where most values are equal."""
    ordered, (below, share) = np.sort(distances), divmod(0.95 * (len(distances) - 1), 1)
    low, high = ordered[[int(below), math.ceil(below + share)]]
    return float(low + (high - low) * share)


class _Edge(NamedTuple):
    """The ascending places of a set's edge, and of all voxels at which it may have one.

    A wide gap may hide an edge. Nothing is measured from there, but the other side may match it.
    """

    seen: Column
    possible: Column


class _Edges:
    """The voxels of one side that lie on the edge of any of some sets."""

    def __init__(
        self, labels: LabelWindow, grid: Grid, sets: Sequence[ClassSet], unscored: Column | None
    ) -> None:
        self._book, self._has_gaps = labels.book, unscored is not None
        gap = len(labels.book)  # the index that marking adds
        self._values = np.ascontiguousarray(labels.marked(unscored, IGNORED).index)
        self._values = self._values.reshape(_shape_of(grid))
        every = ClassSet(frozenset().union(*(own.codes for own in sets)))
        places = edge_voxels(self._values, np.append(every.holds(self._book), False))
        found = self._values.ravel()[places]
        order = np.argsort(found, kind="stable")
        self._places, self._starts = places[order], np.searchsorted(found[order], range(gap + 1))

    def of(self, wanted: ClassSet) -> _Edge:
        is_inside = wanted.holds(self._book)
        parts = [
            self._places[self._starts[n] : self._starts[n + 1]] for n in is_inside.nonzero()[0]
        ]
        if len(parts) == 1 and not self._has_gaps:
            return _Edge(parts[0], parts[0])
        places = np.sort(np.concatenate([self._places[:0], *parts]))
        kinds = np.append(np.where(is_inside, INSIDE, OUTSIDE), GAP)
        beyond = classify_faces(self._values, places, kinds)
        return _Edge(places[beyond == OUTSIDE], places[beyond != INSIDE])


def _shape_of(grid: Grid) -> tuple[int, int, int]:
    """An image's rows stand as slices, since the kernel holds a table as large as one slice."""
    depth, height, width = grid.voxels
    return (depth, height, width) if depth > 1 else (height, 1, width)


@dataclass(frozen=True)
class Distances(Measurement[Rows]):
    """A row for each image and each class or union that either side has in it."""

    tile: int | None
    spatial: Spatial
    unions: Unions
    tolerances: Mapping[int, float]

    @property
    def needs_whole_images(self) -> bool:
        return True

    def measure(self, window: SceneWindow) -> Rows:
        grid, by_map = window.scene.image.grid, list(scored_pairs(window, self.tile))
        present = {code for pairs in by_map for code in pairs.classes}
        classes = tuple(sorted(present - {0} if grid.depth else present))
        sets, spacing = class_sets(classes, self.unions), distance_spacing(grid)
        diagonal = math.hypot(*np.multiply(grid.voxels[-len(spacing) :], spacing))
        steps = spacing if grid.depth > 1 else (spacing[-2], spacing[-2], spacing[-1])
        nearest = NearestVoxels(_shape_of(grid), steps)
        unscored = window.reasons < 0 if by_map[0].has_unscored else None
        reference = _Edges(window.reference, grid, sets, unscored)
        found: dict[tuple[int, int, int], ImageDistances] = {}
        for map, (pairs, labels) in enumerate(zip(by_map, window.predicted, strict=True)):
            predicted = _Edges(labels, grid, sets, unscored)
            for own in sets:
                key, sides = (map, own.label, own.union), pairs.sides_with(own)
                ours, theirs = reference.of(own), predicted.of(own)
                if sides == 1:  # to leave it out would reward a model for missing an organ
                    found[key] = ImageDistances.of_one_side(diagonal)
                elif (
                    len(ours.possible)
                    and len(theirs.possible)
                    and len(ours.seen) + len(theirs.seen)
                ):
                    both = (
                        nearest.distances(start.seen, end.possible)
                        for start, end in ((ours, theirs), (theirs, ours))
                    )
                    found[key] = ImageDistances.between(list(both), self._tolerance(own, grid))
        return Rows(_as_table(found, window.image), classes)

    def merge(self, parts: Sequence[Rows]) -> Rows:
        return concat_rows(parts).summed()

    def _tolerance(self, wanted: ClassSet, grid: Grid) -> float:
        """A union has its classes' own tolerance only if they all have the same."""
        own, *others = {self.tolerances.get(code) for code in wanted.codes}
        return self.spatial.width("boundary_tolerance", grid) if own is None or others else own


def _as_table(found: Mapping[tuple[int, int, int], ImageDistances], image: int) -> Table:
    """From the distances by map, class and union."""
    map, label, union = np.array(list(found), np.int64).reshape(-1, 3).T
    columns = np.array(list(found.values()), float).reshape(-1, len(ImageDistances._fields)).T
    amounts = dict(zip(ImageDistances._fields, columns, strict=True))
    amounts |= {name: amounts[name].astype(np.int64) for name in ("one_sided", "images")}
    place = {"grain": 0, "image": image, "row": 0, "col": 0, "zone": NO_ZONE}
    keys = {"reference": label, "predicted": label, "union": union}
    return Table({"map": map}, amounts).with_keys(**place, **keys)


def measurement(tile: int | None, plan: ScanPlan) -> Distances:
    spatial, first = plan.request.rules.spatial, plan.scenes[0]
    if first.zones:
        raise InputError(
            "--distances are of whole images, so they have no meaning with --zones. Drop one of "
            "them."
        )
    for scene in plan.scenes:
        grid = scene.image.grid
        distance_spacing(grid, scene.name)
        if distance_unit(grid) != distance_unit(first.image.grid):
            raise InputError(
                f"Distances would be in {distance_unit(first.image.grid)} in {first.name}, and in "
                f"{distance_unit(grid)} in {scene.name}. Score them apart."
            )
        if "boundary" in spatial.measures and distance_unit(grid) != "pixels":
            raise InputError(
                f"--boundary measures in pixels, and --distances here in {distance_unit(grid)}, so "
                "one tolerance cannot serve both. Run them one after the other."
            )
    return Distances(tile, spatial, tuple(plan.legend.unions.values()), plan.legend.tolerances)
