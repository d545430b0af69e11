"""Following pixels through all the dates of a series.

Neighbours with one history are taken as a run, 64 at a time. The runs of a field mostly have one
history too, so those of recent rows are added up, and each distinct history is followed once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.kernels.compiler import (
    LANES,
    array_at,
    copy_lanes,
    flat,
    kernel,
    lowest_bit,
    prefetch,
    run_ends,
    u64,
)
from segeval.kernels.drawing import GAMMA, mix

# The bits of a history's pattern. With a gap, any change of class is only from or to none.
HAS_GAP, EVER_CHANGED, CHANGED_ONCE, RETURNED, FLICKER = 1, 2, 4, 8, 16
NO_HISTORY = 2**16 - 1
_PATTERNS = 32
_AHEAD = 4 * LANES
_RECENT, _RECENT_SLOT_BITS = 2**13, 16  # so few histories stay in the processor's cache


class Events(NamedTuple):
    """Pixels and their area, by context, date and two indices.

    At date 0 there is a row for all ground, whose `before` is its pattern. A later date has only
    what changed then. After the last comes what differs between the first and the last.

    Attributes:
        is_copy: Ground that has a gap at any date has its changes again, in rows marked so.
    """

    context: Column
    is_copy: Column
    date: Column
    before: Column
    after: Column
    pixels: Column
    area: Floats


class Paths(NamedTuple):
    """A row for each trajectory in each context, of the ground that has no gap.

    Attributes:
        key: A hash of its classes.
        indices: The index of each of its classes plus 1, and then zeros.
    """

    context: Column
    key: Column
    indices: Column
    pixels: Column
    area: Floats


class Dates(NamedTuple):
    """The arrays of a part of a window, all of one shape.

    Attributes:
        indices: Those of each date, of one type and in one coding.
        context: What else tells pixels apart, such as their zone.
        edges: Those of the rows and columns of the window's cells.
    """

    indices: Sequence[Column]
    context: Column | None
    edges: tuple[Column, Column]


def follow(
    parts: Sequence[Dates], classes: Column, areas: Floats, room: list[int]
) -> tuple[Events, Paths]:
    """Count a window's events and trajectories.

    Args:
        classes: For each index, 0 if it has no class, and else a number that only its class has.
        areas: That of a pixel in each cell.
        room: The rows to allow for each of the two. They are raised if they are too few.
    """
    by_part = [list(map(flat, part.indices)) for part in parts]
    dates, size, classes = len(by_part[0]), max(len(classes), _PATTERNS), flat(classes)
    while True:
        events, paths = map(_new_table, rows := list(room))
        of_paths = np.empty((2, rows[1]), np.uint64), np.zeros((rows[1], dates), np.uint16)
        totals = classes, np.empty(dates, np.uint64), events, paths, *of_paths
        recent = _new_recent(by_part[0])
        if all(
            _follow(_pixels(arrays, part.context), *part.edges, flat(areas), recent, totals)
            for arrays, part in zip(by_part, parts, strict=True)
        ):
            break
        for number, (_, _, (used, most)) in enumerate((events, paths)):
            room[number] = max(room[number], int(most) * (4 if used == most else 1))
    keys, *amounts = _filled(events)
    rest, after = np.divmod(keys.astype(np.int64), size)
    rest, before = np.divmod(rest, size)
    rest, date = np.divmod(rest, dates + 1)
    _, *of_each = _filled(paths)
    (context, key), indices = of_paths[0][:, : len(of_each[0])], of_paths[1][: len(of_each[0])]
    return (
        Events(rest >> 1, rest & 1, date, before, after, amounts[0], amounts[1]),
        Paths(context.astype(np.int64), key, indices, of_each[0], of_each[1]),
    )


def count_changes(indices: Sequence[Column], classes: Column) -> Column:
    """By pixel, its changes and the positions of their first and last dates, or `NO_HISTORY`."""
    arrays = list(map(flat, indices))
    bands = np.empty((3, arrays[0].size), np.uint16)
    _draw(_pixels(arrays, None), flat(classes), bands)
    return bands


# The first date's array, where each date's lies, the context, and then the lanes at hand of the
# dates and of the context. Arrays of one size compete for places in the cache, and copies do not.
Pixels = tuple[Column, Column, Column, Column, Column]


def _pixels(arrays: Sequence[Column], context: Column | None) -> Pixels:
    addresses = np.array([own.__array_interface__["data"][0] for own in arrays], np.uint64)
    context = flat(np.empty(0) if context is None else context, np.dtype(np.uint32))
    lanes = np.empty(len(arrays) * LANES, arrays[0].dtype), np.zeros(LANES, np.uint32)
    return arrays[0], addresses, context, *lanes


# Slots that hold a row's number plus 1, and by row: a history; the same as words, of which the last
# is its context; its pixels; and their area.
Recent = tuple[Column, Column, Column, Column, Floats]


def _new_recent(arrays: Sequence[Column]) -> Recent:
    words = np.zeros((_RECENT, -(-len(arrays) * arrays[0].itemsize // 8) + 1), np.uint64)
    slots, pixels = np.zeros(2**_RECENT_SLOT_BITS, np.uint16), np.empty(_RECENT, np.uint64)
    return slots, words.view(arrays[0].dtype), words, pixels, np.empty(_RECENT)


# A slot has a key, pixels, an area and a row number, so that one read of memory finds them all.
# The table is its slots as whole numbers, the same as reals, and how many rows it has and may have.
HashTable = tuple[Column, Floats, Column]
_SLOT = 4
# Each index's class, room for a history's dates of change, the events, the paths, each path's
# context and key, and its indices.
Totals = tuple[Column, Column, HashTable, HashTable, Column, Column]


def _new_table(rows: int) -> HashTable:
    """`rows` is a power of 2."""
    slots = np.zeros(2 * rows * _SLOT, np.uint64)
    return slots, slots.view(np.float64), np.array([0, rows], np.uint64)


def _filled(table: HashTable) -> tuple[Column, Column, Floats]:
    """The keys, pixels and areas, in the order of their rows."""
    slots = table[0].reshape(-1, _SLOT)
    used = np.flatnonzero(slots[:, 1])
    order = np.empty_like(used)
    order[slots[used, 3]] = used
    keys, pixels, areas, _ = slots[order].T
    return keys, pixels.astype(np.int64), areas.copy().view(np.float64)


@kernel
def _add(table: HashTable, key: np.uint64, pixels: np.uint64, area: float) -> None:
    """A table that is full takes no more, and is to be thrown away."""
    slots, reals, rows = table
    one, last = u64(1), u64(slots.size - _SLOT)
    at = (key * GAMMA) >> u64(30) & last
    while slots[at] != key and slots[at + one]:
        at = (at + u64(_SLOT)) & last
    if not slots[at + one]:
        if rows[0] == rows[1]:
            return
        slots[at], slots[at + u64(3)] = key, rows[0]
        rows[0] += one
    slots[at + one] += pixels
    reals[at + u64(2)] += area


@kernel
def _run_ends(array: Column, start: np.uint64, copy: Column, to: np.uint64) -> np.uint64:
    """As `run_ends`, but also near the array's end. The lanes are copied as well."""
    size, one = u64(array.size), u64(1)
    if start + u64(LANES) < size:
        copy_lanes(copy, to, array, start)
        return u64(run_ends(array, start))
    bits = u64(0)
    for lane in range(size - start):
        copy[to + lane] = array[start + lane]
        bits |= u64(array[start + lane] != array[min(start + lane + one, size - one)]) << lane
    return bits


