"""Following each pixel from one date to the next. Only the pixels that change are visited."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import LANES, flat, kernel, lowest_bit, u64, unequal_lanes
from segeval.kernels.drawing import GAMMA, mix

HAS_GAP, FLICKERS = 1, 2


class History(NamedTuple):
    """What is known of each pixel so far, row after row. A label of 0 is no class.

    Attributes:
        key: A hash of its classes in order, with repeats joined.
        marks: `HAS_GAP` and `FLICKERS`, as bits.
        first: The position of the date at which it first had another label, or 0. Likewise `last`.
    """

    key: Column
    changes: Column
    marks: Column
    first: Column
    last: Column


def start_history(labels: Column, codes: Column) -> History:
    """`codes` has the class of each label, as 64 bits."""
    key = np.empty(labels.size, np.uint64)
    changes, marks, first, last = np.zeros((4, labels.size), np.uint8)
    _start(flat(labels), flat(codes), key, marks)
    return History(key, changes, marks, first, last)


def extend_history(history: History, recent: list[Column], codes: Column, date: int) -> None:
    """`recent` has the labels at up to three dates, which end with this one."""
    older, before, now = map(flat, (recent[0], recent[-2], recent[-1]))
    _extend(older, before, now, flat(codes), np.uint8(date), *history)


@kernel
def _start(labels: Column, codes: Column, key: Column, marks: Column) -> None:
    for pixel in range(u64(labels.size)):
        key[pixel] = codes[labels[pixel]] * GAMMA
        marks[pixel] = HAS_GAP * (labels[pixel] == 0)


@kernel
def _extend(
    older: Column,
    before: Column,
    now: Column,
    codes: Column,
    date: np.uint8,
    key: Column,
    changes: Column,
    marks: Column,
    first: Column,
    last: Column,
) -> None:
    one, lanes, size = u64(1), u64(LANES), u64(now.size)
    for start in range(u64(0), size, lanes):
        if start + lanes <= size:
            changed = unequal_lanes(before, now, start)
        else:
            changed = u64(0)
            for lane in range(size - start):
                changed |= u64(before[start + lane] != now[start + lane]) << lane
        while changed:
            pixel = start + lowest_bit(changed)
            changed &= changed - one
            label = now[pixel]
            key[pixel] = mix(key[pixel] + GAMMA) + codes[label] * GAMMA
            marks[pixel] |= HAS_GAP * (label == 0) | FLICKERS * (label == older[pixel])
            first[pixel] = first[pixel] if changes[pixel] else date
            last[pixel] = date
            changes[pixel] += 1


def extend_paths(paths: Column, lengths: Column, index: Column, labels: Column, at: Column) -> None:
    """Add one date to the classes of the pixels `at` these places, where it differs from the last.

    `labels` has the label of each index, and `paths` a row for each place.
    """
    _extend_paths(paths.reshape(-1), u64(paths.shape[1]), lengths, flat(index), flat(labels), at)


@kernel
def _extend_paths(
    paths: Column, width: np.uint64, lengths: Column, index: Column, labels: Column, at: Column
) -> None:
    for row in range(u64(at.size)):
        label, end = labels[index[at[row]]], row * width + u64(lengths[row])
        if not lengths[row] or paths[end - u64(1)] != label:
            paths[end] = label
            lengths[row] += 1


def first_places(index: Column, has_gap: Column, size: int) -> Column:
    """For each index, the first pixel that has it and no gap."""
    places = np.zeros(size, np.uint64)
    _first_places(flat(index), flat(has_gap), places)
    return places


@kernel
def _first_places(index: Column, has_gap: Column, places: Column) -> None:
    for pixel in range(index.size - 1, -1, -1):
        if not has_gap[u64(pixel)]:
            places[index[u64(pixel)]] = pixel
