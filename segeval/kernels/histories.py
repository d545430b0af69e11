"""Following pixels through all the dates of a series, 64 at a time.

Neighbours with one history are taken as a run, and only the dates at which a run changes are
visited. So the work follows the change, and not the number of dates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.kernels.compiler import (
    LANES,
    array_at,
    flat,
    kernel,
    lowest_bit,
    prefetch,
    u64,
    unequal_lanes,
)
from segeval.kernels.drawing import GAMMA, mix

# The bits of a run's pattern. With a gap, any change of class is only from or to none.
HAS_GAP, EVER_CHANGED, CHANGED_ONCE, RETURNED, FLICKER = 1, 2, 4, 8, 16
NO_HISTORY = 2**16 - 1
_PATTERNS = 32
_AHEAD = 4 * LANES
# The rows of the array that holds what is known of each run, by its last pixel's lane.
_LENGTH, _KEY, _PATTERN, _CHANGES, _FIRST, _LAST = range(6)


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
    """The arrays of a window, all of one shape.

    Attributes:
        indices: Those of each date, of one type and in one coding.
        classes: For each index, 0 if it has no class, and else a number that only its class has.
        context: What else tells pixels apart, such as their zone.
        edges: Those of the cells' rows and columns. `areas` has a pixel's area in each cell.
    """

    indices: Sequence[Column]
    classes: Column
    context: Column | None
    edges: tuple[Column, Column]
    areas: Floats


def follow(dates: Dates, room: list[int], bands: Column | None = None) -> tuple[Events, Paths]:
    """Count a window's events and trajectories.

    Args:
        room: The rows to allow for each of the two. They are raised if they are too few.
        bands: If given, it gets each pixel's number of changes and the positions of the dates of
            its first and last, or `NO_HISTORY`.
    """
    arrays, size = list(map(flat, dates.indices)), max(len(dates.classes), _PATTERNS)
    addresses = np.array([own.__array_interface__["data"][0] for own in arrays], np.uint64)
    context = flat(np.empty(0) if dates.context is None else dates.context, np.dtype(np.uint32))
    window = arrays[0], addresses, flat(dates.classes), context, *dates.edges, flat(dates.areas)
    scratch = np.empty(len(arrays), np.uint64), np.empty((6, LANES), np.uint64)
    drawn = np.empty(0, np.uint16) if bands is None else bands.reshape(-1)
    while True:
        events, paths = map(_new_table, rows := list(room))
        of_paths = np.empty((2, rows[1]), np.uint64), np.zeros((rows[1], len(arrays)), np.uint16)
        if _follow(*window, u64(size), *scratch, events, paths, *of_paths, drawn):
            break
        for number, (_, _, (used, most)) in enumerate((events, paths)):
            room[number] = max(room[number], int(most) * (4 if used == most else 1))
    keys, *amounts = _filled(events)
    rest, after = np.divmod(keys.astype(np.int64), size)
    rest, before = np.divmod(rest, size)
    rest, date = np.divmod(rest, len(arrays) + 1)
    _, *of_each = _filled(paths)
    (context, key), indices = of_paths[0][:, : len(of_each[0])], of_paths[1][: len(of_each[0])]
    return (
        Events(rest >> 1, rest & 1, date, before, after, amounts[0], amounts[1]),
        Paths(context.astype(np.int64), key, indices, of_each[0], of_each[1]),
    )


# A slot has a key, pixels, an area and a row number, so that one read of memory finds them all.
# The table is its slots as whole numbers, the same as reals, and how many rows it has and may have.
HashTable = tuple[Column, Floats, Column]
_SLOT = 4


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
    reals[at + u64(2)] += np.int64(pixels) * area


@kernel
def _unequal(one: Column, start: np.uint64, other: Column, other_start: np.uint64) -> np.uint64:
    """Bit i says whether they differ i elements on. Beyond their end they do not."""
    size = u64(one.size)
    if other_start + u64(LANES) <= size:
        return u64(unequal_lanes(one, start, other, other_start))
    bits = u64(0)
    for lane in range(size - other_start):
        bits |= u64(one[start + lane] != other[other_start + lane]) << lane
    return bits


@kernel
def _follow(
    first: Column,
    addresses: Column,
    classes: Column,
    context: Column,
    row_edges: Column,
    col_edges: Column,
    areas: Floats,
    size: np.uint64,
    changed: Column,
    runs: Column,
    events: HashTable,
    paths: HashTable,
    of_paths: Column,
    indices: Column,
    bands: Column,
) -> bool:
    """False if a table is too small."""
    width, across, dates = col_edges[-1], col_edges.size - 1, u64(addresses.size)
    for cell_row in range(row_edges.size - 1):
        for row in range(row_edges[cell_row], row_edges[cell_row + 1]):
            for col in range(across):
                area, stop = areas[cell_row * across + col], row * width + col_edges[col + 1]
                for begin in range(row * width + col_edges[col], stop, u64(LANES)):
                    start = u64(begin)
                    ends = _find_runs(first, addresses, context, start, stop, changed)
                    _start_runs(first, classes, start, ends, runs)
                    place = first, addresses, context, size, area
                    for date in range(u64(1), dates):
                        bits = changed[date] & ends
                        if bits:
                            _change_runs(place, classes, start, u64(date), bits, runs, events)
                    while ends:
                        lane = lowest_bit(ends)
                        ends &= ends - u64(1)
                        pixel = start + lane
                        _end_run(place, classes, pixel, runs, lane, events)
                        if not runs[_PATTERN, lane] & u64(HAS_GAP):
                            _add_path(place, classes, pixel, runs, lane, paths, of_paths, indices)
                        if bands.size:
                            _draw_run(pixel, runs, lane, bands)
            if events[2][0] == events[2][1] or paths[2][0] == paths[2][1]:
                return False
    return True


Place = tuple[Column, Column, Column, np.uint64, float]  # as `_follow` packs it


@kernel
def _find_runs(
    first: Column,
    addresses: Column,
    context: Column,
    start: np.uint64,
    stop: np.uint64,
    changed: Column,
) -> np.uint64:
    """The lanes at which a run ends. `changed` gets those that change at each date."""
    one, before = u64(1), first
    ends = _unequal(context, start, context, start + one) if context.size else u64(0)
    for date in range(u64(addresses.size)):
        now = array_at(first, addresses[date])
        prefetch(now, start + u64(_AHEAD))  # the processor cannot follow so many arrays
        ends |= _unequal(now, start, now, start + one)
        changed[date] = _unequal(before, start, now, start)
        before = now
    last = one << (min(stop - start, u64(LANES)) - one)
    return ends & (last - one) | last


@kernel
def _start_runs(
    first: Column, classes: Column, start: np.uint64, ends: np.uint64, runs: Column
) -> None:
    before = u64(0)
    while ends:
        lane = lowest_bit(ends)
        ends &= ends - u64(1)
        own = classes[first[start + lane]]
        runs[_LENGTH, lane], runs[_KEY, lane] = lane + u64(1) - before, own
        runs[_PATTERN, lane] = HAS_GAP * (own == 0)
        runs[_CHANGES, lane] = runs[_FIRST, lane] = runs[_LAST, lane] = 0
        before = lane + u64(1)


@kernel
def _event(
    place: Place, pixel: np.uint64, is_copy: int, date: np.uint64, before: int, after: int
) -> np.uint64:
    _, addresses, context, size, _ = place
    key = (u64(context[pixel]) if context.size else u64(0)) * u64(2) + u64(is_copy)
    return ((key * u64(addresses.size + 1) + date) * size + u64(before)) * size + u64(after)


@kernel
def _change_runs(
    place: Place,
    classes: Column,
    start: np.uint64,
    date: np.uint64,
    bits: np.uint64,
    runs: Column,
    events: HashTable,
) -> None:
    first, addresses, _, _, area = place
    one = u64(1)
    older = array_at(first, addresses[max(date, u64(2)) - u64(2)])
    before, now = array_at(first, addresses[date - one]), array_at(first, addresses[date])
    while bits:
        lane = lowest_bit(bits)
        bits &= bits - one
        pixel = start + lane
        key = _event(place, pixel, 0, date, before[pixel], now[pixel])
        _add(events, key, runs[_LENGTH, lane], area)
        own = classes[now[pixel]]
        if own != classes[before[pixel]]:
            runs[_KEY, lane] = mix(runs[_KEY, lane] + GAMMA) + own
            runs[_PATTERN, lane] |= u64(
                HAS_GAP * (own == 0) + FLICKER * (own == classes[older[pixel]])
            )
            runs[_FIRST, lane] = runs[_FIRST, lane] if runs[_CHANGES, lane] else date
            runs[_LAST, lane] = date
            runs[_CHANGES, lane] += one


@kernel
def _end_run(
    place: Place,
    classes: Column,
    pixel: np.uint64,
    runs: Column,
    lane: np.uint64,
    events: HashTable,
) -> None:
    first, addresses, _, _, area = place
    dates, length, changes = u64(addresses.size), runs[_LENGTH, lane], runs[_CHANGES, lane]
    began, ended = first[pixel], array_at(first, addresses[dates - u64(1)])[pixel]
    pattern = np.int64(runs[_PATTERN, lane])
    if changes:
        pattern |= EVER_CHANGED | CHANGED_ONCE * (changes == 1)
        pattern |= RETURNED * (classes[began] == classes[ended])
    _add(events, _event(place, pixel, 0, u64(0), int(pattern), began), length, area)
    if began != ended:
        _add(events, _event(place, pixel, 0, dates, began, ended), length, area)
    if pattern & HAS_GAP:
        before = began
        for date in range(u64(1), dates):
            now = array_at(first, addresses[date])[pixel]
            if now != before:
                _add(events, _event(place, pixel, 1, u64(date), before, now), length, area)
            before = now


@kernel
def _add_path(
    place: Place,
    classes: Column,
    pixel: np.uint64,
    runs: Column,
    lane: np.uint64,
    paths: HashTable,
    of_paths: Column,
    indices: Column,
) -> None:
    first, addresses, context, _, area = place
    own, key, row = u64(context[pixel]) if context.size else u64(0), runs[_KEY, lane], paths[2][0]
    _add(paths, mix(key) + own, runs[_LENGTH, lane], area)
    if paths[2][0] > row:
        of_paths[0, row], of_paths[1, row] = own, key
        length, before = 0, u64(0)
        for date in range(addresses.size):
            index = array_at(first, addresses[date])[pixel]
            if classes[index] != before:
                indices[row, length] = index + 1
                length, before = length + 1, classes[index]


@kernel
def _draw_run(pixel: np.uint64, runs: Column, lane: np.uint64, bands: Column) -> None:
    has_gap, size = runs[_PATTERN, lane] & u64(HAS_GAP), u64(bands.size // 3)
    for band in range(u64(3)):
        value = u64(NO_HISTORY) if has_gap else runs[u64(_CHANGES) + band, lane]
        for back in range(runs[_LENGTH, lane]):
            bands[band * size + pixel - back] = value
