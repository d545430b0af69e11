"""The ground of each trajectory: a pixel's classes in order, with repeats joined.

A long series can have as many trajectories as pixels. So past a limit the smallest are dropped,
and what that may have cost the others is recorded.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column
from segeval.kernels.counting import to_indices
from segeval.kernels.histories import extend_paths, first_places
from segeval.measures.histories import OfHistories, count_by_cell, history_of, with_areas, zones_of
from segeval.model.table import Table, concat, sum_by, translation
from segeval.scan.cells import Edges
from segeval.scan.scene_window import SceneWindow

DROPPED = -1
_USUAL_TRAJECTORIES = 2**16 - 3  # in a window


@dataclass(frozen=True)
class TrajectorySizes:
    """Trajectories, and their ground in each zone.

    Attributes:
        table: Rows by `zone` and `index`, which points into the arrays. A row whose index is
            `DROPPED` has the most that any one trajectory has lost in its zone.
        keys: The hash of each.
        paths: For each, its classes' positions in `classes` plus 1, and then zeros.
        is_whole: For each, whether it is known to have lost nothing.
    """

    table: Table
    keys: Column
    paths: Column
    is_whole: Column
    classes: tuple[int, ...]
    zones: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_dropped(self) -> bool:
        return bool((self.table.keys["index"] == DROPPED).any())

    def path(self, index: int) -> tuple[int, ...]:
        return tuple(self.classes[label - 1] for label in self.paths[index].tolist() if label)

    def only(self, is_kept: Column) -> TrajectorySizes:
        index = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, DROPPED - 1), DROPPED)
        table = self.table.with_keys(index=index[self.table["index"]])
        keys, paths, is_whole = (own[is_kept] for own in (self.keys, self.paths, self.is_whole))
        table = table.where(table["index"] >= DROPPED)
        return TrajectorySizes(table, keys, paths, is_whole, self.classes, self.zones)

    def bounded(self, most: int) -> TrajectorySizes:
        """If there are over `most`, only the larger half of that many."""
        if len(self.keys) <= most:
            return self
        rows = self.table.where(self.table["index"] >= 0)
        pixels = sum_by(rows["index"], rows["count"], len(self.keys))
        is_kept = np.zeros(len(pixels), bool)
        is_kept[np.argpartition(-pixels, most // 2)[: most // 2]] = True
        rows, kept = rows.where(~is_kept[rows["index"]]), self.only(is_kept)
        zones, zone = np.unique(rows["zone"], return_inverse=True)
        largest = {name: np.zeros(len(zones), own.dtype) for name, own in rows.amounts.items()}
        for name, own in largest.items():
            np.maximum.at(own, zone, rows[name])
        lost = Table({"zone": zones}, largest).with_keys(index=DROPPED)
        return replace(kept, table=concat([kept.table, lost]).summed())


@dataclass(frozen=True, eq=False, kw_only=True)
class Trajectories(OfHistories[TrajectorySizes]):
    """Keeps up to `most`, or else just those whose keys are `wanted`."""

    most: int
    wanted: Column | None = None

    def measure(self, window: SceneWindow) -> TrajectorySizes:
        sizes = self.counted(window, self._count)
        return self._bounded(replace(sizes, table=with_areas(window, sizes.table)))

    def merge(self, parts: Sequence[TrajectorySizes]) -> TrajectorySizes:
        classes = tuple(sorted(set().union(*{part.classes for part in parts})))
        zones = tuple(sorted(set().union(*{part.zones for part in parts})))
        every = np.concatenate([part.keys for part in parts])
        keys, firsts, new = np.unique(every, return_index=True, return_inverse=True)
        width = max(part.paths.shape[1] for part in parts)
        paths = np.zeros((len(keys), width), np.min_scalar_type(len(classes)))
        # A trajectory is whole if every part that dropped any has all its own share of it.
        is_first, lacking, start, tables = firsts[new] == np.arange(len(new)), 0 * firsts, 0, []
        for part in parts:
            own, start = slice(start, start + len(part.keys)), start + len(part.keys)
            found = part.paths[is_first[own]]
            if part.classes != classes:
                found = np.append(0, translation(part.classes, classes) + 1)[found]
            paths[new[own][is_first[own]], : found.shape[1]] = found
            if part.has_dropped:
                lacking += 1
                lacking[new[own][part.is_whole]] -= 1
            table = part.table.relabelled(part.zones, zones, "zone")
            tables.append(table.with_keys(index=np.append(new[own], DROPPED)[table["index"]]))
        table = concat(tables).summed()
        return self._bounded(TrajectorySizes(table, keys, paths, lacking == 0, classes, zones))

    def _bounded(self, sizes: TrajectorySizes) -> TrajectorySizes:
        return sizes.bounded(self.most) if self.wanted is None else sizes

    def _count(self, window: SceneWindow, edges: Edges) -> TrajectorySizes:
        found = history_of(window, self.level)
        history, shape = found.history, found.has_gap.shape
        # Gaps would make many trajectories of no use.
        key = (
            np.where(found.has_gap.ravel(), 0, history.key) if found.has_gap.any() else history.key
        )
        indexed = to_indices(key, _USUAL_TRAJECTORIES) or to_indices(key, key.size)
        assert indexed is not None
        keys, index = indexed[0], indexed[1].reshape(shape)
        table = count_by_cell(window, edges, (index, len(keys)), found.has_gap)
        is_kept = np.bincount(table["index"], minlength=len(keys)) > 0
        if self.wanted is not None:
            is_kept &= np.isin(keys, self.wanted)
        at = first_places(index, found.has_gap, len(keys))[is_kept]
        width = int(history.changes[at].max(initial=0)) + 1
        paths, lengths = np.zeros((len(at), width), found.labels[0].dtype), np.zeros_like(at)
        for date, labels in zip(window.predicted, found.labels, strict=True):
            extend_paths(paths, lengths, date.index, labels, at)
        table = table.where(is_kept[table["index"]])
        table = table.with_keys(index=(np.cumsum(is_kept) - 1)[table["index"]])
        is_whole = np.ones(len(at), bool)
        return TrajectorySizes(
            table, keys[is_kept], paths, is_whole, found.classes, zones_of(window)
        )
