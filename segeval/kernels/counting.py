"""Turning values into small indices, and counting their combinations in each cell of a lattice."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import (
    LANES,
    flat,
    float_bits,
    kernel,
    lowest_bit,
    prefetch,
    run_ends,
    set_bits,
    u64,
)
from segeval.model.scores import FLOAT_BINS, LOGIT_SPAN, ODDS_FIRST_BIN, ODDS_SHIFT

# With more runs than this in 64 pixels, visiting every pixel is quicker than finding the runs.
_MOST_RUNS = 48
_NOISY_STRETCH = 256
_USUAL_ROWS = 2**15

_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # Fibonacci hashing


class JointCounts(NamedTuple):
    """One row for each combination that occurs in each cell. Cells are numbered row by row."""

    cell: Column
    indices: list[Column]
    pixels: Column


def count_combinations(
    layers: Sequence[Column], sizes: Sequence[int], row_edges: Column, col_edges: Column
) -> JointCounts:
    """Count unsigned 2-D arrays against one another. Their values must be below `sizes`."""
    assert all(layer.shape == (row_edges[-1], col_edges[-1]) for layer in layers)
    assert max(layers[0].size, math.prod(sizes)) < 2**32
    dtype = np.result_type(*layers)
    arrays = tuple([flat(layer, dtype) for layer in layers]), tuple(map(u64, sizes))
    edges = row_edges.astype(np.uint64, copy=False), col_edges.astype(np.uint64, copy=False)
    table = np.zeros(math.prod(sizes), np.uint32)
    cells = (len(row_edges) - 1) * (len(col_edges) - 1)
    rows_in_cell = np.empty(cells, np.int64)
    # Only noise needs a row for every pixel, and room for that is slow to come by.
    for room in (min(table.size + _USUAL_ROWS, layers[0].size), layers[0].size):
        keys, pixels = np.empty((2, room), np.uint32)
        found = _count_combinations(*arrays, *edges, table, keys, pixels, rows_in_cell)
        if found:
            break
    cell = np.repeat(np.arange(cells), rows_in_cell)
    return JointCounts(cell, _indices_in(keys[:found], sizes), pixels[:found].astype(np.int64))


def _indices_in(keys: Column, sizes: Sequence[int]) -> list[Column]:
    """The reverse of `_key`."""
    if len(sizes) == 1:
        return [keys.astype(np.int64)]
    others = keys // sizes[-1]
    last = keys - others * sizes[-1]  # far quicker than a remainder
    return [*_indices_in(others, sizes[:-1]), last.astype(np.int64)]


@kernel
def _count_combinations(
    layers: tuple[Column, ...],
    sizes: tuple[np.uint64, ...],
    row_edges: Column,
    col_edges: Column,
    table: Column,
    keys: Column,
    pixels: Column,
    rows_in_cell: Column,
) -> np.uint64:
    """The number of rows, or 0 if there may be no room for them."""
    width = col_edges[-1]
    ahead = width * u64(2)  # the processor cannot foresee the jumps between a cell's rows
    found, cell = u64(0), 0
    for cell_row in range(row_edges.size - 1):
        for column in range(col_edges.size - 1):
            found_before, left, right = found, col_edges[column], col_edges[column + 1]
            cell_size = (row_edges[cell_row + 1] - row_edges[cell_row]) * (right - left)
            if found + min(cell_size, u64(table.size)) > u64(keys.size):
                return u64(0)
            for row in range(row_edges[cell_row], row_edges[cell_row + 1]):
                start, stop = row * width + left, row * width + right
                found = _count_span(layers, sizes, start, stop, ahead, table, keys, found)
            for index in range(found_before, found):
                pixels[index] = table[keys[index]]
                table[keys[index]] = 0
            rows_in_cell[cell] = found - found_before
            cell += 1
    return found


@kernel
def _count_span(
    layers: tuple[Column, ...],
    sizes: tuple[np.uint64, ...],
    start: np.uint64,
    stop: np.uint64,
    ahead: np.uint64,
    table: Column,
    keys: Column,
    found: np.uint64,
) -> np.uint64:
    # Label rasters are long runs, on which `table[key] += 1` would wait on its own last store.
    # So find where runs end, 64 pixels at a time, and add each run's length.
    one, lanes, size = u64(1), u64(LANES), u64(layers[0].size)
    run_start = start
    while start < stop:
        ends = u64(0)
        for layer in layers:
            prefetch(layer, start + ahead)
            ends |= run_ends(layer, start) if start + lanes < size else ~u64(0)
        if stop - start <= lanes:
            last = one << (stop - start - one)
            ends = ends & (last - one) | last
        if set_bits(ends) > _MOST_RUNS:
            start = min(start + u64(_NOISY_STRETCH), stop)
            for pixel in range(run_start, start):
                found = _add(_key(layers, sizes, pixel), one, table, keys, found)
            run_start = start
            continue
        while ends:
            pixel = start + lowest_bit(ends)
            length = pixel + one - run_start
            found = _add(_key(layers, sizes, pixel), length, table, keys, found)
            run_start = pixel + one
            ends &= ends - one
        start += lanes
    return found


@kernel
def _key(layers: tuple[Column, ...], sizes: tuple[np.uint64, ...], pixel: int) -> np.uint64:
    """Where the pixel's combination lies in the table."""
    key = u64(0)
    for at in range(len(layers)):
        key = key * sizes[at] + layers[at][pixel]
    return key


