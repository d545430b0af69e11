"""What the intervals from blocks and from sample points share.

Most metrics are a proportion, successes / (successes + failures), or follow from one. Near 0 and 1
a proportion's error is lopsided, so its interval is found first, and the others' follow from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.options.analysis import Interval
from segeval.stats.formulas import Formulas, ratio, ratio_or_zero
from segeval.stats.registry import METRICS, MetricValues
from segeval.stats.spatial import SHARES, SPATIAL_MEANS, SPATIAL_METRICS, Count

STATISTICS = ("value", "se", "low", "high", "thin")
FEWEST_EFFECTIVE = 5  # blocks or points, below which a score is thin
NO_SPREAD = 1e-13  # a standard error this small is rounding

# For one class, each pixel is one of these cases. For the whole map it is right or wrong.
HIT, OMISSION, COMMISSION, NEITHER = range(4)
# The cases that are each class proportion's successes, and those that are its failures.
CLASS_PROPORTIONS = {
    "prevalence": ([HIT, OMISSION], [COMMISSION, NEITHER]),
    "precision": ([HIT], [COMMISSION]),
    "recall": ([HIT], [OMISSION]),
    "iou": ([HIT], [OMISSION, COMMISSION]),
    "specificity": ([NEITHER], [COMMISSION]),
    "npv": ([NEITHER], [OMISSION]),
}
# An efficacy is 1 − (1 − proportion) / headroom.
_EFFICACIES: dict[str, tuple[str, Callable[[Formulas], Floats]]] = {
    "mice": ("accuracy", lambda whole: whole.gini),
    "kappa": ("accuracy", lambda whole: whole.chance_error),
    "precision_ice": ("precision", lambda whole: whole.others),
    "recall_ice": ("recall", lambda whole: whole.others),
    "specificity_ice": ("specificity", lambda whole: whole.prevalence),
    "npv_ice": ("npv", lambda whole: whole.prevalence),
}
# The ends of these follow from a proportion's ends alone.
_CONVERSIONS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "error_rate": ("accuracy", lambda ends: 1 - ends[::-1]),
    "f1": ("iou", lambda ends: 2 * ends / (1 + ends)),
}
MEANS = {
    "balanced_accuracy": "recall",
    **{f"mean_{name}": name for name in ("iou", "f1", "precision_ice", "recall_ice")},
    **SPATIAL_MEANS,
}
_OF_THE_REFERENCE_ALONE = ("random_baseline", "majority_baseline")


class Estimate(NamedTuple):
    """The `STATISTICS` of a metric."""

    value: Floats
    se: Floats
    low: Floats
    high: Floats
    thin: Column

    @property
    def ends(self) -> Floats:
        return np.array([self.low, self.high])

    @property
    def distances(self) -> Floats:
        return np.abs(self.ends - self.value)


def around(value: Floats, distance: Floats) -> Floats:
    """Two ends, from one distance or from a distance for each."""
    below, above = distance if np.ndim(distance) > np.ndim(value) else (distance, distance)
    return np.array([value - below, value + above])


def effective_number(total: Floats, squares: Floats) -> Floats:
    """Kish's count of equal amounts that would vary as these do. It is 0 if they are all 0."""
    return ratio_or_zero(total**2, squares)


def are_too_few(effective_units: Floats) -> Column:
    return np.asarray(effective_units < FEWEST_EFFECTIVE - 1e-9)  # five equal amounts are enough


@dataclass(frozen=True)
class Intervals(ABC):
    """The interval of each metric of one map. Ends come as an array of the low and the high."""

    whole: Formulas
    confidence: float
    interval: Interval
    _known: dict[str, Estimate] = field(default_factory=dict, kw_only=True)
    _thin: dict[str, Column] = field(default_factory=dict, init=False)

    @abstractmethod
    def standard_error(self, metric: str) -> Floats: ...

    @abstractmethod
    def quantile(self, metric: str) -> Floats | float:
        """How many standard errors a symmetric interval reaches."""

    @abstractmethod
    def effective_units(self, proportion: str) -> Floats:
        """The effective number of units with its successes or its failures, whichever is less."""

    @abstractmethod
    def proportion_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        """The ends of a proportion or, with a headroom below 1, of its efficacy."""

    @abstractmethod
    def mean_ends(self, metric: str, classes: Estimate, weights: Floats) -> Floats:
        """The ends of a mean, given its classes' estimates and the weight of each in it."""

    def values(self) -> MetricValues:
        """Each metric along a first axis of `STATISTICS`."""
        return MetricValues.of(
            lambda metric: np.array(self.estimate(metric), float), self.whole.needs
        )

    def estimate(self, metric: str) -> Estimate:
        if metric not in self._known:
            value = self.whole[metric]
            se = np.where(np.isnan(value), np.nan, self.standard_error(metric))
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                low, high = self._ends(metric, value, se).clip(*METRICS[metric].bounds)
            low, high = np.minimum(low, value), np.maximum(high, value)
            self._known[metric] = Estimate(value, se, low, high, self.is_thin(metric))
        return self._known[metric]

    def is_thin(self, metric: str) -> Column:
        """Whether it rests on too few units. A mean does if any of its classes does."""
        if metric not in self._thin:
            self._thin[metric] = self._is_thin(metric)
        return self._thin[metric]

    def _is_thin(self, metric: str) -> Column:
        if metric in MEANS:
            return np.asarray(
                (self.is_thin(MEANS[metric]) & self.whole.averaged(MEANS[metric])).any(axis=-1)
            )
        if metric in _OF_THE_REFERENCE_ALONE:
            return np.zeros(self.whole[metric].shape, bool)
        has_few = are_too_few(self.effective_units(_proportion_under(metric)))
        return np.asarray(has_few & np.isfinite(self.whole[metric]))

    def _ends(self, metric: str, value: Floats, se: Floats) -> Floats:
        if self.interval == "wald":
            return around(value, self.quantile(metric) * se)
        if metric in (*CLASS_PROPORTIONS, "accuracy", *SHARES):
            return self.proportion_ends(metric, metric, np.array(1.0))
        if metric in _EFFICACIES:
            proportion, headroom = _EFFICACIES[metric]
            return self.proportion_ends(metric, proportion, headroom(self.whole))
        if metric in _CONVERSIONS:
            proportion, convert = _CONVERSIONS[metric]
            return convert(self.estimate(proportion).ends)
        if metric in MEANS:
            averaged = self.whole.averaged(MEANS[metric])
            return self.mean_ends(
                metric,
                self.estimate(MEANS[metric]),
                ratio(averaged, averaged.sum(axis=-1)[..., None]),
            )
        # So few units may agree by chance, and an interval of no width would claim certainty.
        se = np.where(self.is_thin(metric) & (se < NO_SPREAD), np.nan, se)
        return around(value, self.quantile(metric) * se)


def _proportion_under(metric: str) -> str:
    if metric in CLASS_PROPORTIONS or metric in SHARES:
        return metric
    if isinstance(count := SPATIAL_METRICS.get(metric), Count):
        return count.rests_on
    if metric in _EFFICACIES:
        return _EFFICACIES[metric][0]
    return "iou" if METRICS[metric].per_class else "accuracy"
