"""How often two maps, or two training recipes, are called different, on a population's tiles.

A run mends a random share of each tile's errors. That share is drawn around the recipe's own, for
the run and again for each tile, so runs differ both overall and from place to place.
"""

import numpy as np
from scipy.special import expit

from benchmarks.simulations.populations import counts_of
from segeval.model.counts import data_of
from segeval.stats.jackknife.intervals import Jackknife
from segeval.stats.jackknife.models import DIFFERENCE_STATISTICS, Model

MOST_FALSE_ALARMS = 0.06
BETWEEN_RUNS, BETWEEN_TILES = 0.15, 0.5  # standard deviations of the share's logit
BETTER = 0.5  # the logit of the better recipe, which leaves about a quarter fewer errors
_P = DIFFERENCE_STATISTICS.index("p")


def rerun(tiles, random, skill):
    identity = np.eye(tiles.shape[-1], dtype=np.int64)
    shares = expit(skill + random.normal(0, BETWEEN_TILES, (len(tiles), 1, 1)))
    mended = random.binomial(tiles * (1 - identity), shares)
    return tiles - mended + identity * mended.sum(axis=-1, keepdims=True)


def p_values(population, random, runs, gain, between_runs=BETWEEN_RUNS, blocks=30):
    """Those of MICE and of each class's IoU, for two recipes of so many runs."""
    tiles = population.draw_tiles(random, blocks)
    skills = np.repeat([0, gain], runs) + random.normal(0, between_runs, 2 * runs)
    counts = counts_of([rerun(tiles, random, skill) for skill in skills])
    jackknife = Jackknife.of(data_of(counts), {})
    first, second = (Model.of(jackknife, maps) for maps in (range(runs), range(runs, 2 * runs)))
    return [second.less(first, metric)[_P] for metric in ("mice", "iou")]


def called_different(population, random, draws, **recipes):
    """The share of tests with p < 0.05: for MICE, and for the classes whose IoU is tested."""
    mice, iou = map(
        np.array, zip(*(p_values(population, random, **recipes) for _ in range(draws)), strict=True)
    )
    return np.mean(mice < 0.05), (iou < 0.05).sum() / max(np.isfinite(iou).sum(), 1)
