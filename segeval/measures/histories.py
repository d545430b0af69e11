"""Each pixel through all the dates of a series: its class at each, and how it changed.

Only the pixels that have a class at every date count.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.kernels.histories import FLICKERS, HAS_GAP, History, extend_history, start_history
from segeval.measures.rows import Rows, concat_rows, in_common, zone_labels
from segeval.model.levels import LegendLevel
from segeval.model.markers import COUNTED_ELSEWHERE, MASKED, UNCLASSIFIED
from segeval.model.table import Table, concat
from segeval.scan.cells import Axis, Edges, count_jointly
from segeval.scan.labels import compact
from segeval.scan.scene_window import Measurement, Result, SceneWindow

# A pixel's pattern has a bit for each of these.
PATTERNS = ("left_out", "flicker", "ever_changed", "changed_once", "returned")
_LEFT_OUT, _FLICKER, _EVER_CHANGED, _CHANGED_ONCE, _RETURNED = (1 << n for n in range(5))
NO_HISTORY = 2**16 - 1


class WindowHistory(NamedTuple):
    """A window's history.

    Attributes:
        labels: For each date, the position in `classes` plus 1 that each index stands for, or 0.
        has_gap: 1 for a pixel that has no class at some date, and else 0.
        patterns: `PATTERNS` as bits. A pixel is left out if it has a class at only some dates.
    """

    history: History
    classes: tuple[int, ...]
    labels: list[Column]
    has_gap: Column
    patterns: Column


def history_of(window: SceneWindow, level: LegendLevel | None) -> WindowHistory:
    return window.shared(_follow, level)


def _follow(window: SceneWindow, level: LegendLevel | None) -> WindowHistory:
    dates = window.predicted
    classes, positions = in_common(*(date.book for date in dates))
    if level:
        to_groups = level.positions(classes)
        classes, positions = level.groups(classes), [to_groups[own] for own in positions]
    labels, classes = compact(dates, positions, classes)
    codes = np.array([0, *(code % 2**64 for code in classes)], np.uint64)
    recent = [first := dates[0].look_up(labels[0])]
    history = start_history(first, codes)
    for number in range(1, len(dates)):
        recent = [*recent[-2:], dates[number].look_up(labels[number])]
        extend_history(history, recent, codes, number)
    changes, marks = (own.reshape(first.shape) for own in (history.changes, history.marks))
    has_gap, has_changed = marks & HAS_GAP, changes > 0
    patterns = (marks & FLICKERS) // FLICKERS * _FLICKER
    patterns += has_changed * np.uint8(_EVER_CHANGED) + (changes == 1) * np.uint8(_CHANGED_ONCE)
    patterns += (has_changed & (first == recent[-1])) * np.uint8(_RETURNED)
    if has_gap.any():
        is_studied = dates[0].look_up(~np.isin(dates[0].book.labels, (MASKED, COUNTED_ELSEWHERE)))
        np.copyto(patterns, (has_changed & is_studied) * np.uint8(_LEFT_OUT), where=has_gap > 0)
    return WindowHistory(history, classes, labels, has_gap, patterns)


def count_by_cell(window: SceneWindow, edges: Edges, axis: Axis, is_left_out: Column) -> Table:
    """Rows by `cell`, `zone` and the axis's `index`. `is_left_out` has bytes of 0 or 1."""
    zones = window.zones
    axes = [*([zones.axis] if zones else []), (is_left_out, 2), axis]
    cell, indices, pixels = count_jointly(axes, edges)
    zone = zone_labels(zones.book if zones else None, indices[0])
    table = Table({}, {"count": pixels}).with_keys(cell=cell, zone=zone, index=indices[-1])
    return table.where(indices[-2] == 0)


def zones_of(window: SceneWindow) -> tuple[int, ...]:
    return window.zones.book.classes if window.zones else ()


def with_areas(window: SceneWindow, table: Table) -> Table:
    """The rows with their ground areas, summed over the window's cells."""
    cells = window.cells(None)
    top, left, across = cells.corner(window.core)
    if len(table) == 0:
        areas = None if cells.area is None else np.zeros(0)
    else:
        areas = cells.block_areas(top + table["cell"] // across, left + table["cell"] % across)
    amounts = table.amounts | ({} if areas is None else {"area": table["count"] * areas})
    return Table(table.keys, amounts).summed(*(key for key in table.keys if key != "cell"))


@dataclass(frozen=True, eq=False)
class OfHistories(Measurement[Result]):
    """What the measurements of a series share.

    Attributes:
        dates: How many there are. A window holds them all.
        level: The groups to follow, in place of the classes.
    """

    dates: int
    level: LegendLevel | None = None

    @property
    def bytes_a_pixel(self) -> int:
        return 2 * self.dates + 32

    def counted(self, window: SceneWindow, count: Callable[[SceneWindow, Edges], Result]) -> Result:
        edges = window.cells(None).edges(window.core)
        key = self, *(axis.tobytes() for axis in edges)
        return window.unless_repeated(key, lambda: count(window, edges))


class _ByRows(OfHistories[Rows]):
    def count(self, window: SceneWindow, edges: Edges) -> Rows:
        raise NotImplementedError

    def measure(self, window: SceneWindow) -> Rows:
        rows = self.counted(window, self.count)
        return replace(rows, table=with_areas(window, rows.table))

    def merge(self, parts: Sequence[Rows]) -> Rows:
        return concat_rows(parts).summed()


class SizesByDate(_ByRows):
    """Rows by `date`, `zone` and class, which is both their `reference` and their `predicted`."""

    def count(self, window: SceneWindow, edges: Edges) -> Rows:
        found, tables = history_of(window, self.level), []
        for number, (date, labels) in enumerate(zip(window.predicted, found.labels, strict=True)):
            table = count_by_cell(window, edges, date.axis, found.has_gap)
            label = labels[table.keys.pop("index")].astype(np.int32) - 1
            tables.append(table.with_keys(date=number, reference=label, predicted=label))
        return Rows(concat(tables), found.classes, zones_of(window))


class Patterns(_ByRows):
    """Rows by `zone` and by `index`, which is the pattern. They have no class."""

    def count(self, window: SceneWindow, edges: Edges) -> Rows:
        patterns = history_of(window, self.level).patterns
        table = count_by_cell(
            window, edges, (patterns, 1 << len(PATTERNS)), np.zeros_like(patterns)
        )
        table = table.with_keys(reference=UNCLASSIFIED, predicted=UNCLASSIFIED)
        return Rows(table, (), zones_of(window))


@dataclass(frozen=True, eq=False, kw_only=True)
class HistoryBands(OfHistories[list[int]]):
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
        found = history_of(window, None)
        if found.has_gap.all():
            return np.empty(0, np.uint16)
        value, history = np.array([0, *self.values[1:]], np.uint16), found.history
        bands = np.stack([history.changes, value[history.first], value[history.last]])
        np.copyto(bands, NO_HISTORY, where=found.has_gap.ravel() > 0)
        return bands.ravel()
