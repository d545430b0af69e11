"""A checksum of labels and their places, which adds up over windows.

It is the sum, modulo 2⁶⁴, of each pixel's weight times A^row · B^col · (B − 1). Along a run of
equal pixels that sum telescopes, so only the ends of runs cost anything.
"""

from functools import lru_cache

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import LANES, flat, kernel, lowest_bit, run_ends, u64

MODULUS = 2**64
# Saved runs depend on these. Each is 5 modulo 8, which gives its powers the longest period.
_A, _B = 0x5851F42D4C957F2D, 0xD1342543DE82EF95


def checksums(index: Column, weights: Column, images: int) -> Column:
    """That of each image in an unsigned 2-D stack. `weights` has a uint64 for each value."""
    totals = np.empty(images, u64)
    _add_up_runs(flat(index), weights, _powers(index.shape[1]), totals)
    return totals


def moved(checksums: Column, row: int, col: int) -> list[int]:
    """The checksums of the same pixels, if they start at this place and not at the origin."""
    return list((checksums * u64(pow(_A, row, MODULUS) * pow(_B, col, MODULUS) % MODULUS)).tolist())


@lru_cache(maxsize=16)
def _powers(width: int) -> Column:
    return np.cumprod(np.array([1, *[_B] * width], u64))


@kernel
def _add_up_runs(index: Column, weights: Column, powers: Column, totals: Column) -> None:
    pixels, width = u64(index.size // totals.size), u64(powers.size - 1)
    for image in range(u64(totals.size)):
        total, row_factor = u64(0), u64(1)
        for first in range(image * pixels, (image + u64(1)) * pixels, width):
            total += _add_up_row(index, weights, powers, u64(first)) * row_factor
            row_factor *= u64(_A)
        totals[image] = total


@kernel
def _add_up_row(index: Column, weights: Column, powers: Column, first: np.uint64) -> np.uint64:
    one, lanes, size, width = u64(1), u64(LANES), u64(index.size), u64(powers.size - 1)
    total, before = u64(0), one
    for col in range(u64(0), width, lanes):
        ends = run_ends(index, first + col) if first + col + lanes < size else ~u64(0)
        if width - col <= lanes:
            last = one << (width - col - one)
            ends = ends & (last - one) | last
        while ends:
            end = col + lowest_bit(ends)
            total += weights[index[first + end]] * (powers[end + one] - before)
            before = powers[end + one]
            ends &= ends - one
    return total
