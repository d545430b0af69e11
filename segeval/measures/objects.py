"""Objects, which are the 8- or 26-connected patches of a class, and which of them match.

Each window gives its patches. Those that windows have cut are joined, and each is counted as soon
as its fate is known. Only the patches that may still grow, or still match one that may, are kept.
So memory follows the length of the seams that are open, and not the number of objects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.inputs.plan import ScanPlan
from segeval.kernels.components import (
    CommonRuns,
    Runs,
    components,
    find_runs,
    link_runs,
    overlaps,
    parts_of,
)
from segeval.measures.classes import classes_of, core_zones, is_all_scored, is_void
from segeval.measures.rows import Rows, concat_rows, in_common, units_of_cells, zone_labels
from segeval.model.data import KEYS
from segeval.model.markers import MISSING, REFERENCE_NODATA, first_reason
from segeval.model.spatial import IOU_UNIT
from segeval.model.table import Table, concat, sum_by
from segeval.scan.labels import compact
from segeval.scan.scene_window import Measurement, SceneWindow, missing_predictions

_TOP, _BOTTOM, _LEFT, _RIGHT = range(4)
_WINDOWS_OF_A_SCENE = 2**32
_NO_SCORED_PIXEL = np.iinfo(np.int64).max  # so any other part of the patch comes first


@dataclass(frozen=True)
class Patches:
    """What is known of the objects in some consecutive windows.

    Attributes:
        patches: Those not yet counted: `side` (0 for the reference), class, `size` in scored
            pixels, pixels on `void`, and the place and the unit of the `first` scored pixel.
        pairs: The pixels that two `patches` have `shared`, by their positions.
        rims: Stretches where a `patch` lies along a seam, with the numbers of the `earliest` and
            the `latest` window that they touch. A `line` between columns is negative.
        windows: The numbers of the first and the last window.
        counts: The objects that are counted already.
    """

    patches: Rows
    pairs: Table
    rims: Table
    windows: tuple[int, int]
    counts: tuple[Rows, ...] = ()

    def __len__(self) -> int:
        return len(self.patches) + len(self.pairs) + len(self.rims) + sum(map(len, self.counts))


def joined(parts: Sequence[Patches]) -> Patches:
    """The patches of consecutive windows, in which those that touch are one."""
    starts = np.cumsum([0, *(len(part.patches) for part in parts)])
    pairs = concat(
        [
            own.pairs.with_keys(**{side: own.pairs[side] + start for side in own.pairs.keys})
            for own, start in zip(parts, starts, strict=False)
        ]
    )
    rims = concat(
        [
            own.rims.with_keys(patch=own.rims["patch"] + n)
            for own, n in zip(parts, starts, strict=False)
        ]
    )
    patches = concat_rows([part.patches for part in parts])
    table, (ours, theirs) = patches.table, _touching(rims)
    is_alike = table["reference"][ours] == table["reference"][theirs]
    whole = components(len(table), ours[is_alike], theirs[is_alike])

    by_first = np.lexsort((table["first"], whole))
    heads = table.where(by_first[np.flatnonzero(np.diff(whole[by_first], prepend=-1))])
    sizes = {name: sum_by(whole, table[name], len(heads)) for name in ("size", "void")}
    first, last = min(own.windows[0] for own in parts), max(own.windows[1] for own in parts)
    is_open = (rims["earliest"] < first) | (rims["latest"] > last)
    return Patches(
        replace(patches, table=Table(heads.keys, heads.amounts | sizes)),
        _renumbered(pairs, whole, *pairs.keys).summed(),
        _renumbered(rims.where(is_open), whole, "patch"),
        (first, last),
        tuple(rows for part in parts for rows in part.counts),
    )


def settled(state: Patches, least: int) -> Patches:
    """Count the patches whose fate is known, and keep the rest. Those under `least` are dropped."""
    table, pairs = state.patches.table, state.pairs
    size, is_whole = table["size"], np.ones(len(table), bool)
    is_whole[state.rims["patch"]] = False
    is_object = size >= least
    ours, theirs, shared = pairs["reference"], pairs["predicted"], pairs["shared"]
    union = size[ours] + size[theirs] - shared
    is_sure = is_whole & is_object
    matches = is_sure[ours] & is_sure[theirs] & (2 * shared > union)
    is_matched = np.zeros(len(table), bool)
    is_matched[ours[matches]] = is_matched[theirs[matches]] = True

    def rules_out(whole: Column, other: Column) -> Column:
        """A whole patch can match neither one that is twice its size, nor a second one."""
        is_lost = is_whole[other] | (size[other] >= 2 * size[whole]) | is_matched[whole]
        return np.asarray(is_whole[whole] & (is_lost | ~is_object[whole]))

    pairs = pairs.where(~rules_out(ours, theirs) & ~rules_out(theirs, ours))
    is_kept = ~is_whole
    is_kept[pairs["reference"]] = is_kept[pairs["predicted"]] = True

    # Sums of floats would depend on their order. An IoU over 0.5 is exactly two whole numbers.
    iou = np.zeros(len(table), np.int64)
    iou[ours[matches]] = shared[matches] / union[matches] * IOU_UNIT**2
    is_true = table["side"] == 0
    amounts = {"found": is_matched, "missed": is_true & ~is_matched, "false": ~is_true}
    amounts |= dict(zip(("iou_high", "iou_low"), np.divmod(iou, IOU_UNIT), strict=True))
    # An object that lies mostly on void is not known to be false. Kirillov et al. 2019.
    is_false = ~is_matched & (table["void"] <= size)
    is_counted = ~is_kept & is_object & (is_true | is_false)
    rows = Table(table.keys, amounts).where(is_counted).with_keys(grain=0)
    rows = Table(rows.keys, {name: own.astype(np.int64) for name, own in rows.amounts.items()})
    position = np.cumsum(is_kept) - 1
    return Patches(
        replace(state.patches, table=table.where(is_kept)),
        _renumbered(pairs, position, *pairs.keys),
        _renumbered(state.rims, position, "patch"),
        state.windows,
        (concat_rows([*state.counts, replace(state.patches, table=rows.summed(*KEYS))]).summed(),),
    )


def _renumbered(table: Table, numbers: Column, *columns: str) -> Table:
    return table.with_keys(**{name: numbers[table[name]] for name in columns})


def _touching(rims: Table) -> tuple[Column, Column]:
    """The patches that face each other across a seam, or meet at a corner there."""
    seams = np.column_stack([rims[name] for name in ("scene", "map", "side", "line")])
    seam = np.unique(seams, axis=0, return_inverse=True)[1].ravel()
    # Lay all the seams end to end, with gaps that no corner reaches across.
    start, stop = (
        seam * (rims["stop"].max(initial=0) + 2) + rims[end] for end in ("start", "stop")
    )
    order = np.argsort(start)
    before, after = (order[rims["is_after"][order] == side] for side in (0, 1))
    first = np.searchsorted(stop[after], start[before])
    numbers = np.searchsorted(start[after], stop[before], "right") - first
    partners = np.arange(numbers.sum()) + np.repeat(first - np.cumsum(numbers) + numbers, numbers)
    return rims["patch"][np.repeat(before, numbers)], rims["patch"][after[partners]]


@dataclass(frozen=True)
class Objects(Measurement[Patches]):
    """Once all windows are merged, `counts` has the objects by map, unit and class."""

    tile: int | None
    least: int = 1
    of_volumes: bool = False

    @property
    def needs_whole_images(self) -> bool:
        return self.of_volumes

    def measure(self, window: SceneWindow) -> Patches:
        local = window.unless_repeated(Objects, lambda: _LocalPatches.of(window))
        (top, left, *_), cells = window.core, window.cells(self.tile, areas=False)
        patches, (row_cuts, col_cuts) = local.patches.table, cells.edges(window.core)
        row, col = patches["row"], patches["col"]
        cell_row, cell_col = (
            np.searchsorted(cuts.astype(np.int64), places, "right") - 1
            for cuts, places in ((row_cuts, row), (col_cuts, col))
        )
        first = (top + row) * window.scene.image.grid.shape[1] + left + col
        first[patches["size"] == 0] = _NO_SCORED_PIXEL
        placed = Table(patches.keys, patches.amounts | {"first": first}).with_keys(
            **units_of_cells(window, cells, cell_row * (len(col_cuts) - 1) + cell_col)
        )
        rims, number = _on_seams(local.rims, window)
        rows = Rows(placed, local.patches.classes, local.patches.zones)
        return settled(Patches(rows, local.pairs, rims, (number, number)), self.least)

    def merge(self, parts: Sequence[Patches]) -> Patches:
        return settled(joined(parts), self.least)


class _LocalPatches(NamedTuple):
    """A window's patches by its own rows and columns, which hold wherever its pixels recur.

    Each map has its own copy of the reference's patches. The tables are as in `Patches`.
    """

    patches: Rows
    pairs: Table
    rims: Table

    def __len__(self) -> int:
        return len(self.patches) + len(self.pairs) + len(self.rims)

    @classmethod
    def of(cls, window: SceneWindow) -> "_LocalPatches":
        classes, by_map = (_all_scored if is_all_scored(window) else _partly_scored)(window)
        zones = core_zones(window)
        patches, pairs, rims, before = [], [], [], 0
        for map, (truth, guess) in enumerate(by_map):
            ours, theirs, shared = overlaps(truth.scored, guess.scored).T.astype(np.int64)
            keys = {"reference": before + ours, "predicted": before + len(truth.patches) + theirs}
            pairs.append(Table(keys, {"shared": shared}))
            for side, (_, own, rim) in enumerate((truth, guess)):
                patches.append(own.with_keys(map=map, side=side))
                rims.append(rim.with_keys(map=map, side=side, patch=before + rim["patch"]))
                before += len(own)
        table = concat(patches)
        at_first = zones.index[table["row"], table["col"]] if zones else table["row"]
        table = table.with_keys(zone=zone_labels(zones.book if zones else None, at_first))
        rows = Rows(table, classes, zones.book.classes if zones else ())
        return cls(rows, concat(pairs).summed(), concat(rims))


class _Side(NamedTuple):
    """The patches of the reference or of a map in a window.

    Attributes:
        scored: Their runs of scored pixels.
        patches: Each one's class, first scored pixel, scored `size`, and pixels on `void`.
        rims: Their stretches along the window's sides.
    """

    scored: Runs
    patches: Table
    rims: Table

    @classmethod
    def of(
        cls, runs: Runs, window: SceneWindow, scored: Runs | None = None, void: Runs | None = None
    ) -> "_Side":
        """`scored` and `void` are parts of the `runs`. By default, all of those are scored."""
        grid = window.scene.image.grid
        link_runs(runs, grid.voxels[1] if grid.depth else 0)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(runs.patches), prepend=-1))
        starts, label = runs.starts[firsts], runs.labels[firsts].astype(np.int16) - 1
        on_void = np.zeros(len(firsts), np.int64)
        if scored is None:
            scored = runs
        else:
            scored = parts_of(runs, scored)
            numbers, first_runs = np.unique(scored.patches, return_index=True)
            starts[numbers] = scored.starts[first_runs]
        if void is not None:
            on_void = parts_of(runs, void).sizes(len(firsts))
        row, col = np.divmod(starts, runs.stride)
        keys = {"row": row, "col": col, "reference": label, "predicted": label}
        patches = Table(keys, {"size": scored.sizes(len(firsts)), "void": on_void})
        return cls(scored, patches, concat(list(_rims(runs, window.core.height))))


_SidesByMap = tuple[tuple[int, ...], Iterator[tuple[_Side, _Side]]]  # after the classes


def _all_scored(window: SceneWindow) -> _SidesByMap:
    classes, reference, predicted = classes_of(window)
    truth = _Side.of(find_runs(reference.core), window)
    guesses = (_Side.of(find_runs(own.core), window) for own in predicted)
    return classes, ((truth, guess) for guess in guesses)


def _partly_scored(window: SceneWindow) -> _SidesByMap:
    """A map's patches run on over void, as in Kirillov et al. 2019, and nodata cuts no patch.

    Where one side has no data, the other's classes join its patches, but add nothing to their size.
    """
    layers = [window.reference, *window.predicted]
    # From here on, an array has a value for each run, since those are far fewer than pixels.
    runs = CommonRuns.of([own.index for own in layers])
    layers = [replace(own, index=runs.values(own.index)) for own in layers]
    every, positions = in_common(*(own.book for own in layers))
    tables, classes = compact(layers, positions, every)
    reference, *predicted = (table[own.index] for own, table in zip(layers, tables, strict=True))
    reasons = first_reason(layers[0].book.labels[layers[0].index], missing_predictions(layers[1:]))
    is_scored, void, is_missing = reasons == 0, is_void(reasons), np.isin(reasons, MISSING[1:])

    def sides(own: Column) -> tuple[_Side, _Side]:
        truth = np.where(reasons == REFERENCE_NODATA, own, reference)
        guess = np.where(is_missing, reference, own * (is_scored | void))
        on_void = runs.labelled(guess * void)
        return (
            _Side.of(runs.labelled(truth), window, runs.labelled(truth * is_scored)),
            _Side.of(runs.labelled(guess), window, runs.labelled(guess * is_scored), on_void),
        )

    return classes, map(sides, predicted)


def _rims(runs: Runs, height: int) -> Iterator[Table]:
    def stretches(rim: int, patch: Column, start: Column, stop: Column) -> Table:
        return Table({"patch": patch}, {"start": start, "stop": stop}).with_keys(rim=rim)

    row_starts = np.arange(height + 1, dtype=np.int32) * runs.stride
    first_runs = np.searchsorted(runs.starts, row_starts)
    for rim, row in ((_TOP, 0), (_BOTTOM, height - 1)):
        own, origin = slice(*first_runs[row : row + 2]), row_starts[row]
        yield stretches(rim, runs.patches[own], runs.starts[own] - origin, runs.stops[own] - origin)
    rows = np.flatnonzero(np.diff(first_runs))
    leftmost, rightmost = first_runs[rows], first_runs[rows + 1] - 1
    for rim, run, touches in (
        (_LEFT, leftmost, runs.starts[leftmost] == row_starts[rows]),
        (_RIGHT, rightmost, runs.stops[rightmost] == row_starts[rows + 1] - 1),
    ):
        at, patch = rows[touches], runs.patches[run[touches]]
        starts = np.flatnonzero((np.diff(at, prepend=-2) > 1) | (np.diff(patch, prepend=-1) != 0))
        ends = np.append(starts[1:], len(at))[: len(starts)] - 1
        yield stretches(rim, patch[starts], at[starts], at[ends] + 1)


def _on_seams(rims: Table, window: SceneWindow) -> tuple[Table, int]:
    """The stretches that face another window, in the scene's pixels; and this window's number."""
    assert window.windows is not None
    (top, left, height, width), shape = window.core, window.windows.shape
    rows, cols = -(-np.array(window.scene.image.grid.shape) // shape)
    row, col = top // shape[0], left // shape[1]
    number = window.image * _WINDOWS_OF_A_SCENE + row * cols + col
    before, after = int(col > 0), int(col + 1 < cols)
    # For each rim: whether it faces a window, its line, where that starts, and the windows that
    # it touches. Corners touch across the lines between rows.
    faces, line, origin, earliest, latest = np.array(
        [
            (row > 0, top, left, -cols - before, -cols + after),
            (row + 1 < rows, top + height, left, cols - before, cols + after),
            (before, -left, top, -1, -1),
            (after, -left - width, top, 1, 1),
        ]
    ).T[:, rims["rim"]]
    keys = {"scene": window.image, "line": line, "is_after": rims["rim"] % 2 == 0}
    amounts = {end: rims[end] + origin for end in ("start", "stop")}
    amounts |= {"earliest": number + earliest, "latest": number + latest}
    return Table(rims.keys, amounts).with_keys(**keys).where(faces > 0), int(number)


def measurement(tile: int | None, plan: ScanPlan) -> Objects:
    least = plan.request.rules.spatial.width("min_object", plan.scenes[0].image.grid)
    return Objects(tile, int(least), plan.has_volumes)
