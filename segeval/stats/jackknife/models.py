"""A model's scores, and its lead over another, from its training runs.

They vary with the run as well as with the place. A map that stands alone is a model of one run.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import PurePath

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.notes import Note
from segeval.options.analysis import Models
from segeval.stats.formulas import ratio
from segeval.stats.jackknife import (
    BlockVariance,
)
from segeval.stats.jackknife.intervals import (
    Jackknife,
    JackknifeIntervals,
    StackedIntervals,
    in_batches,
    spreads_of,
)
from segeval.stats.proportions import (
    MEANS,
    NO_SPREAD,
    STATISTICS,
    around,
)
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.stats.student import t_p_value, t_quantile
from segeval.text import distinct, listing

RunsByModel = dict[str, list[int]]  # the position of each run among the maps
MODEL_STATISTICS = ("value", "sd", *STATISTICS[1:])
DIFFERENCE_STATISTICS = ("value", "se", "low", "high", "p", "thin")
_FEWEST_RUNS, _WANTED_RUNS = 3, 5


def find_runs(data: CountData, models: Models) -> RunsByModel:
    """Each model's runs, which go by their maps' names or paths, or by a pattern of either."""
    if not isinstance(models, Mapping) or not models:
        raise InputError("models takes each model's runs by its name, as in {'unet': ['a', 'b']}.")
    found: RunsByModel = {}
    for name, runs in models.items():
        patterns = [runs] if isinstance(runs, str | os.PathLike) else runs
        found[str(name)] = list(
            distinct(map for each in patterns for map in _matching(data, str(each)))
        )
        if not found[str(name)]:
            raise InputError(f"The model {name} has no run.")
    uses = Counter(map for runs in found.values() for map in runs)
    if shared := [data.maps[map] for map, times in uses.items() if times > 1]:
        raise InputError(f"A run belongs to one model, and several models have {listing(shared)}.")
    return found


def _matching(data: CountData, pattern: str) -> list[int]:
    names, recorded = data.maps, data.map_paths
    paths = [PurePath(recorded.get(name, name)).as_posix() for name in names]
    as_path = PurePath(pattern).as_posix()
    for matches in (
        [name == pattern for name in names],
        [path == as_path for path in paths],
        [fnmatchcase(name, pattern) for name in names],
        [fnmatchcase(path, as_path) for path in paths],
        # A name such as 'all/unet/preds' also goes by any of its parts.
        [fnmatchcase(f"/{name}/", f"*/{pattern}/*") for name in names],
    ):
        if any(matches):
            return [map for map, is_match in enumerate(matches) if is_match]
    raise InputError(f"No map matches '{pattern}'. The maps are {listing(data.maps, 12)}.")


def model_notes(data: CountData, runs: RunsByModel) -> Iterator[Note]:
    def having(*sizes: int) -> str:
        return listing(name for name, own in runs.items() if len(own) in sizes)

    advice = f"It takes {_FEWEST_RUNS} runs to allow for that, and {_WANTED_RUNS} are better."
    if names := having(1):
        text = (
            f"With one run each ({names}), the results hold for those trained models only. "
            "Another run of the same method would score differently."
        )
        yield Note("one run", text, advice)
    if names := having(*range(2, _FEWEST_RUNS)):
        text = (
            f"Two runs ({names}) say too little of how runs vary, so they get no interval or test."
        )
        yield Note("two runs", text, advice)
    used = {map for own in runs.values() for map in own}
    if others := [name for map, name in enumerate(data.maps) if map not in used]:
        text = f"No model has {listing(others)} among its runs, so it is not ranked."
        yield Note("in no model", text, "To rank a single map too, give it as --model NAME=MAP.")


@dataclass(frozen=True)
class Model:
    """The runs of one model, scored on the same blocks."""

    runs: Sequence[JackknifeIntervals]

    @classmethod
    def of(cls, jackknife: Jackknife, maps: Sequence[int], grain: int = 0) -> Model:
        return cls([jackknife.intervals(map, grain) for map in maps])

    @property
    def needs(self) -> tuple[str, ...]:
        return self.runs[0].whole.needs

    def differences(self, base: Model) -> MetricValues:
        """Each metric along a first axis of `DIFFERENCE_STATISTICS`."""
        spreads = spreads_of(metric_names(needs=self.needs), self.runs, less=base.runs)
        return MetricValues.of(lambda name: self._less(base, name, spreads[name]), self.needs)

    def over(self, classes: Column) -> Model:
        """The same model, whose means leave out the classes that are false here."""
        return Model([run.over(classes) for run in self.runs])

    def values(self) -> MetricValues:
        """Each metric along a first axis of `MODEL_STATISTICS`."""
        return MetricValues.of(self._statistics, self.needs)

    def _statistics(self, metric: str) -> Floats:
        if len(self.runs) == 1:
            value, *others = self.runs[0].estimate(metric)
            return np.array([value, value * np.nan, *others], float)
        scores, first = self.scores(metric), self.runs[0]
        spread = spreads_of([metric], self.runs)[metric]
        se, freedom = _with_runs(spread, spread.freedom, [self], metric)
        low, high = around(scores.mean(axis=0), t_quantile(first.confidence, freedom) * se)
        thin = self.is_thin(metric)
        if first.interval == "adjusted":  # every run lacks the same evidence of a thin class
            least, most = np.mean([run.estimate(metric).ends for run in self.runs], axis=0)
            widen = thin & (len(self.runs) >= _FEWEST_RUNS)
            low, high = np.where(widen, [np.fmin(low, least), np.fmax(high, most)], [low, high])
        ends = np.clip([low, high], *METRICS[metric].bounds)
        se, *ends = np.where(spread.too_alike, np.nan, [se, *ends])
        thin = thin | spread.too_alike
        return np.array([scores.mean(axis=0), scores.std(axis=0, ddof=1), se, *ends, thin], float)

    def less(self, base: Model, metric: str, *, even_if_thin: bool = False) -> Floats:
        """The `DIFFERENCE_STATISTICS` of this model's mean less the baseline's."""
        spread = spreads_of([metric], self.runs, less=base.runs)[metric]
        return self._less(base, metric, spread, even_if_thin=even_if_thin)

    def _less(
        self, base: Model, metric: str, spread: BlockVariance, *, even_if_thin: bool = False
    ) -> Floats:
        first, both = self.runs[0], (self, base)
        value = np.subtract(*(model.scores(metric).mean(axis=0) for model in both))
        freedom = (
            spread.freedom if max(len(self.runs), len(base.runs)) > 1 else spread.cautious_freedom
        )
        se, freedom = _with_runs(spread, freedom, both, metric)
        se = np.where(spread.too_alike, np.nan, se)
        is_flat, is_none = se < NO_SPREAD, np.abs(value) < NO_SPREAD
        # The few degrees of freedom make up for a thin score of the whole map, but not of a class.
        by_class = (METRICS[metric].per_class or metric in MEANS) and not even_if_thin
        thin = (self.is_thin(metric) | base.is_thin(metric)) & by_class | (is_flat & ~is_none)
        t = np.where(is_flat, np.where(is_none, 0, np.inf), ratio(np.abs(value), se))
        p, reach = t_p_value(t, freedom), t_quantile(first.confidence, freedom) * se
        if first.interval == "adjusted":
            p, reach = np.where(thin, np.nan, p), np.where(thin & is_flat, np.nan, reach)
        thin |= spread.too_alike
        return np.array([value, se, *around(value, reach), p, thin & np.isfinite(value)], float)

    def variance_of_runs(self, metric: str) -> Floats:
        """What the choice of runs adds to the variance of their mean.

        Runs also differ by luck on these very blocks. That part is in the jackknife already.
        """
        runs, replicates = len(self.runs), self.replicates(metric)
        if runs < _FEWEST_RUNS:
            return np.array(0.0 if runs == 1 else np.nan)
        on_blocks = sum(
            BlockVariance.of(own).variance for own in replicates - replicates.mean(axis=0)
        )
        between = self.scores(metric).var(axis=0, ddof=1) - on_blocks / (runs - 1)
        return np.asarray(np.maximum(between, 0) / runs)

    def scores(self, metric: str) -> Floats:
        return np.array([run.whole[metric] for run in self.runs])

    def replicates(self, metric: str) -> Floats:
        return np.array([run.without_each_block(metric) for run in self.runs])

    def is_thin(self, metric: str) -> Column:
        return np.asarray(np.any([run.is_thin(metric) for run in self.runs], axis=0))


Pair = tuple[Model, Model]  # a model and its baseline


def stacked_pairs(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Pairs that follow each other and have as many runs, as one pair of `StackedIntervals`."""

    def stacked(models: Iterable[Model]) -> Model:
        runs = zip(*(model.runs for model in models), strict=True)
        return Model([StackedIntervals.of(own) for own in runs])

    for _, found in groupby(pairs, lambda pair: [len(model.runs) for model in pair]):
        alike = list(found)
        for batch in in_batches(alike, alike[0][0].runs[0].classes):
            yield stacked(own for own, _ in batch), stacked(base for _, base in batch)


def differences_of(pairs: Iterable[Pair]) -> MetricValues:
    """Each metric, along the pairs and `DIFFERENCE_STATISTICS`."""
    found = (model.differences(base) for model, base in stacked_pairs(pairs))
    return MetricValues.joined(found, axis=1).mapped(lambda array: array.swapaxes(0, 1))


def _with_runs(
    spread: BlockVariance, freedom: Floats, models: Sequence[Model], metric: str
) -> tuple[Floats, Floats]:
    """The standard error from blocks and runs together, and Satterthwaite's degrees of freedom."""
    if models[0].runs[0].interval == "wald":
        freedom = spread.wald_freedom
    parts = [
        (model.variance_of_runs(metric), len(model.runs) - 1)
        for model in models
        if len(model.runs) > 1
    ]
    if not parts:
        return spread.se, freedom
    variance = spread.variance + sum(part for part, _ in parts)
    squares = spread.variance**2 / freedom + sum(part**2 / own for part, own in parts)
    freedom = np.where(squares > 0, ratio(variance**2, squares), freedom)
    if len(models) > 1:  # a few runs may agree by luck, and then the blocks would lend theirs
        freedom = np.minimum(freedom, sum(own for _, own in parts))
    return np.sqrt(variance), freedom
