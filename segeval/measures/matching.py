"""Joining patches across windows, and counting each as soon as its fate is known.

Only the patches that may still grow, or still match one that may, are kept. So memory follows the
length of the seams that are open, and not the number of objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column
from segeval.kernels.components import components
from segeval.measures.rows import Rows, concat_rows
from segeval.model.data import KEYS
from segeval.model.spatial import IOU_UNIT
from segeval.model.table import Table, concat, sum_by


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
