"""Which of several maps or models is best, and which cannot be told from it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.stats.chosen import ChosenMetric
from segeval.stats.comparison import holm
from segeval.stats.models import DIFFERENCE_STATISTICS, Model
from segeval.stats.proportions import MEANS, NO_SPREAD
from segeval.stats.registry import METRICS

_VALUE, _P = map(DIFFERENCE_STATISTICS.index, ("value", "p"))


class Standing(NamedTuple):
    """One score, and its paired test against the best. `p` is adjusted for every pair."""

    value: float
    difference: float
    p: float
    thin: bool
    standing: Literal["best", "tied", "behind", "untested"]


def standings(
    metrics: Sequence[ChosenMetric], values: Floats, models: Sequence[Model]
) -> list[list[Standing]]:
    """By metric and model, as `values` are. Without `models`, nothing is tested."""

    @cache
    def gap(model: int, best: int, name: str) -> Floats:
        return _gap(models[model], models[best], name)

    return [_ranked(*column, models, gap) for column in zip(metrics, values, strict=True)]


def rare_classes(model: Model) -> Column:
    """Whether each class is in the reference, but in too few of its blocks to be tested."""
    return np.asarray(model.is_thin("prevalence") & (model.runs[0].whole.prevalence > 0))


def _ranked(
    metric: ChosenMetric,
    values: Floats,
    models: Sequence[Model],
    gap: Callable[[int, int, str], Floats],
) -> list[Standing]:
    facts = METRICS[metric.name]
    p, thin = np.full(len(values), np.nan), np.zeros(len(values))
    best = int(np.argsort(-values * facts.better, kind="stable")[0])
    differences = values - values[best]
    is_best = (np.abs(differences) < NO_SPREAD) & bool(facts.better)
    if models and facts.better and facts.needs in models[0].needs:
        for number, model in enumerate(models):
            thin[number] = metric.values({metric.name: model.is_thin(metric.name)})
            if not is_best[number]:
                *_, p[number], either = metric.values({metric.name: gap(number, best, metric.name)})
                thin[number] = max(thin[number], either)
    p = holm(p, every_pair=True)
    alpha = 1 - models[0].runs[0].confidence if models else np.nan
    words = np.select([is_best, p >= alpha, p < alpha], ["best", "tied", "behind"], "untested")
    columns = values, differences, p, thin > 0, words
    return [Standing(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _gap(model: Model, best: Model, metric: str) -> Floats:
    """One thin class would leave a whole mean untested, so that is tested without rare classes.

    A class is not left out just because it is thin in one map, which may have missed it all over.
    """
    gap = model.less(best, metric)
    if metric in MEANS and np.isnan(gap[_P]):
        common = ~best.is_thin("prevalence")
        rest = model.over(common).less(best.over(common), metric, even_if_thin=True)
        gap[_P] = 1 if rest[_VALUE] > 0 and np.isfinite(rest[_P]) else rest[_P]
    return gap
