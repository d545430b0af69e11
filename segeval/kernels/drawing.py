"""Keeping the pixels of each stratum that have the smallest random keys.

A pixel's key follows from the seed and its position alone, so no draw depends on the windows.
"""

import numpy as np

from segeval.arrays import Column
from segeval.kernels.compiler import flat, kernel, u64

# The constants of SplitMix64 (Steele, Lea and Flood 2014). It gives no two positions one key.
GAMMA, _FIRST, _SECOND = u64(0x9E3779B97F4A7C15), u64(0xBF58476D1CE4E5B9), u64(0x94D049BB133111EB)


def smallest_keys(
    index: Column, strata: Column, wanted: Column, seed: int, first: int, stride: int
) -> tuple[Column, Column]:
    """The smallest keys and their positions, stratum after stratum and in no order within one.

    Args:
        index: A window's pixels, as indices into `strata`.
        strata: The stratum of each index, or a negative number.
        wanted: How many to keep of each stratum. The window must have as many.
        first: The position of the window's first pixel. Its rows are `stride` apart.
    """
    starts = np.append(0, np.cumsum(wanted)).astype(np.int64)
    keys = np.full(starts[-1], ~u64(0))
    positions = np.zeros(starts[-1], np.uint64)
    heaps = np.where(strata < 0, -1, starts[np.maximum(strata, 0)])
    sizes = np.append(wanted, 0).astype(np.int64)[np.maximum(strata, -1)]
    place = u64(seed), u64(first), u64(stride), u64(index.shape[1])
    _keep_smallest(flat(index), np.where(sizes > 0, heaps, -1), sizes, *place, keys, positions)
    return keys, positions.astype(np.int64)


@kernel
def _keep_smallest(
    index: Column,
    heaps: Column,
    sizes: Column,
    seed: np.uint64,
    first: np.uint64,
    stride: np.uint64,
    width: np.uint64,
    keys: Column,
    positions: Column,
) -> None:
    """Each stratum has a heap in `keys`, with the largest key that it has kept on top."""
    offset = mix(seed)
    for row in range(u64(index.size) // width):
        for col in range(width):
            own = index[row * width + col]
            top = heaps[own]
            if top >= 0:
                position = first + row * stride + col
                key = mix(offset + (position + u64(1)) * GAMMA)
                if key <= keys[top]:
                    _replace_top(keys, positions, top, sizes[own], key, position)


@kernel
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> u64(30)) * _FIRST
    bits = (bits ^ bits >> u64(27)) * _SECOND
    return bits ^ bits >> u64(31)


@kernel
def _replace_top(
    keys: Column, positions: Column, top: int, size: int, key: np.uint64, position: np.uint64
) -> None:
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and keys[top + child + 1] > keys[top + child]:
            child += 1
        if keys[top + child] <= key:
            break
        keys[top + hole], positions[top + hole] = keys[top + child], positions[top + child]
        hole = child
    keys[top + hole], positions[top + hole] = key, position
