"""How often intervals hold a population's true scores, and how wide they are."""

from typing import NamedTuple

import numpy as np

import segeval
from benchmarks.simulations.populations import counts_of
from benchmarks.simulations.truth import true_metrics

TARGET = (0.94, 0.98)
RARE = 0.05
WITH_UNSEEN = "with the classes not drawn"
# A class that is in too few draws for its coverage to be known is passed over.
_FEWEST_INTERVALS = 0.2


class Coverage(NamedTuple):
    share: float
    width: float


def from_blocks(population, random, interval, blocks=30):
    return segeval.intervals(counts_of([population.draw_tiles(random, blocks)]), interval=interval)


def from_points(population, random, interval, points=600):
    """Stratified by map class. Half the points are shared out equally, and half by area."""
    by_stratum = population.matrix.T
    sizes = by_stratum.sum(axis=1)
    allotted = np.round(points / 2 * ((sizes > 0) / (sizes > 0).sum() + sizes / sizes.sum()))
    return from_design(by_stratum, sizes, allotted.astype(int), random, interval)


def from_design(by_stratum, sizes, points, random, interval):
    shares = by_stratum / np.maximum(by_stratum.sum(axis=1, keepdims=True), 1)
    counts = segeval.Counts.from_matrix(random.multinomial(points, shares), rows="predicted")
    return segeval.estimate(samples=counts, strata_sizes=list(sizes), interval=interval)


def measure(results, truth, metric):
    """The coverage of a metric, or of each class's, among the draws that give it an interval."""
    low, high = np.stack([result[metric].values[2:4] for result in results], axis=1)
    given = np.isfinite(low) & np.isfinite(truth)
    draws = np.where(given.mean(axis=0) >= _FEWEST_INTERVALS, given.sum(axis=0), np.nan)
    covered = (low - 1e-12 <= truth) & (truth <= high + 1e-12)
    widths = np.ma.median(np.ma.masked_array(high - low, ~given), axis=0)
    return Coverage(covered.sum(axis=0) / draws, np.ma.filled(widths, np.nan))


def by_score(results, matrix):
    """Each score's coverage. A class score is the mean over the common or the rare classes."""
    truths = true_metrics(matrix)
    found, prevalence = {"mice": measure(results, truths["mice"], "mice")}, truths["prevalence"]
    for mean, name in (("mean_iou", "iou"), ("balanced_accuracy", "recall")):
        # A mean is over the classes that its draw shows, which may not be all that there are.
        shown = [np.nanmean(truths[name][np.isfinite(each[name].values[0])]) for each in results]
        found[mean] = measure(results, np.array(shown), mean)
        found[f"{mean}, {WITH_UNSEEN}"] = measure(results, truths[mean], mean)
    for kind, chosen in (
        ("common", prevalence >= RARE),
        ("rare", (prevalence < RARE) & (prevalence > 0)),
    ):
        for name in ("iou", "recall", "precision", "prevalence"):
            share, width = measure(results, truths[name], name)
            if (known := chosen & np.isfinite(share)).any():
                found[f"{name}, {kind}"] = Coverage(share[known].mean(), width[known].mean())
    return found


def on_little_evidence(results, matrix):
    """For each class score that rests on under five blocks or points, whether its interval held."""
    truths = true_metrics(matrix)
    for name in ("iou", "recall", "precision", "prevalence"):
        low, high = np.stack([result[name].values[2:4] for result in results], axis=1)
        is_thin = np.array([result[f"{name}_thin"].values for result in results])
        covered = (low - 1e-12 <= truths[name]) & (truths[name] <= high + 1e-12)
        yield from covered[is_thin & np.isfinite(low) & np.isfinite(truths[name])]