@kernel
def _add(
    key: np.uint64, length: np.uint64, table: Column, keys: Column, found: np.uint64
) -> np.uint64:
    """Add to the table, and list the key if it is new, so that no one has to search the table."""
    before = table[key]
    table[key] = before + length
    if before:
        return found
    keys[found] = key
    return found + u64(1)


def to_indices(values: Column, most: int) -> tuple[Column, Column] | None:
    """The distinct values and each pixel's index among them, or None if there are over `most`."""
    bits = flat(values).view(f"u{values.itemsize}")
    most = min(most, values.size)
    hash_bits = (4 * most + 1).bit_length()
    slots = np.zeros(2**hash_bits, np.uint32)
    distinct = np.empty(most, bits.dtype)
    indices = np.empty(values.size, np.uint16 if most < 2**16 - 2 else np.uint32)
    found = _to_indices(bits, u64(64 - hash_bits), slots, distinct, indices)
    if found < 0:
        return None
    return distinct[:found].view(values.dtype), indices.reshape(values.shape)


def occurring(indices: Column, size: int) -> Column:
    """Whether each index below `size` occurs."""
    seen = np.zeros(size, bool)
    _mark_seen(flat(indices), seen)
    return seen


def look_up(table: Column, indices: Column, out: Column | None = None) -> Column:
    """`table[indices]`, without first widening the indices to 64 bits as NumPy would."""
    values = np.empty(indices.shape, table.dtype) if out is None else out
    assert values.shape == indices.shape
    assert values.flags.c_contiguous
    _look_up(flat(table), flat(indices), values.reshape(-1))
    return values


@kernel
def _to_indices(
    values: Column, shift: np.uint64, slots: Column, distinct: Column, indices: Column
) -> int:
    one, lanes, size = u64(1), u64(LANES), u64(values.size)
    found, start = 0, u64(0)
    while start < size:
        stop = min(start + lanes, size)
        uniform = stop < size and run_ends(values, start) == 0
        for pixel in range(start, start + one if uniform else stop):
            value = values[pixel]
            slot = (u64(value) * u64(_GOLDEN_RATIO)) >> shift
            while slots[slot] and distinct[slots[slot] - one] != value:
                slot = (slot + one) & u64(slots.size - 1)
            if not slots[slot]:
                if found == distinct.size:
                    return -1
                distinct[found] = value
                found += 1
                slots[slot] = found
            indices[pixel] = slots[slot] - one
        if uniform:
            index = indices[start]
            for lane in range(lanes):
                indices[start + lane] = index
        start = stop
    return found


@kernel
def _look_up(table: Column, indices: Column, values: Column) -> None:
    lanes, size = u64(LANES), u64(indices.size)
    for start in range(u64(0), size, lanes):
        if start + lanes < size and not run_ends(indices, start):
            value = table[indices[start]]
            for lane in range(lanes):
                values[start + lane] = value
        else:
            for pixel in range(start, min(start + lanes, size)):
                values[pixel] = table[indices[pixel]]


@kernel
def _mark_seen(indices: Column, seen: Column) -> None:
    lanes, size = u64(LANES), u64(indices.size)
    whole = (size - min(size, u64(1))) // lanes * lanes
    for start in range(u64(0), whole, lanes):
        ends = run_ends(indices, start)
        while ends:
            seen[indices[start + lowest_bit(ends)]] = True
            ends &= ends - u64(1)
    for pixel in range(whole, size):
        seen[indices[pixel]] = True


def bin_floats(scores: Column, *, logits: bool) -> Column:
    """The bin of each probability or logit. NaN gets some bin, and is for the caller to mask."""
    bins = np.empty(scores.shape, np.uint32)
    values = flat(scores, np.promote_types(scores.dtype, np.float32))
    fill_bins = _bin_logits if logits else _bin_probabilities
    fill_bins(values, bins.reshape(-1))
    return bins


@kernel
def _bin_probabilities(scores: Column, bins: Column) -> None:
    for pixel in range(scores.size):
        probability = np.float64(scores[pixel])
        key = (float_bits(probability / (1.0 - probability)) >> ODDS_SHIFT) - ODDS_FIRST_BIN
        bins[pixel] = min(max(key, 0), FLOAT_BINS - 1)


@kernel
def _bin_logits(scores: Column, bins: Column) -> None:
    for pixel in range(scores.size):
        position = (scores[pixel] / LOGIT_SPAN + 1.0) * (FLOAT_BINS / 2)
        bins[pixel] = min(position, FLOAT_BINS - 1.0) if position > 0 else 0.0
