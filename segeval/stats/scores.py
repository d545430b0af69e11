"""The one shape of a result's numbers: each statistic of each metric, overall and by class."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from segeval.arrays import Column
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import MetricValues

Record = TypeVar("Record", covariant=True)


class Score(NamedTuple):
    """A number with its uncertainty, whether that comes from blocks, points or runs.

    What is not known is NaN.

    Attributes:
        se: The standard error.
        low: With `high`, the ends of the interval.
        p: The p-value of a difference.
        sd: The standard deviation between the runs of a model.
        thin: Whether it rests on so few blocks or points that its interval is only rough.
    """

    value: float = nan
    se: float = nan
    low: float = nan
    high: float = nan
    p: float = nan
    sd: float = nan
    thin: bool = False


@dataclass(frozen=True)
class Scores(Generic[Record]):
    """Metrics with their statistics. `scores[metric]` gives those of one as a `record`.

    Attributes:
        by_statistic: The first has every metric. Others may lack some, as AUPRC has no interval.
            The arrays may have a first axis of units, from which `at` picks one.
    """

    record: Callable[..., Record]
    by_statistic: Mapping[str, MetricValues]

    @staticmethod
    def of(values: MetricValues) -> Scores[Score]:
        """Values with no uncertainty."""
        return Scores(Score, {"value": values})

    @staticmethod
    def along(
        record: Callable[..., Record],
        statistics: Sequence[str],
        values: MetricValues,
        axis: int = 0,
    ) -> Scores[Record]:
        """From arrays of floats that have these statistics along an axis."""

        def of(position: int, statistic: str) -> MetricValues:
            own = values.mapped(lambda array: np.take(array, position, axis))
            if statistic == "thin":
                return own.mapped(lambda marks: marks > 0)
            return own.mapped(lambda used: used.astype(int)) if statistic == "used" else own

        return Scores(record, {name: of(n, name) for n, name in enumerate(statistics)})

    @property
    def values(self) -> MetricValues:
        return next(iter(self.by_statistic.values()))

    @property
    def overall(self) -> dict[str, Column]:
        return self.values.overall

    @property
    def per_class(self) -> dict[str, Column]:
        return self.values.per_class

    def __contains__(self, name: str) -> bool:
        return name in self.overall or name in self.per_class

    def __getitem__(self, metric: ChosenMetric | str) -> Record:
        name, position = (metric, None) if isinstance(metric, str) else metric
        index = () if position is None else position
        found = self.statistics(name).items()
        return self.record(**{key: np.asarray(array)[index].item() for key, array in found})

    def of_classes(self, name: str) -> list[Record]:
        return [self[ChosenMetric(name, k)] for k in range(len(self.per_class[name]))]

    def statistics(self, name: str) -> dict[str, Column]:
        """Those that this metric has. If it is of each class, each has a last axis of classes."""
        return {
            statistic: group[name]
            for statistic, values in self.by_statistic.items()
            for group in values
            if name in group
        }

    def has_interval(self, name: str) -> bool:
        return "low" in self.statistics(name)

    def at(self, unit: int) -> Scores[Record]:
        by_statistic = self.by_statistic.items()
        picked = {name: own.mapped(lambda array: array[unit]) for name, own in by_statistic}
        return Scores(self.record, picked)

    def with_values(self, values: MetricValues) -> Scores[Record]:
        """The same uncertainty, beside values that may be of more metrics."""
        return replace(self, by_statistic={**self.by_statistic, "value": values})

    def stacked(self, statistics: Sequence[str], axis: int = 0) -> MetricValues:
        """The reverse of `along`. A statistic that a metric lacks is NaN."""

        def of(name: str, values: Column) -> Column:
            own, unknown = self.statistics(name), np.full(np.shape(values), nan)
            return np.stack([own.get(each, unknown) for each in statistics], axis, dtype=float)

        return MetricValues(*({name: of(name, own[name]) for name in own} for own in self.values))
