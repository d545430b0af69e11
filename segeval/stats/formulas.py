"""Every metric, written once, over arrays whose last axis is the class.

The leading axes may be anything: one scene, tiles, zones or resampling replicates.
What is undefined is NaN. No epsilon is added.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segeval.arrays import Column, Floats
from segeval.model.legend import Legend
from segeval.stats.registry import metric

_EFFICACY = (-np.inf, 1)


class Tally(NamedTuple):
    """Amounts by class. `exchanged` is Σ min(n_ij, n_ji) over the other classes j."""

    hits: Floats
    reference: Floats
    predicted: Floats
    exchanged: Floats

    @classmethod
    def of_totals(cls, hits: Floats, reference: Floats, predicted: Floats) -> Tally:
        """A tally that serves every metric but exchange and shift."""
        return cls(hits, reference, predicted, np.broadcast_to(np.nan, hits.shape))

    def where(self, units: NDArray[np.bool_]) -> Tally:
        return Tally(*(amounts[units] for amounts in self))


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    return np.asarray(np.divide(top, np.where(np.equal(bottom, 0), np.nan, bottom), dtype=float))


def ratio_or_zero(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """0 where the ratio is undefined."""
    found = ratio(top, bottom)
    return np.where(np.isnan(found), 0, found)


def efficacy(value: Floats, baseline: Floats, headroom: Floats) -> Floats:
    """(value − baseline) / (1 − baseline), given 1 − baseline without its rounding."""
    return ratio(value - baseline, headroom)


def positions(labels: Iterable[object], among: Iterable[object]) -> Column:
    """Where each label is among the others, or -1 if it is not."""
    position = {label: index for index, label in enumerate(among)}
    return np.array([position.get(label, -1) for label in labels], np.int64)


def in_mean(classes: Sequence[int], legend: Legend) -> NDArray[np.bool_]:
    return np.array([code not in legend.exclude_from_mean for code in classes], bool)


def _sum(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=-1))


@dataclass(frozen=True)
class Formulas:
    """The metrics of a tally, in the order that results list them. See `docs/metrics.md`."""

    tally: Tally
    in_mean: NDArray[np.bool_] | bool = True
    absent_as_zero: bool = False

    def __getitem__(self, metric: str) -> Floats:
        value: Floats = getattr(self, metric)
        return value

    @property
    def needs(self) -> tuple[str, ...]:
        """The measurements whose metrics it has."""
        return ("confusion",)

    @cached_property
    def total(self) -> Floats:
        return _sum(self.tally.reference)

    def _share(self, amounts: Floats) -> Floats:
        # Proportions come first: the square of an int64 total wraps at three billion pixels.
        return ratio(amounts, self.total[..., None])

    def _rest(self, amounts: Floats) -> Floats:
        """The total less these amounts. Sums of areas leave rounding where there is nothing."""
        total = self.total[..., None]
        return np.where(total - amounts > total * 1e-14, total - amounts, 0.0)

    @cached_property
    def others(self) -> Floats:
        """1 − π, without its rounding."""
        return self._share(self._rest(self.tally.reference))

    @cached_property
    def class_gini(self) -> Floats:
        """2π(1 − π): the G of the class against all others."""
        return 2 * self.prevalence * self.others

    @cached_property
    def gini(self) -> Floats:
        """G = 1 − Σπ², the error rate of guessing at the reference's shares."""
        return _sum(self.class_gini) / 2

    @property
    def _union(self) -> Floats:
        return self.tally.reference + self.tally.predicted - self.tally.hits

    def averaged(self, metric: str) -> NDArray[np.bool_]:
        """Which classes enter the mean of a class metric."""
        zeroed = self.absent_as_zero and metric.removeprefix("tolerant_") in ("iou", "f1")
        return np.asarray((~np.isnan(self[metric]) | zeroed) & self.in_mean)

    def _mean(self, metric: str) -> Floats:
        averaged = self.averaged(metric)
        scores = np.where(averaged & ~np.isnan(self[metric]), self[metric], 0)
        return ratio(scores.sum(axis=-1), averaged.sum(axis=-1))

    @cached_property
    def chance_error(self) -> Floats:
        """The error rate of guessing at the prediction's shares."""
        return _sum(self.prevalence * self._share(self._rest(self.tally.predicted)))

    @property
    def _unclassified(self) -> Floats:
        return self._share(self._rest(_sum(self.tally.predicted)[..., None]))[..., 0]

    @metric("MICE", bounds=_EFFICACY)
    def mice(self) -> Floats:
        """(accuracy − Σπ²) / (1 − Σπ²) = 1 − error rate / G. Shao, Tang and Zhang 2021."""
        return 1 - ratio(self.error_rate, self.gini)

    @metric()
    def balanced_accuracy(self) -> Floats:
        """The mean recall of the classes in the reference."""
        return self._mean("recall")

    @metric()
    def accuracy(self) -> Floats:
        return ratio(_sum(self.tally.hits), self.total)

    @metric(better=-1)
    def error_rate(self) -> Floats:
        return ratio(_sum(self.tally.reference - self.tally.hits), self.total)

    @metric(better=0)
    def random_baseline(self) -> Floats:
        """Σπ², the accuracy of guessing at the reference's shares."""
        return _sum(self.prevalence**2)

    @metric(better=0)
    def majority_baseline(self) -> Floats:
        """The accuracy of always predicting the largest class."""
        return np.asarray(self.prevalence.max(axis=-1))

    @metric("mean IoU")
    def mean_iou(self) -> Floats:
        return self._mean("iou")

    @metric("mean F1")
    def mean_f1(self) -> Floats:
        return self._mean("f1")

    @metric("mean precision ICE", bounds=_EFFICACY)
    def mean_precision_ice(self) -> Floats:
        return self._mean("precision_ice")

    @metric("mean recall ICE", bounds=_EFFICACY)
    def mean_recall_ice(self) -> Floats:
        return self._mean("recall_ice")

    @metric("weighted IoU")
    def weighted_iou(self) -> Floats:
        """IoU weighted by π."""
        return ratio(np.nansum(self.iou * self.tally.reference, axis=-1), self.total)

    @metric(bounds=(-1, 1))
    def kappa(self) -> Floats:
        """Cohen's kappa, whose baseline depends on the prediction too."""
        return 1 - ratio(self.error_rate, self.chance_error)

    @metric("MCC", bounds=(-1, 1))
    def mcc(self) -> Floats:
        """The multi-class Matthews correlation coefficient. Gorodkin 2004."""
        predicted, unclassified = self.tally.predicted, self._unclassified
        spread = _sum(self._share(predicted) * self._share(self._rest(predicted)))
        spread = spread + unclassified * (1 - unclassified)
        return ratio(self.chance_error - self.error_rate, np.sqrt(self.gini * spread))

    @metric(better=-1)
    def quantity(self) -> Floats:
        return (_sum(self.class_quantity) + self._unclassified) / 2

    @metric(better=0)
    def allocation(self) -> Floats:
        """The error that is no difference of totals. Pontius and Millones 2011."""
        return _sum(self.class_allocation) / 2

    @metric(pairwise=True, better=0)
    def exchange(self) -> Floats:
        return _sum(self.class_exchange) / 2

    @metric(pairwise=True, better=0)
    def shift(self) -> Floats:
        return _sum(self.class_shift) / 2

    @metric(per_class=True, better=0)
    def prevalence(self) -> Floats:
        """π, the class's share of the reference."""
        return self._share(self.tally.reference)

    @metric(per_class=True)
    def precision(self) -> Floats:
        """Hits over the predicted total: user's accuracy."""
        return ratio(self.tally.hits, self.tally.predicted)

    @metric(per_class=True)
    def recall(self) -> Floats:
        """Hits over the reference total: producer's accuracy, or sensitivity."""
        return ratio(self.tally.hits, self.tally.reference)

    @metric("precision ICE", per_class=True, bounds=_EFFICACY)
    def precision_ice(self) -> Floats:
        """(precision − π) / (1 − π). Shao, Tang and Zhang 2021."""
        return efficacy(self.precision, self.prevalence, self.others)

    @metric("recall ICE", per_class=True, bounds=_EFFICACY)
    def recall_ice(self) -> Floats:
        """(recall − π) / (1 − π). Shao, Tang and Zhang 2021."""
        return efficacy(self.recall, self.prevalence, self.others)

    @metric("IoU", per_class=True)
    def iou(self) -> Floats:
        """Hits over the union: Jaccard."""
        return ratio(self.tally.hits, self._union)

    @metric("F1", per_class=True)
    def f1(self) -> Floats:
        """2·hits over both totals: Dice."""
        return ratio(2 * self.tally.hits, self.tally.reference + self.tally.predicted)

    @metric("F1 ICE", per_class=True, group="more")
    def f1_ice(self) -> Floats:
        """The harmonic mean of the two ICEs, where both are positive."""
        precision, recall = self.precision_ice, self.recall_ice
        harmonic = ratio(2 * precision * recall, precision + recall)
        return np.where((precision > 0) & (recall > 0), harmonic, np.nan)

    @metric(per_class=True, group="more")
    def specificity(self) -> Floats:
        """The recall of "not this class"."""
        return ratio(self._rest(self._union), self._rest(self.tally.reference))

    @metric("NPV", per_class=True, group="more")
    def npv(self) -> Floats:
        """The precision of "not this class"."""
        return ratio(self._rest(self._union), self._rest(self.tally.predicted))

    @metric("specificity ICE", per_class=True, bounds=_EFFICACY, group="more")
    def specificity_ice(self) -> Floats:
        return efficacy(self.specificity, self.others, self.prevalence)

    @metric("NPV ICE", per_class=True, bounds=_EFFICACY, group="more")
    def npv_ice(self) -> Floats:
        return efficacy(self.npv, self.others, self.prevalence)

    @metric(per_class=True, group="components", better=-1)
    def class_quantity(self) -> Floats:
        """The difference of the class's two totals. Pontius and Santacruz 2014."""
        return self._share(np.abs(self.tally.reference - self.tally.predicted))

    @metric(per_class=True, group="components", better=0)
    def class_allocation(self) -> Floats:
        """Twice the lesser of its omission and commission. It is exchange and shift together."""
        hits, reference, predicted, _ = self.tally
        return self._share(2 * (np.minimum(reference, predicted) - hits))

    @metric(per_class=True, group="components", pairwise=True, better=0)
    def class_exchange(self) -> Floats:
        """Error that swaps pixels with one other class, pair by pair."""
        return self._share(2 * self.tally.exchanged)

    @metric(per_class=True, group="components", pairwise=True, better=0)
    def class_shift(self) -> Floats:
        """The rest of the class's omission and commission."""
        hits, reference, predicted, exchanged = self.tally
        return self._share(2 * np.maximum(np.minimum(reference, predicted) - hits - exchanged, 0))
