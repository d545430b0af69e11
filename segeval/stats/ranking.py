"""The metrics of scores, from histograms that are ranked from the highest score down."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.layout import Units
from segeval.model.scores import FLOAT_SCALES, ScoreData
from segeval.model.table import Table
from segeval.stats.formulas import efficacy, in_mean, ratio
from segeval.stats.registry import MetricValues, metric


@dataclass(frozen=True)
class Ranking:
    """The occupied bins of a histogram for each unit and class. Metrics have those two axes.

    Attributes:
        group: The histogram of each bin: its unit times the number of classes, plus its class.
    """

    scores: ScoreData
    units: int
    group: Column
    bin: Column
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: ScoreData, units: Units | None = None) -> Ranking:
        """Rank the scores in each of these units, or with None in the whole scene as one."""
        table = scores.pooled if units is None else scores.by_unit
        at, unit = (slice(None), 0) if units is None else units.assign(table)
        table = table.where(at)
        group = unit * len(scores.classes) + table["label"]
        keyed = Table({"group": group, "bin": -table["bin"]}, table.amounts)
        rows = keyed.where(group >= 0).summed()
        positives, negatives = (rows[name].astype(float) for name in ("positives", "negatives"))
        number = 1 if units is None else len(units)
        return cls(scores, number, rows["group"], -rows["bin"], positives, negatives)

    def values(self) -> MetricValues:
        values = MetricValues.of(lambda name: getattr(self, name), needs="scores")
        scored = self._total(self.positives + self.negatives)[:, 0].astype(np.int64)
        return values._replace(overall={"scored": scored, **values.overall})

    def _total(self, amounts: Floats) -> Floats:
        sums = np.bincount(self.group, amounts, self.units * len(self.scores.classes))
        return sums.astype(np.float64).reshape(self.units, -1)

    def _running(self, amounts: Floats) -> Floats:
        totals = self._total(amounts).ravel()
        return np.asarray(np.cumsum(amounts) - (np.cumsum(totals) - totals)[self.group])

    def _per_positive(self, amounts: Floats) -> Floats:
        return ratio(self._total(amounts), self._total(self.positives))

    def _share(self, amounts: Floats) -> Floats:
        return ratio(self._total(amounts), self._total(self.positives + self.negatives))

    @cached_property
    def true(self) -> Floats:
        """Positives in this bin and those above it."""
        return self._running(self.positives)

    @cached_property
    def false(self) -> Floats:
        return self._running(self.negatives)

    @metric("AUPRC", per_class=True, needs="scores")
    def auprc(self) -> Floats:
        """Average precision, with the scores in a bin taken as tied."""
        return self._per_positive(self.positives * self.true / (self.true + self.false))

    @metric("AUPRC low", per_class=True, needs="scores")
    def auprc_low(self) -> Floats:
        """AUPRC if each bin's negatives all rank first. Integers in one bin are truly tied."""
        if self.scores.scale not in FLOAT_SCALES:
            return self.auprc
        new, before = self.positives, self.true - self.positives + self.false
        least = self._per_positive(new - self.false * _harmonic_sum(before, new))
        return np.minimum(least, self.auprc)

    @metric("AUPRC high", per_class=True, needs="scores")
    def auprc_high(self) -> Floats:
        """AUPRC if each bin's positives all rank first."""
        if self.scores.scale not in FLOAT_SCALES:
            return self.auprc
        ranked = np.maximum(self.true + self.false - self.negatives, 1)
        return self._per_positive(self.positives * self.true / ranked)

    @metric(per_class=True, needs="scores", better=0)
    def baseline(self) -> Floats:
        """The AUPRC of scores that say nothing: the class's prevalence."""
        return self._share(self.positives)

    @metric("AUPRC efficacy", per_class=True, needs="scores", bounds=(-np.inf, 1))
    def auprc_efficacy(self) -> Floats:
        return efficacy(self.auprc, self.baseline, self._share(self.negatives))

    @metric("ROC AUC", per_class=True, needs="scores")
    def roc_auc(self) -> Floats:
        outranked = self._total(self.negatives * (self.true - self.positives / 2))
        return ratio(outranked, self._total(self.positives) * self._total(self.negatives))

    @metric("mean AUPRC", needs="scores")
    def mean_auprc(self) -> Floats:
        averaged = np.isfinite(self.auprc) & in_mean(self.scores.classes, self.scores.legend)
        return ratio(np.nansum(self.auprc * averaged, axis=1), averaged.sum(axis=1))


def _harmonic_sum(start: Floats, terms: Floats) -> Floats:
    """1/(start + 1) + ... + 1/(start + terms). A difference of digammas would cancel."""
    head = np.minimum(terms, np.maximum(1000 - start, 0))
    exact = np.concatenate([[0], np.cumsum(1 / np.arange(1, 1001))])
    first = np.minimum(start, 1000).astype(np.int64)
    low, high = start + head + 0.5, start + terms + 0.5
    tail = np.log1p((terms - head) / low) + (1 / high**2 - 1 / low**2) / 24
    return np.asarray(exact[first + head.astype(np.int64)] - exact[first] + tail)