@kernel
def _find_runs(pixels: Pixels, start: np.uint64, stop: np.uint64) -> np.uint64:
    """Take the next lanes. Bit i says whether a run of one history and context ends in lane i."""
    first, addresses, context, lanes, context_lanes = pixels
    one = u64(1)
    ends = _run_ends(context, start, context_lanes, u64(0)) if context.size else u64(0)
    for date in range(u64(addresses.size)):
        now = array_at(first, addresses[date])
        prefetch(now, start + u64(_AHEAD))  # the processor cannot follow so many arrays
        ends |= _run_ends(now, start, lanes, date * u64(LANES))
    last = one << (min(stop - start, u64(LANES)) - one)
    return ends & (last - one) | last


@kernel
def _follow(
    pixels: Pixels,
    row_edges: Column,
    col_edges: Column,
    areas: Floats,
    recent: Recent,
    totals: Totals,
) -> bool:
    """False if a table of the totals is too small."""
    _, addresses, _, lanes, context_lanes = pixels
    width, across, dates = col_edges[-1], col_edges.size - 1, u64(addresses.size)
    histories, kept = recent[1], u64(0)
    for cell_row in range(row_edges.size - 1):
        for row in range(row_edges[cell_row], row_edges[cell_row + 1]):
            for col in range(across):
                area, stop = areas[cell_row * across + col], row * width + col_edges[col + 1]
                for start in range(row * width + col_edges[col], stop, u64(LANES)):
                    ends, done = _find_runs(pixels, u64(start), stop), u64(0)
                    while ends:
                        lane = lowest_bit(ends)
                        ends &= ends - u64(1)
                        for date in range(dates):
                            histories[kept, date] = lanes[date * u64(LANES) + lane]
                        length, done = lane + u64(1) - done, lane + u64(1)
                        kept = _add_recent(recent, kept, u64(context_lanes[lane]), length, area)
                    if kept >= u64(_RECENT - LANES):
                        if not _add_to_totals(recent, kept, dates, totals):
                            return False
                        kept = u64(0)
    return _add_to_totals(recent, kept, dates, totals)


