"""The 8- or 26-connected patches of each class, found from the runs of equal pixels in each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import kernel


class Runs(NamedTuple):
    """The runs that have a class, in row order, and the patch that each belongs to.

    Places count through rows that are `stride` wide, which is one more than they have pixels.
    Patches are numbered in the order of their first pixels.
    """

    starts: Column
    stops: Column
    labels: Column
    patches: Column
    stride: int

    def sizes(self, patches: int) -> Column:
        """The pixels in each of this many patches."""
        return np.bincount(self.patches, self.stops - self.starts, patches).astype(np.int64)


class CommonRuns(NamedTuple):
    """The runs within which none of several arrays changes. Places count as in `Runs`."""

    starts: Column
    stops: Column
    stride: int

    @classmethod
    def of(cls, arrays: Sequence[Column]) -> "CommonRuns":
        size, width = arrays[0].size, arrays[0].shape[1]
        is_first = np.zeros(size, bool)
        is_first[::width] = True
        for pixels in map(np.ravel, arrays):
            is_first[1:] |= pixels[1:] != pixels[:-1]
        cuts = np.append(np.flatnonzero(is_first), size).astype(np.int32)
        rows = cuts[:-1] // width
        return cls(cuts[:-1] + rows, cuts[1:] + rows, width + 1)

    def values(self, array: Column) -> Column:
        """Each run's value in one of the arrays."""
        return np.asarray(array[np.divmod(self.starts, self.stride)])

    def labelled(self, labels: Column) -> Runs:
        """Those that have a class, given the label of each. Neighbours of one class are joined."""
        is_end = (labels[:-1] != labels[1:]) | (self.stops[:-1] != self.starts[1:])
        firsts = np.flatnonzero(np.append(True, is_end) & (labels > 0))
        lasts = np.flatnonzero(np.append(is_end, True) & (labels > 0))
        patches = np.arange(len(firsts), dtype=np.int32)
        return Runs(self.starts[firsts], self.stops[lasts], labels[firsts], patches, self.stride)


def find_runs(labels: Column) -> Runs:
    """Each run is a patch of its own. `labels` is 2-D, with 0 for no class."""
    height, width = labels.shape
    # A 0 before all the rows and after each one ends every run, and keeps rows from touching.
    pixels = np.zeros(1 + height * (width + 1), labels.dtype)
    pixels[1:].reshape(height, width + 1)[:, :width] = labels
    cuts = np.flatnonzero(pixels[1:] != pixels[:-1]).astype(np.int32)
    kept = np.flatnonzero(pixels[1:][cuts] != 0)
    starts, stops = cuts[kept], cuts[kept + 1]
    return Runs(starts, stops, pixels[1:][starts], np.arange(len(kept), dtype=np.int32), width + 1)


def link_runs(runs: Runs, slice_rows: int = 0) -> None:
    """Give the runs of one class that touch the number of one patch.

    In a volume, each slice has `slice_rows`, and a run also touches three rows of the one before.
    """
    _link_runs(*runs, slice_rows, 0, -1)
    for down in (-1, 0, 1) if slice_rows else ():
        _link_runs(*runs, slice_rows, 1, down)
    _number(runs.patches)


def parts_of(patches: Runs, parts: Runs) -> Runs:
    """Runs that lie within these patches, each with the number of its patch."""
    holders = patches.stops.searchsorted(parts.starts, "right")
    return parts._replace(patches=patches.patches[holders])


def overlaps(first: Runs, second: Runs) -> Column:
    """Rows of a patch of each, and pixels of one class that they share. A pair may recur."""
    rows = np.empty((len(first.starts) + len(second.starts), 3), np.int32)
    latest = np.full(first.patches.max(initial=-1) + 1, -1, np.int32)
    return rows[: _overlap_runs(*first[:4], *second[:4], latest, rows)]


def components(size: int, first: Column, second: Column) -> Column:
    """For each of `size` nodes, the number of its component under these links."""
    parents = np.arange(size, dtype=np.int32)
    _link_pairs(first.astype(np.int64), second.astype(np.int64), parents)
    return parents


@kernel
def _link_runs(
    starts: Column,
    stops: Column,
    labels: Column,
    parents: Column,
    stride: int,
    slice_rows: int,
    slices_back: int,
    down: int,
) -> None:
    above, back = 0, (slices_back * slice_rows - down) * stride
    for run in range(starts.size):
        if slice_rows and not 0 <= starts[run] // stride % slice_rows + down < slice_rows:
            continue
        while stops[above] < starts[run] - back:
            above += 1
        other = above
        while starts[other] <= stops[run] - back:
            if labels[other] == labels[run]:
                _link(parents, other, run)
            other += 1


@kernel
def _link_pairs(first: Column, second: Column, parents: Column) -> None:
    for pair in range(first.size):
        _link(parents, first[pair], second[pair])
    _number(parents)


@kernel
def _link(parents: Column, first: int, second: int) -> None:
    """The earlier root stays one, so a node's parent always comes before it."""
    first, second = _root(parents, first), _root(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def _root(parents: Column, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _number(parents: Column) -> None:
    """Replace each parent with the number of its component."""
    found = 0
    for node in range(parents.size):
        if parents[node] == node:
            parents[node] = found
            found += 1
        else:
            parents[node] = parents[parents[node]]


@kernel
def _overlap_runs(
    our_starts: Column,
    our_stops: Column,
    our_labels: Column,
    our_patches: Column,
    their_starts: Column,
    their_stops: Column,
    their_labels: Column,
    their_patches: Column,
    latest: Column,
    rows: Column,
) -> int:
    found = ours = theirs = 0
    while ours < our_starts.size and theirs < their_starts.size:
        stop = min(our_stops[ours], their_stops[theirs])
        shared = stop - max(our_starts[ours], their_starts[theirs])
        if shared > 0 and our_labels[ours] == their_labels[theirs]:
            patch, partner = our_patches[ours], their_patches[theirs]
            # A patch mostly meets the same partner as it did last.
            if latest[patch] < 0 or rows[latest[patch], 1] != partner:
                rows[found, 0], rows[found, 1], rows[found, 2] = patch, partner, 0
                latest[patch] = found
                found += 1
            rows[latest[patch], 2] += shared
        ours, theirs = ours + (our_stops[ours] == stop), theirs + (their_stops[theirs] == stop)
    return found
