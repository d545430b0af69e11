"""Which objects match, which are split or merged, and counting each once that is known."""

from dataclasses import replace

import numpy as np

from segeval.arrays import Column
from segeval.measures.objects.joining import Pending, renumbered
from segeval.measures.rows import Rows, concat_rows
from segeval.model.data import KEYS
from segeval.model.spatial import IOU_UNIT, THRESHOLDS, at_threshold
from segeval.model.table import Table


def settled(pending: Pending, least: int, threshold: float) -> Pending:
    """Count the objects whose fate is known, and keep the rest. Those under `least` are dropped."""
    table, is_whole = pending.objects.table, pending.is_whole
    is_object = table["size"] >= least
    pairs, found = judged(pending, is_whole, is_object)
    is_kept = ~is_whole
    is_kept[pairs.keys["reference"]] = is_kept[pairs.keys["predicted"]] = True
    rows = _by_fate(table, found, ~is_kept & is_object & may_count(table), threshold)
    position = np.cumsum(is_kept, dtype=np.int32) - 1
    return Pending(
        replace(pending.objects, table=table.where(is_kept)),
        renumbered(pairs, position, *pairs.keys),
        renumbered(pending.rims, position, "patch"),
        pending.windows,
        pending.open_scenes,
        (concat_rows([*pending.counts, replace(pending.objects, table=rows)]).summed(),),
        found.where(is_kept),
    )


def may_count(objects: Table) -> Column:
    """An object that lies mostly on void is not known to be false. Kirillov et al. 2019."""
    return np.asarray(objects["void"] <= objects["size"])


def judged(pending: Pending, is_whole: Column, is_object: Column) -> tuple[Table, Table]:
    """The pairs that may still matter, and the objects' findings with all that the others tell."""
    table, pairs = pending.objects.table, pending.pairs
    iou, merged, holds = (own.copy() for own in pending.findings.amounts.values())
    is_dropped = is_whole & ~is_object
    pairs = pairs.where(~is_dropped[pairs.keys["reference"]] & ~is_dropped[pairs.keys["predicted"]])
    ends, shared = np.array(list(pairs.keys.values())), pairs["shared"]
    (ours, theirs), size, whole = ends, table["size"][ends], is_whole[ends]
    is_inside = whole & (2 * shared > size)

    close = np.flatnonzero(is_inside.all(axis=0))  # or else their IoU is not over 0.5
    overlap = shared[close] / (size[:, close].sum(axis=0) - shared[close])
    chosen = _one_to_one(ends[:, close], overlap, table.keys.get("id"))
    iou[ends[:, close[chosen]]] = overlap[chosen]

    is_undecided = ~whole.any(axis=0)
    for own, other in ((0, 1), (1, 0)):
        # The other may yet lie mostly inside this one, or turn out to be one with a third.
        rows = np.flatnonzero(whole[own] & ~whole[other])
        _, same = np.unique(ends[own, rows], return_inverse=True)
        is_spread = 2 * np.bincount(same, shared[rows])[same] > size[own, rows]
        is_spread &= np.bincount(same, is_inside[own, rows])[same] == 0
        is_undecided[rows] = is_spread | (size[other, rows] < 2 * size[own, rows])
    held = holds + np.bincount(theirs[is_inside[0]], minlength=len(holds)).astype(holds.dtype)
    merged[ours[is_inside[0] & (held[theirs] > 1)]] = 1
    may_hold_more = ~is_whole
    may_hold_more[theirs[is_undecided]] = True
    is_undecided |= is_inside[0] & (held[theirs] < 2) & may_hold_more[theirs]
    np.add.at(holds, ends[::-1][is_inside & ~is_undecided], np.int32(1))
    return pairs.where(is_undecided), Table({}, {"iou": iou, "merged": merged, "holds": holds})


def _one_to_one(ends: Column, overlap: Column, ids: Column | None) -> Column:
    """The pairs that match. Only objects that overlap on one side compete, and the best wins."""
    left = np.flatnonzero(overlap > 0.5)
    if ids is None:
        return left
    left = left[np.lexsort((*ids[ends[::-1, left]], -overlap[left]))]
    chosen = [left[:0]]
    while len(left):
        ours, theirs = (np.unique(side, return_index=True)[1] for side in ends[:, left])
        chosen.append(left[np.intersect1d(ours, theirs, assume_unique=True)])
        left = left[~np.isin(ends[:, left], ends[:, chosen[-1]]).any(axis=0)]
    return np.concatenate(chosen)


def _by_fate(objects: Table, found: Table, is_counted: Column, threshold: float) -> Table:
    """Sums by unit, class and side, and by how many of the `THRESHOLDS` an object's IoU is over."""
    at = np.flatnonzero(is_counted & (found["iou"] > 0))
    # Sums of floats would depend on their order. An IoU over 0.5 is exactly two whole numbers.
    high, low = np.divmod((found["iou"][at] * IOU_UNIT**2).astype(np.int64), IOU_UNIT)
    level, is_match = np.zeros((2, len(objects)), np.int8)
    level[at] = np.searchsorted(THRESHOLDS, found["iou"][at])
    is_match[at] = found["iou"][at] > threshold
    keys = {name: objects.keys[name] for name in (*KEYS, "side") if name != "grain"}
    keys |= {"level": level, "is_match": is_match}
    marks = {"objects": is_counted, "split": found["holds"] > 1, "merged": found["merged"] > 0}
    counts = Table(keys, {name: own.view(np.int8) for name, own in marks.items()})
    matches = Table(counts.where(at).keys, {"iou_high": high, "iou_low": low}).summed()
    return _side_by_side(counts.where(is_counted).summed(), matches)


def _side_by_side(*tables: Table) -> Table:
    """The rows of all, each with zeros for the amounts that only the others have."""
    names = [name for table in tables for name in table.amounts]
    keys = {name: np.concatenate([own.keys[name] for own in tables]) for name in tables[0].keys}
    amounts = {
        name: np.concatenate(
            [own.amounts.get(name, np.zeros(len(own), np.int64)) for own in tables], dtype=np.int64
        )
        for name in names
    }
    return Table(keys, amounts).with_keys(grain=0)


def counted(pending: Pending) -> Rows:
    """The table of objects, once every window is merged."""
    (rows,) = pending.counts
    table = rows.table
    is_true, is_match = table["side"] == 0, table["is_match"] > 0
    true, predicted = table["objects"] * is_true, table["objects"] * ~is_true
    amounts = {"found": true * is_match, "missed": true * ~is_match, "false": predicted * ~is_match}
    amounts |= {name: table[name] * (is_true & is_match) for name in ("iou_high", "iou_low")}
    amounts |= {name: table[name] * is_true for name in ("split", "merged")}
    for level, threshold in enumerate(THRESHOLDS):
        amounts[at_threshold("found", threshold)] = true * (table["level"] > level)
        amounts[at_threshold("false", threshold)] = predicted * (table["level"] <= level)
    return replace(rows, table=Table(table.keys, amounts).summed(*KEYS))