@kernel
def _add_recent(
    recent: Recent, kept: np.uint64, context: np.uint64, pixels: np.uint64, area: float
) -> np.uint64:
    """Add a run whose history is in the first free row. Return how many rows are then kept."""
    slots, _, words, sizes, areas = recent
    words[kept, -1], key = context, u64(0)
    for word in range(u64(words.shape[1])):
        key = (key ^ key >> u64(32) ^ words[kept, word]) * GAMMA
    at = key >> u64(64 - _RECENT_SLOT_BITS)
    while slots[at]:
        row, difference = u64(slots[at]) - u64(1), u64(0)
        for word in range(u64(words.shape[1])):
            difference |= words[row, word] ^ words[kept, word]
        if not difference:
            sizes[row] += pixels
            areas[row] += np.int64(pixels) * area
            return kept
        at = (at + u64(1)) & u64(slots.size - 1)
    slots[at], sizes[kept], areas[kept] = kept + u64(1), pixels, np.int64(pixels) * area
    return kept + u64(1)


@kernel
def _add_to_totals(recent: Recent, kept: np.uint64, dates: np.uint64, totals: Totals) -> bool:
    """Count the recent histories, and forget them. False if a table is too small."""
    slots, histories, words, sizes, areas = recent
    _, _, events, paths, _, _ = totals
    for row in range(kept):
        _add_history(histories[row], dates, words[row, -1], sizes[row], areas[row], totals)
    for at in range(slots.size):
        slots[at] = 0
    return bool(events[2][0] < events[2][1] and paths[2][0] < paths[2][1])


@kernel
def _add_history(
    history: Column,
    dates: np.uint64,
    context: np.uint64,
    pixels: np.uint64,
    area: float,
    totals: Totals,
) -> None:
    classes, steps, events, paths, of_paths, indices = totals
    one, size = u64(1), u64(max(classes.size, _PATTERNS))
    stepped = u64(0)
    for date in range(one, dates):  # with no branch, which could not be foreseen
        steps[stepped] = date
        stepped += u64(history[date] != history[date - one])
    began, ended = history[0], history[dates - one]
    key, changes, pattern = classes[began], 0, HAS_GAP * (classes[began] == 0)
    for step in range(stepped):
        date = steps[step]
        own = classes[history[date]]
        if own != classes[history[date - one]]:
            key, changes = mix(key + GAMMA) + own, changes + 1
            older = classes[history[max(date, u64(2)) - u64(2)]]
            pattern |= HAS_GAP * (own == 0) + FLICKER * (own == older)
    if changes:
        pattern |= EVER_CHANGED | CHANGED_ONCE * (changes == 1)
        pattern |= RETURNED * (classes[began] == classes[ended])

    first_row = context * u64(2) * (dates + one)
    _add(events, _event(first_row, pattern, began, size), pixels, area)
    if began != ended:
        _add(events, _event(first_row + dates, began, ended, size), pixels, area)
    for copy in range(u64(1 + (pattern & HAS_GAP))):
        for step in range(stepped):
            date = steps[step]
            row = first_row + copy * (dates + one) + date
            _add(events, _event(row, history[date - one], history[date], size), pixels, area)
    if pattern & HAS_GAP:
        return

    row = paths[2][0]
    _add(paths, mix(key) + context, pixels, area)
    if paths[2][0] > row:
        of_paths[0, row], of_paths[1, row] = context, key
        indices[row, 0], length = began + 1, 1
        for step in range(stepped):
            index = history[steps[step]]
            if classes[index] != classes[history[steps[step] - one]]:
                indices[row, length], length = index + 1, length + 1


@kernel
def _event(row: np.uint64, before: int, after: int, size: np.uint64) -> np.uint64:
    return (row * size + u64(before)) * size + u64(after)


@kernel
def _draw(pixels: Pixels, classes: Column, bands: Column) -> None:
    first, addresses, _, lanes, _ = pixels
    for start in range(0, first.size, LANES):
        ends, done = _find_runs(pixels, u64(start), u64(first.size)), start
        while ends:
            lane = int(np.int64(lowest_bit(ends)))
            ends &= ends - u64(1)
            before, changes, earliest, latest = classes[lanes[lane]], 0, 0, 0
            for date in range(addresses.size):
                own = classes[lanes[date * LANES + lane]]
                if not own:
                    changes = earliest = latest = NO_HISTORY
                    break
                if own != before:
                    before, changes, earliest, latest = own, changes + 1, earliest or date, date
            for at in range(done, start + lane + 1):
                bands[0, at], bands[1, at], bands[2, at] = changes, earliest, latest
            done = start + lane + 1
