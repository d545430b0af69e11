"""Undoing PNG's filters and TIFF's predictor, which store values as differences from guesses."""

from collections.abc import Iterable

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import (
    LANES,
    add_lanes,
    equal_lanes,
    fill_lanes,
    kernel,
    lowest_bit,
    run_ends,
    u64,
)

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def unfilter(
    images: Iterable[bytearray], shape: tuple[int, int, int], bytes_per_pixel: int
) -> Column | None:
    """The rows of alike images without their filters, or None if a filter is unknown.

    `shape` counts images, rows and a row's bytes. Each image is done while it is still in cache.
    """
    count, height, length = shape
    # The filters take a row of zeros to lie above an image. Vectors may reach past the last row.
    plain = np.empty((count * height + 1) * length + LANES, np.uint8)
    plain[:length] = 0
    for number, image in enumerate(images):
        start = (number * height + 1) * length
        if not _unfilter(np.frombuffer(image, np.uint8), plain, start, length, bytes_per_pixel):
            return None
    return plain[length:-LANES].reshape(-1, length)


def undo_differences(block: Column) -> Column:
    """Undo TIFF's predictor in a contiguous block of rows, columns and samples, in place."""
    rows = block.view(f"u{block.itemsize}").reshape(len(block), -1)
    _add_up_rows(rows, u64(block.shape[2]))
    return block


@kernel
def _add_up_rows(rows: Column, step: np.uint64) -> None:
    """The predictor stores each sample as its difference from the one to its left."""
    for row in range(rows.shape[0]):
        for sample in range(step):
            total = u64(0)
            for at in range(sample, u64(rows.shape[1]), step):
                total += rows[row, at]
                rows[row, at] = total


@kernel
def _unfilter(filtered: Column, plain: Column, top: int, row_bytes: int, pixel_bytes: int) -> bool:
    one, length, step = u64(1), u64(row_bytes), u64(pixel_bytes)
    in_vectors = length - length % u64(LANES)
    for row in range(u64(filtered.size) // (length + one)):
        start, here = row * (length + one) + one, u64(top) + row * length
        kind, above = filtered[start - one], here - length if row else u64(0)
        if kind > _PAETH:
            return False
        if kind == _NONE:
            for at in range(length):
                plain[here + at] = filtered[start + at]
        elif kind == _UP:
            for at in range(u64(0), in_vectors, u64(LANES)):
                add_lanes(plain, here + at, above + at, filtered, start + at)
            for at in range(in_vectors, length):
                plain[here + at] = filtered[start + at] + plain[above + at]
        elif step == 1 and kind != _AVERAGE:
            _unfilter_runs(kind, filtered, start, plain, above, here, length)
        else:
            _unfilter_bytes(kind, filtered, start, plain, above, here, length, step)
    return True


@kernel
def _unfilter_runs(
    kind: int,
    filtered: Column,
    start: np.uint64,
    plain: Column,
    above: np.uint64,
    here: np.uint64,
    length: np.uint64,
) -> None:
    """A byte repeats the one to its left unless its difference is not 0, or the row above steps."""
    one, lanes, zero = u64(1), u64(LANES), np.uint8(0)
    value = np.uint8(filtered[start] + _guess(kind, zero, plain[above], zero))
    plain[here] = value
    for col in range(one, length, lanes):
        changes = ~u64(0)
        if start + col + lanes <= u64(filtered.size):
            changes = ~equal_lanes(filtered, start + col, zero)
        if kind == _PAETH:
            changes |= run_ends(plain, above + col - one)
        if length - col < lanes:
            changes &= (one << (length - col)) - one
        fill_lanes(plain, here + col, value)  # what goes past a run's end is overwritten
        while changes:
            at = col + lowest_bit(changes)
            guess = _guess(kind, value, plain[above + at], plain[above + at - one])
            value = np.uint8(filtered[start + at] + guess)
            fill_lanes(plain, here + at, value)
            changes &= changes - one


@kernel
def _unfilter_bytes(
    kind: int,
    filtered: Column,
    start: np.uint64,
    plain: Column,
    above: np.uint64,
    here: np.uint64,
    length: np.uint64,
    step: np.uint64,
) -> None:
    for at in range(length):
        left = plain[here + at - step] if at >= step else np.uint8(0)
        corner = plain[above + at - step] if at >= step else np.uint8(0)
        plain[here + at] = filtered[start + at] + _guess(kind, left, plain[above + at], corner)


@kernel
def _guess(kind: int, left: np.uint8, up: np.uint8, corner: np.uint8) -> np.uint8:
    if kind == _SUB:
        return left
    if kind == _AVERAGE:
        return np.uint8((np.int32(left) + np.int32(up)) >> 1)
    down, across = np.int32(left) - np.int32(corner), np.int32(up) - np.int32(corner)
    off_left, off_up, off_corner = abs(across), abs(down), abs(across + down)
    # Masks and not branches, since a processor cannot foresee which is nearest.
    is_corner = (off_corner - off_up) >> 31
    is_not_left = ((off_up - off_left) | (off_corner - off_left)) >> 31
    return np.uint8(left + (is_not_left & (across - down - (is_corner & across))))
