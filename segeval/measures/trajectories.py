"""The ground of each trajectory: a pixel's classes in order, with repeats joined.

A long series can have as many trajectories as pixels. So past a limit the smallest are dropped,
and what that may have cost the others is recorded.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column
from segeval.kernels.counting import look_up
from segeval.model.table import Table, concat, sum_by, translation

DROPPED = -1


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


def joined(parts: Sequence[TrajectorySizes]) -> TrajectorySizes:
    """Their sum, with each key once. A part that has dropped none may have a key many times."""
    classes = tuple(sorted(set().union(*{part.classes for part in parts})))
    zones = tuple(sorted(set().union(*{part.zones for part in parts})))
    every = np.concatenate([part.keys for part in parts])
    keys, new = np.unique(every, return_inverse=True)
    taken = np.empty(len(keys), np.intp)  # asking `unique` for these would make its sort slow
    taken[new] = np.arange(len(new))
    paths = np.zeros((len(keys), parts[0].paths.shape[1]), np.min_scalar_type(len(classes)))
    is_taken = taken[new] == np.arange(len(new))
    # A trajectory is whole if every part that dropped any has all its own share of it.
    lacking, start, tables = np.zeros(len(keys), int), 0, []
    for part in parts:
        own, start = slice(start, start + len(part.keys)), start + len(part.keys)
        found = part.paths[is_taken[own]]
        if part.classes != classes:
            labels = translation(part.classes, classes)[: len(part.classes)].astype(paths.dtype)
            found = look_up(np.pad(labels + 1, (1, 0)), found)
        paths[new[own][is_taken[own]]] = found
        if part.has_dropped:
            lacking += 1
            lacking[new[own][part.is_whole]] -= 1
        table = part.table.relabelled(part.zones, zones, "zone")
        tables.append(table.with_keys(index=np.append(new[own], DROPPED)[table["index"]]))
    return TrajectorySizes(concat(tables).summed(), keys, paths, lacking == 0, classes, zones)
