"""Counting alone: arrays in memory, on one thread."""

from collections import Counter
from functools import partial

import numpy as np

from benchmarks import landscapes
from benchmarks.measure import run_function
from benchmarks.peers.tally import Tally
from benchmarks.race import Contender, Race
from benchmarks.setting import Skipped
from benchmarks.targets import faster_than
from segeval.kernels.counting import count_combinations

_BINCOUNT = "np.bincount in chunks"
_CHUNK = 2**17  # pixels, whose keys fit in the processor's cache
_CELL = 256


def kernel(setting):
    side = setting.size(2048, 512)
    race = partial(_race, times=setting.size(10, 1))
    yield race(landscapes.dense(setting), _CELL, faster_than(_BINCOUNT, 8))
    for classes, cell in ((10, _CELL), (150, _CELL), (150, None)):
        yield race(landscapes.noise(classes, side), cell, faster_than(_BINCOUNT, 1))
    try:
        yield race(landscapes.fragmented(setting), _CELL)
    except Skipped as lack:
        raise Skipped(f"fragmented land only, as {lack}") from None


def _race(landscape, cell, *targets, times):
    """np.bincount gives one matrix in all, so only a single cell is the same work."""
    first, second = landscape.draw()
    edges = [np.append(np.arange(0, side, cell or side), side) for side in first.shape]
    ours = partial(count_combinations, (first, second), (258, 258), *edges)
    theirs = partial(_bincount, first.ravel(), second.ravel(), int(np.max([first, second])) + 1)
    return Race(
        f"Kernel, {landscape.name}, {f'{cell}-pixel tiles' if cell else 'one cell'}",
        [
            Contender("segeval", partial(run_function, ours, _pooled, times=times)),
            Contender(_BINCOUNT, partial(run_function, theirs, Tally.cells, times=times), "script"),
        ],
        targets,
    )


def _bincount(first, second, size):
    tally = Tally(size)
    for start in range(0, len(first), _CHUNK):
        tally.add(first[start : start + _CHUNK], second[start : start + _CHUNK])
    return tally


def _pooled(pairs):
    cells = Counter()
    columns = (column.tolist() for column in (*pairs.indices, pairs.pixels))
    for first, second, pixels in zip(*columns, strict=True):
        cells[first, second] += pixels
    return cells
