"""The largest trajectories of the whole map and of each zone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.measures.trajectories import DROPPED, TrajectorySizes
from segeval.model.layout import Zone, ZoneKey, by_single_zone, split_keys
from segeval.model.table import Table, concat, sum_by

CHANGES_LISTED = 20


class Regions(NamedTuple):
    """The zones as a scan's rows have them. Here the whole map is one more region, after them.

    Attributes:
        codes: Those of the zones and their overlaps, and `keys` the same by name.
    """

    codes: tuple[int, ...]
    keys: Sequence[ZoneKey]

    @property
    def names(self) -> tuple[Zone, ...]:
        return split_keys(self.keys)[0]

    @property
    def size(self) -> int:
        return len(self.names) + 1

    def rows(self, table: Table, zones: tuple[int, ...]) -> Table:
        """The rows of each region, from rows that point into these zones."""
        own = by_single_zone(table.relabelled(zones, self.codes, "zone"), self.keys)
        return concat([own.where(own["zone"] >= 0), table.with_keys(zone=self.size - 1)]).summed()


class Ranked(NamedTuple):
    """The largest trajectories of each region.

    Attributes:
        rows: By `zone`, `rank` and `index`, which points into the `sizes`.
        is_cut_short: Whether some region lists fewer, since the rest cannot be told apart.
    """

    rows: Table
    sizes: TrajectorySizes
    is_cut_short: bool


def rank_trajectories(
    sizes: TrajectorySizes, regions: Regions, recount: Callable[[Column], TrajectorySizes]
) -> Ranked:
    """Every size is exact. If a large trajectory may have lost some, `recount` finds it again."""
    rows = regions.rows(sizes.table, sizes.zones)
    amount, is_lost = "area" if "area" in rows.amounts else "count", rows["index"] == DROPPED
    lost = sum_by(rows["zone"][is_lost], rows[amount][is_lost], regions.size)
    rows = rows.where(~is_lost)
    # One of twice that size was kept for certain, and is larger than any that was not.
    least = 2 * lost
    if sizes.has_dropped:
        listed, smallest = _largest(rows, sizes, amount), np.zeros(regions.size)
        last = listed.where(listed["changing"] == CHANGES_LISTED)
        smallest[last["zone"]] = last[amount]
        at_most = rows[amount] + lost[rows["zone"]]
        may_be_listed = at_most >= np.maximum(smallest * (1 - 1e-6), least)[rows["zone"]]
        if not sizes.is_whole[wanted := np.unique(rows["index"][may_be_listed])].all():
            sizes = recount(sizes.keys[wanted])
            rows = regions.rows(sizes.table, sizes.zones)
    listed = _largest(rows.where(rows[amount] > least[rows["zone"]]), sizes, amount)
    is_full = np.isin(np.arange(regions.size), listed["zone"][listed["changing"] == CHANGES_LISTED])
    return Ranked(listed, sizes, bool((~is_full & (lost > 0)).any()))


def _largest(rows: Table, sizes: TrajectorySizes, amount: str) -> Table:
    """Each region's rows by `rank`, down to the last change that is listed.

    `changing` counts the trajectories so far that have a change.
    """
    # Areas that differ only in their rounding go by their keys, so that no order rests on windows.
    size = rows[amount].astype(np.float32) if amount == "area" else rows[amount]
    rows = rows.where(np.lexsort((sizes.keys[rows["index"]], -size, rows["zone"])))
    first = np.searchsorted(rows["zone"], rows["zone"])
    has_change = np.asarray(sizes.paths[rows["index"], 1:2].any(axis=1))
    before: Column = np.cumsum(has_change) - has_change
    before -= before[first]
    rows = rows.with_keys(rank=np.arange(len(rows)) - first, changing=before + has_change)
    return rows.where(before < CHANGES_LISTED)
