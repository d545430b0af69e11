"""Each pixel through all the dates of a series: what changed when, and its trajectory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product, takewhile
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.inputs.decoder import Codebook
from segeval.kernels.counting import look_up
from segeval.kernels.drawing import GAMMA
from segeval.kernels.histories import (
    HAS_GAP,
    NO_HISTORY,
    Dates,
    Events,
    Paths,
    count_changes,
    follow,
)
from segeval.measures.confusion import Transitions
from segeval.measures.rows import Rows, concat_rows, in_common, zone_labels
from segeval.measures.trajectories import TrajectorySizes, joined
from segeval.model.levels import LegendLevel
from segeval.model.markers import MARKERS, MASKED, UNKNOWN
from segeval.model.table import Table, translation, used
from segeval.scan.cells import Edges
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow

_STUDIED, _MASKED, _COUNTED_ELSEWHERE = _MARKS = range(3)


@dataclass(frozen=True)
class Followed:
    """What `Histories` finds.

    Attributes:
        events: By `date`, `is_copy`, `pattern` and `zone`, as the kernel's `Events` are. The
            earlier class is the `reference`. Classes are as they were before `binary`.
    """

    events: Rows
    trajectories: TrajectorySizes

    def __len__(self) -> int:
        return len(self.events) + len(self.trajectories)


class _Coding(NamedTuple):
    """One coding for all the dates of a window.

    Attributes:
        labels: For each index, a position in `classes` or a marker.
        groups: For each index, a position in `followed` plus 1, or 0.
        keys: For each index, the number by which the kernel knows its group in any window.
        by_date: What turns each date's own indices into these, unless they are these already.
    """

    classes: tuple[int, ...]
    labels: Column
    followed: tuple[int, ...]
    groups: Column
    keys: Column
    by_date: Sequence[Column] | None


@lru_cache(maxsize=16)
def _coding(
    books: tuple[Codebook, ...], level: LegendLevel | None, *, is_binary: bool, of_one_type: bool
) -> _Coding:
    classes, (labels, *others) = in_common(*(book.before_binary for book in books))
    by_date = None
    if not (of_one_type and all(np.array_equal(labels, own) for own in others)):
        dtype = np.min_scalar_type(len(classes) + MARKERS)
        by_date = [(own.astype(np.int64) + MARKERS).astype(dtype) for own in (labels, *others)]
        labels = np.arange(-MARKERS, len(classes))
    codes = [int(code != 0) for code in classes] if is_binary else list(classes)
    codes = [level.group_of[code] for code in codes] if level else codes
    followed = tuple(sorted(set(codes)))
    groups = np.maximum(translation(codes, followed)[labels], -1).astype(np.int64) + 1
    keys = np.array([code % 2**64 for code in followed], np.uint64) * GAMMA + np.uint64(1)
    keys = np.append(np.uint64(0), keys)[groups]
    groups = groups.astype(np.min_scalar_type(len(followed)))
    return _Coding(classes, labels, followed, groups, keys, by_date)


@dataclass(frozen=True, eq=False)
class _OfHistories:
    """What the measurements of a series share.

    Attributes:
        dates: How many there are. A window holds them all.
        level: The groups to follow, in place of the classes.
    """

    dates: int
    is_binary: bool
    level: LegendLevel | None = None

    @property
    def bytes_a_pixel(self) -> int:
        return 2 * self.dates + 32

    def coded(self, dates: Sequence[LabelWindow]) -> tuple[list[Column], _Coding]:
        books, types = tuple(own.book for own in dates), {own.index.dtype for own in dates}
        coding = _coding(books, self.level, is_binary=self.is_binary, of_one_type=len(types) == 1)
        indices = [own.index for own in dates]
        return list(map(look_up, coding.by_date, indices)) if coding.by_date else indices, coding


def _dates(window: SceneWindow) -> list[LabelWindow]:
    return [window.reader.unmarked(layer, window.core) for layer in window.scene.predicted]


def _parts(window: SceneWindow) -> list[tuple[Window, Sequence[LabelWindow]]]:
    """The dates of each part of a window. Where the files allow, a part is a block as it is stored.

    Copying many dates' blocks into whole windows would take as long as following them.
    """
    reader, core, layers = window.reader, window.core, window.scene.predicted
    (height, width), *others = {layer.raster.block for layer in layers}
    if not others and reader.masked(core) is None:
        by_date = (reader.layers[layer].labels_by_block(core) for layer in layers)
        if len(found := list(takewhile(bool, by_date))) == len(layers):
            corners = product(range(0, core.height, height), range(0, core.width, width))
            parts = (Window(*corner, height, width) for corner in corners)
            return list(zip(parts, zip(*found, strict=True), strict=True))
    return [(Window(0, 0, *core.shape), _dates(window))]


def _context(window: SceneWindow) -> Column | None:
    """A pixel's context is its zone's index and its mark. Marked labels would be a wider type."""
    reader, core, zones = window.reader, window.core, window.zones
    context = None if zones is None else zones.index * np.uint32(len(_MARKS))
    for mark, pixels in (
        (_MASKED, reader.masked(core)),
        (_COUNTED_ELSEWHERE, reader.counted_later(core)),
    ):
        if pixels is not None:
            context = np.zeros(core.shape, np.uint32) if context is None else context
            np.copyto(context, context - context % len(_MARKS) + mark, where=pixels)
    return context


@dataclass(frozen=True, eq=False, kw_only=True)
class Histories(_OfHistories, Measurement[Followed]):
    """It keeps up to `most` trajectories, or else just those whose keys are `wanted`.

    Attributes:
        steps: The pairs of dates whose transitions are given.
        room: The sizes of the kernel's tables, which one window leaves for the next.
    """

    steps: Sequence[tuple[int, int]]
    most: int
    wanted: Column | None = None
    room: list[int] = field(default_factory=lambda: [2**12, 2**12])

    def measure(self, window: SceneWindow) -> Followed:
        cells = window.cells(None)
        edges, (top, left, _) = cells.edges(window.core), cells.corner(window.core)
        rows, cols = np.indices([len(own) - 1 for own in edges]).reshape(2, -1)
        areas = cells.block_areas(top + rows, left + cols)
        if window.is_plain:  # then its counts may serve again, where the areas are others
            key = self, *(own.tobytes() for own in edges)
            found = window.unless_repeated(key, lambda: self._followed(window, edges, None))
            found = found if areas is None else _with_even_area(found, edges, areas)
        else:
            found = self._followed(window, edges, areas)
        if (found.events.table.keys["predicted"] == UNKNOWN).any():
            for earlier, later in self.steps:  # these find the file and the value at fault
                step = Transitions(None, earlier=earlier, later=later)
                step.merge([step.measure(window)])
        return found

    def merge(self, parts: Sequence[Followed]) -> Followed:
        events = concat_rows([own.events for own in parts]).summed()
        classes = used(
            events.classes, events.table.keys["reference"], events.table.keys["predicted"]
        )
        trajectories = joined([own.trajectories for own in parts])
        if self.wanted is None:
            trajectories = trajectories.bounded(self.most)
        return Followed(events.relabelled(classes, events.zones), trajectories)

    def _followed(self, window: SceneWindow, edges: Edges, areas: Column | None) -> Followed:
        cells = (len(edges[0]) - 1) * (len(edges[1]) - 1)
        context, parts = window.shared(_context), []
        for part, dates in window.shared(_parts):
            indices, coding = self.coded(dates)
            own = None if context is None else context[part.slices]
            parts.append(Dates(indices, own, _edges_in(part, edges)))
        cell_areas = np.zeros(cells) if areas is None else areas
        events, paths = follow(parts, coding.keys, cell_areas, self.room)
        book = window.zones.book if window.zones else None

        def rows(found: Events | Paths) -> tuple[Table, Column]:
            amounts = {"count": found.pixels} | ({} if areas is None else {"area": found.area})
            zone, mark = np.divmod(found.context, len(_MARKS))
            return Table({}, amounts).with_keys(zone=zone_labels(book, zone)), mark

        (table, mark), is_first = rows(events), events.date == 0
        after = np.where(mark == _MASKED, MASKED, coding.labels[events.after])
        table = table.with_keys(
            date=events.date,
            is_copy=events.is_copy,
            pattern=np.where(mark == _MASKED, HAS_GAP, events.before * is_first),
            reference=np.where(is_first, after, coding.labels[events.before * ~is_first]),
            predicted=after,
        ).where((mark == _STUDIED) | ((mark == _MASKED) & is_first))
        zones, (of_paths, mark) = book.classes if book else (), rows(paths)
        is_kept = mark == _STUDIED
        if self.wanted is not None:
            is_kept &= np.isin(paths.key, self.wanted)
        indices = paths.indices[is_kept]
        sizes = TrajectorySizes(
            of_paths.where(is_kept).with_keys(index=np.arange(len(indices))),
            paths.key[is_kept],
            look_up(np.pad(coding.groups, (1, 0)), indices),
            np.ones(len(indices), bool),
            coding.followed,
            zones,
        )
        return Followed(Rows(table, coding.classes, zones), sizes)


def _edges_in(part: Window, edges: Edges) -> Edges:
    """Those of all the window's cells, from a part's corner. Cells beyond it are empty."""
    rows, cols = (
        own.clip(span.start, span.stop) - np.uint64(span.start)
        for own, span in zip(edges, part.slices, strict=True)
    )
    return rows, cols


def _with_even_area(found: Followed, edges: Edges, areas: Column) -> Followed:
    """A plain window has one history, whose pixels lie in every cell."""
    mean = np.average(areas, weights=np.outer(*map(np.diff, edges)).ravel())

    def with_area(table: Table) -> Table:
        return Table(table.keys, table.amounts | {"area": table["count"] * mean})

    events, sizes = found.events, found.trajectories
    return Followed(
        replace(events, table=with_area(events.table)), replace(sizes, table=with_area(sizes.table))
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class HistoryBands(_OfHistories, Measurement[list[int]]):
    """Hands `write` each window's number of changes and dates of the first and the last change.

    It counts the pixels that changed. Run it inline.

    Attributes:
        values: What stands for each date.
        block: The side of the blocks that are written.
    """

    values: Sequence[int]
    block: int
    write: Callable[[Window, Column], None]

    @property
    def multiple(self) -> int:
        return self.block

    def measure(self, window: SceneWindow) -> list[int]:
        bands = window.unless_repeated(self, lambda: self._bands(window))
        if not len(bands):
            return [0]
        self.write(window.core, bands.reshape(3, *window.core.shape))
        changes = bands[: window.core.size]
        return [int(np.count_nonzero((changes > 0) & (changes != NO_HISTORY)))]

    def merge(self, parts: Sequence[list[int]]) -> list[int]:
        return [sum(map(sum, parts))]

    def _bands(self, window: SceneWindow) -> Column:
        """One after the other, or none at all if every pixel is nodata."""
        indices, coding = self.coded(_dates(window))
        bands = count_changes(indices, coding.keys)
        if (context := _context(window)) is not None:
            np.copyto(bands, NO_HISTORY, where=context.ravel() % len(_MARKS) != _STUDIED)
        if (bands[0] == NO_HISTORY).all():
            return np.empty(0, np.uint16)
        value = np.full(NO_HISTORY + 1, NO_HISTORY, np.uint16)
        value[: self.dates] = 0, *self.values[1:]
        return np.append(bands[0], look_up(value, bands[1:]))
