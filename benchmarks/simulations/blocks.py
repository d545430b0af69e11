"""Do the block jackknife's intervals and comparisons keep their levels on patchy scenes?

The reference and each map are cut from two correlated Gaussian fields, so the confusion matrix of
all scenes like these is a bivariate normal integral.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import multivariate_normal

import segeval
from benchmarks.patches import class_edges, classify, smooth_field
from benchmarks.simulations.truth import true_metrics
from segeval.model.counts import data_of
from segeval.stats.jackknife.intervals import Jackknife
from segeval.stats.jackknife.models import DIFFERENCE_STATISTICS, Model

METRICS = ("mice", "accuracy", "balanced_accuracy", "mean_iou")
GOOD, WORSE = 0.95, 0.93  # the correlation of a map's field with the reference's
LEAST_COVERAGE = 0.92
_P = DIFFERENCE_STATISTICS.index("p")


@dataclass(frozen=True)
class Scenario:
    """A kind of scene. By default segeval cuts it into 36 blocks of 64 pixels.

    Attributes:
        sigmas: The blur of each of the fields that are added up. Patches are about five times it.
        is_island: Whether only a disc is scored.
    """

    name: str
    shares: tuple[float, ...]
    sigmas: tuple[float, ...]
    shape: tuple[int, int] = (384, 384)
    tile: int | None = None
    is_island: bool = False

    def count(self, random, *correlations):
        """The counts of a new scene, with a map for each correlation."""
        field = self._field(random)
        maps = {
            f"map {number}": classify(
                own * field + np.sqrt(1 - own**2) * self._field(random), self.shares
            )
            for number, own in enumerate(correlations)
        }
        reference = classify(field, self.shares)
        if self.is_island:
            rows, cols = (np.linspace(-1, 1, side) for side in self.shape)
            reference = np.ma.masked_where(np.hypot(rows[:, None], cols) > 1, reference)
        return segeval.count(reference=reference, predicted=maps, tile=self.tile, workers=1)

    def _field(self, random):
        fields = [smooth_field(random, self.shape, sigma) for sigma in self.sigmas]
        return sum(fields) / np.sqrt(len(fields))

    def truth(self, correlation):
        edges = [-9, *class_edges(self.shares), 9]
        normal = multivariate_normal(cov=[[1, correlation], [correlation, 1]], seed=0)
        below = normal.cdf(np.stack(np.meshgrid(edges, edges), axis=-1))
        return true_metrics(np.diff(np.diff(below, axis=0), axis=1))


SCENARIOS = (
    Scenario("2 classes, small patches", (0.7, 0.3), (3,)),
    Scenario("4 classes (one of 5%), medium patches", (0.5, 0.3, 0.15, 0.05), (6,)),
    Scenario("3 classes, patches as wide as a block", (0.5, 0.3, 0.2), (12,)),
    Scenario("3 classes, patches of one and a half blocks", (0.5, 0.3, 0.2), (20,)),
    Scenario("3 classes, patches of two and a half blocks", (0.5, 0.3, 0.2), (32,)),
)
# The method's thresholds were chosen on scenes like those above, and on none like these.
OTHER_SCENARIOS = (
    Scenario("A strip of 3 × 16 blocks, patches of two", (0.6, 0.4), (12,), (96, 512)),
    Scenario("A round island, patches of two", (0.4, 0.3, 0.3), (12,), (224, 224), is_island=True),
    Scenario("5 classes, patches of all sizes", (0.3, 0.25, 0.2, 0.15, 0.1), (2, 8, 24)),
    Scenario("81 blocks, patches of three", (0.5, 0.3, 0.2), (20,), (288, 288)),
    Scenario("49 blocks of one tile, patches of two", (0.6, 0.4), (12,), (224, 224), tile=32),
)


class Levels(NamedTuple):
    """The share of 95% intervals that hold each metric's truth, and of tests of MICE with p < 0.05.

    `width` is the mean width of MICE's interval.
    """

    coverage: dict[str, float]
    called_different: float
    width: float


def levels(scenario, random, scenes, rival=GOOD, *, as_independent=False):
    """Of a good map and its rival. It calls what `intervals` and `compare` call."""
    truth, covered, p, widths = scenario.truth(GOOD), [], [], []
    for _ in range(scenes):
        jackknife = Jackknife.of(data_of(scenario.count(random, GOOD, rival)), {})
        if as_independent:
            jackknife = Jackknife.of(jackknife.data, {"block": jackknife.method.block})
        good, other = (Model.of(jackknife, [map]) for map in (0, 1))
        found = {name: good.runs[0].estimate(name) for name in METRICS}
        covered.append([own.low <= truth[name] <= own.high for name, own in found.items()])
        p.append(other.less(good, "mice")[_P])
        widths.append(found["mice"].high - found["mice"].low)
    coverage = dict(zip(METRICS, np.mean(covered, axis=0), strict=True))
    return Levels(coverage, np.mean(np.less(p, 0.05)), np.nanmean(widths))
