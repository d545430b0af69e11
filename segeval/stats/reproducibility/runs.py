"""The spread between a model's training runs, beside the spread between places."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import MetricValues, metric_names
from segeval.stats.reproducibility.levels import Level
from segeval.stats.scores import Scores


class Deviations(NamedTuple):
    """The standard deviations of one metric of a model."""

    sd_between_runs: float = np.nan
    sd_between_runs_in_a_unit: float = np.nan
    sd_between_places: float = np.nan


class RunScores(NamedTuple):
    """One metric of a model: pooled for each run, and by run and unit."""

    pooled: Floats
    by_unit: Floats

    @classmethod
    def of(cls, levels: Sequence[Level], metric: ChosenMetric) -> "RunScores":
        """From each run's level, in the units where the metric can be judged for all of them."""
        pooled, observed, judged = map(
            np.array, zip(*(level.values(metric) for level in levels), strict=True)
        )
        return cls(pooled, observed[:, judged.all(axis=0)])

    def deviations(self) -> list[float]:
        """The fields of `Deviations`."""
        runs, units = self.by_unit.shape
        return [
            self.pooled.std(ddof=1) if runs > 1 else np.nan,
            np.sqrt(self.by_unit.var(axis=0, ddof=1).mean()) if runs > 1 and units else np.nan,
            np.sqrt(self.by_unit.var(axis=1, ddof=1).mean()) if units > 1 else np.nan,
        ]


def deviations(
    runs: Sequence[Level], overall: Sequence[str], per_class: Sequence[str]
) -> Scores[Deviations]:
    """Those of these metrics at one level. Each run has its own `Level`."""

    def of(name: str, position: int | None) -> list[float]:
        return RunScores.of(runs, ChosenMetric(name, position)).deviations()

    classes, needs = range(runs[0].scored.size), runs[0].whole.needs
    values = MetricValues(
        {name: np.array(of(name, None)) for name in metric_names(overall, needs)},
        {
            name: np.column_stack([of(name, k) for k in classes])
            for name in metric_names(per_class, needs)
        },
    )
    return Scores.along(Deviations, Deviations._fields, values)
