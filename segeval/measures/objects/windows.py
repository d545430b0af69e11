"""The objects in one window, and the pixels that those of a map share with the reference's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.formats.instances import Instances
from segeval.kernels.components import CommonRuns, Runs, find_runs, link_runs, overlaps, parts_of
from segeval.measures.classes import classes_of, core_zones, is_all_scored, is_void
from segeval.measures.objects.joining import BOTTOM, LEFT, NO_RIMS, RIGHT, TOP
from segeval.measures.rows import Rows, concat_rows, in_common, zone_labels
from segeval.model.markers import IGNORED, MISSING, REFERENCE_NODATA, first_reason
from segeval.model.table import Table, concat
from segeval.scan.labels import LabelWindow, compact
from segeval.scan.scene_window import SceneWindow, missing_predictions


class WindowObjects(NamedTuple):
    """By the window's own rows and columns, so that they hold wherever its pixels recur.

    Each map has its own copy of the reference's objects. The tables are as in `Pending`.
    """

    objects: Rows
    pairs: Table
    rims: Table

    def __len__(self) -> int:
        return len(self.objects) + len(self.pairs) + len(self.rims)

    @property
    def labels(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.objects.classes, self.objects.zones

    @classmethod
    def of(cls, window: SceneWindow, *, by_id: bool) -> WindowObjects:
        parts, pairs, rims, before = [], [], [], 0
        for map, (truth, guess) in enumerate(sides_of(window, by_id=by_id)):
            ours, theirs, shared = shared_pixels(truth, guess)
            keys = {"reference": before + ours, "predicted": before + len(truth.objects) + theirs}
            pairs.append(Table(keys, {"shared": shared}).summed())
            for number, side in enumerate((truth, guess)):
                own = (side.with_ids() if by_id else side.objects).with_keys(map=map, side=number)
                parts.append(Rows(own.with_keys(zone=0), side.classes))
                rim = side.rims.with_keys(patch=before + side.rims["patch"])
                rims.append(rim.with_keys(map=map, side=number))
                before += len(own)
        objects = concat_rows(parts)
        table, zones = objects.table, core_zones(window)
        at_first = zones.index[table["row"], table["col"]] if zones else table.keys["row"]
        table = table.with_keys(zone=zone_labels(zones.book if zones else None, at_first))
        rows = Rows(table, objects.classes, zones.book.classes if zones else ())
        return cls(rows, concat(pairs), concat(rims))


class Side(NamedTuple):
    """The objects of the reference or of a map in a window.

    Attributes:
        scored: The runs of scored pixels, each with its patch or its index of the `instances`.
        objects: Each one's class, first scored pixel, scored `size`, and pixels on `void`.
        rims: The stretches of patches along the window's sides.
    """

    scored: Runs
    objects: Table
    classes: tuple[int, ...]
    rims: Table = NO_RIMS
    instances: Instances | None = None

    def holders(self, pieces: Column) -> tuple[Column | slice, Column]:
        """For each object that one of these pieces of `scored` is in: which, and the object."""
        return self.instances.holders(pieces) if self.instances else (slice(None), pieces)

    def with_ids(self) -> Table:
        ids = self.instances.ids if self.instances else np.zeros(len(self.objects), np.int64)
        return self.objects.with_keys(has_id=int(self.instances is not None), id=ids)


def shared_pixels(truth: Side, guess: Side) -> tuple[Column, Column, Column]:
    """An object of each side, and pixels that they share, if they have one class. Pairs recur."""
    if not (truth.instances or guess.instances):
        ours, theirs, shared = overlaps(truth.scored, guess.scored).T
        return ours, theirs, shared.astype(np.int64)
    # A piece may lie in objects of several classes, so classes are compared afterwards.
    runs = (
        own._replace(labels=np.ones(len(own.labels), np.uint8))
        for own in (truth.scored, guess.scored)
    )
    ours, theirs, shared = overlaps(*runs).T
    rows, ours = truth.holders(ours)
    theirs, shared = theirs[rows], shared[rows]
    rows, theirs = guess.holders(theirs)
    ours, shared = ours[rows], shared[rows]
    our_labels = truth.objects.relabelled(truth.classes, guess.classes, "reference")["reference"]
    is_alike = (our_labels[ours] == guess.objects["reference"][theirs]) & (our_labels[ours] >= 0)
    return ours[is_alike], theirs[is_alike], shared[is_alike].astype(np.int64)


def sides_of(window: SceneWindow, *, by_id: bool) -> Iterator[tuple[Side, Side]]:
    """The reference and the map, for each map."""
    instances = window.reference.instances
    if by_id or (instances and instances.is_crowd.any()) or not is_all_scored(window):
        return _by_common_runs(window, by_id=by_id)
    classes, reference, predicted = classes_of(window)
    truth = _patches(window, classes, find_runs(reference.core))
    return ((truth, _patches(window, classes, find_runs(own.core))) for own in predicted)


def _by_common_runs(window: SceneWindow, *, by_id: bool) -> Iterator[tuple[Side, Side]]:
    """A map's objects run on over void, as in Kirillov et al. 2019, and nodata cuts no patch.

    Where one side has no data, the other's classes join its patches, but add nothing to their size.
    """
    layers = [window.reference, *window.predicted]
    of_instances = [own.instances.indices for own in layers if own.instances]
    # From here on, an array has a value for each run, since those are far fewer than pixels.
    runs = CommonRuns.of([*(own.index for own in layers), *of_instances])
    layers = [own.picked(runs.values) for own in layers]
    every, positions = in_common(*(own.book for own in layers))
    tables, classes = compact(layers, positions, every)
    reference, *predicted = (table[own.index] for own, table in zip(layers, tables, strict=True))
    reasons = first_reason(layers[0].book.labels[layers[0].index], missing_predictions(layers[1:]))
    if instances := layers[0].instances:
        in_crowd = instances.is_crowd[instances.indices]
        reasons, reference = (
            np.where(in_crowd & (reasons == 0), IGNORED, reasons),
            reference * ~in_crowd,
        )
    is_scored, void, is_missing = reasons == 0, is_void(reasons), np.isin(reasons, MISSING[1:])

    def side(layer: LabelWindow, labels: Column, on_void: Column | None = None) -> Side:
        if by_id and layer.instances:
            return _instances(layer, runs, is_scored, on_void)
        lost = None if on_void is None else runs.labelled(labels * on_void)
        return _patches(
            window, classes, runs.labelled(labels), runs.labelled(labels * is_scored), lost
        )

    for layer, own in zip(layers[1:], predicted, strict=True):
        truth = np.where(reasons == REFERENCE_NODATA, own, reference)
        guess = np.where(is_missing, reference, own * (is_scored | void))
        yield side(layers[0], truth), side(layer, guess, void)


def _instances(
    layer: LabelWindow, runs: CommonRuns, is_scored: Column, void: Column | None
) -> Side:
    """The layer has a value for each of the `runs`."""
    assert layer.instances is not None
    instances, index = layer.instances, layer.instances.indices.astype(np.int32)
    pieces, total = len(instances.starts) - 1, len(instances.ids)
    scored = runs.labelled((index + 1) * (is_scored & (np.diff(instances.starts) > 0)[index]))
    scored = scored._replace(patches=scored.labels - 1)
    piece, holder = instances.holders(np.arange(pieces))

    def of_objects(by_piece: Column) -> Column:
        return np.bincount(holder, by_piece[piece], total).astype(np.int64)

    on_void: Column = np.zeros(pieces)
    if void is not None:
        on_void = np.bincount(index[void], (runs.stops - runs.starts)[void], pieces)
    beyond = np.iinfo(np.int32).max
    by_piece, first = np.full(pieces, beyond, np.int32), np.full(total, beyond, np.int32)
    np.minimum.at(by_piece, scored.patches, scored.starts)
    np.minimum.at(first, holder, by_piece[piece])
    codes, position = np.unique(instances.codes, return_inverse=True)
    book = layer.layer.decoder.codebook(codes, None)
    labels = book.labels[position]
    # One whose class is ignored is no object.
    sizes = {"size": of_objects(scored.sizes(pieces)) * (labels >= 0), "void": of_objects(on_void)}
    objects = _objects(np.where(first < beyond, first, 0), runs.stride, labels, sizes)
    return Side(scored, objects, book.classes, instances=instances)


def _patches(
    window: SceneWindow,
    classes: tuple[int, ...],
    runs: Runs,
    scored: Runs | None = None,
    void: Runs | None = None,
) -> Side:
    """`scored` and `void` are parts of the `runs`. By default, all of those are scored."""
    grid = window.scene.image.grid
    link_runs(runs, grid.voxels[1] if grid.depth else 0)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(runs.patches), prepend=-1))
    starts, labels = runs.starts[firsts], runs.labels[firsts].astype(np.int16) - 1
    on_void = np.zeros(len(firsts), np.int64)
    if scored is None:
        scored = runs
    else:
        scored = parts_of(runs, scored)
        numbers, first_runs = np.unique(scored.patches, return_index=True)
        starts[numbers] = scored.starts[first_runs]
    if void is not None:
        on_void = parts_of(runs, void).sizes(len(firsts))
    sizes = {"size": scored.sizes(len(firsts)), "void": on_void}
    rims = concat(list(_rims(runs, window.core.height)))
    return Side(scored, _objects(starts, runs.stride, labels, sizes), classes, rims)


def _objects(firsts: Column, stride: int, labels: Column, sizes: dict[str, Column]) -> Table:
    row, col = np.divmod(firsts, stride)
    return Table({"row": row, "col": col, "reference": labels, "predicted": labels}, sizes)


def _rims(runs: Runs, height: int) -> Iterator[Table]:
    def stretches(rim: int, patch: Column, start: Column, stop: Column) -> Table:
        return Table({"patch": patch}, {"start": start, "stop": stop}).with_keys(rim=rim)

    row_starts = np.arange(height + 1, dtype=np.int32) * runs.stride
    first_runs = np.searchsorted(runs.starts, row_starts)
    for rim, row in ((TOP, 0), (BOTTOM, height - 1)):
        own, origin = slice(*first_runs[row : row + 2]), row_starts[row]
        yield stretches(rim, runs.patches[own], runs.starts[own] - origin, runs.stops[own] - origin)
    rows = np.flatnonzero(np.diff(first_runs))
    leftmost, rightmost = first_runs[rows], first_runs[rows + 1] - 1
    for rim, run, touches in (
        (LEFT, leftmost, runs.starts[leftmost] == row_starts[rows]),
        (RIGHT, rightmost, runs.stops[rightmost] == row_starts[rows + 1] - 1),
    ):
        at, patch = rows[touches], runs.patches[run[touches]]
        starts = np.flatnonzero((np.diff(at, prepend=-2) > 1) | (np.diff(patch, prepend=-1) != 0))
        ends = np.append(starts[1:], len(at))[: len(starts)] - 1
        yield stretches(rim, patch[starts], at[starts], at[ends] + 1)
