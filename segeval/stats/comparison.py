"""Paired differences between maps or models: overall, within zones, and against the best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.options.analysis import By, Weight
from segeval.stats.jackknife import FEWEST_BLOCKS, Blocks
from segeval.stats.jackknife.intervals import SERIAL_IMAGES, Jackknife, stacked_values
from segeval.stats.jackknife.models import (
    DIFFERENCE_STATISTICS,
    Model,
    RunsByModel,
    differences_of,
    stacked_pairs,
)
from segeval.stats.metrics import ScoredRows, metric_values
from segeval.stats.proportions import MEANS, NO_SPREAD, STATISTICS
from segeval.stats.registry import METRICS, WITH_INTERVALS, MetricValues, metric_names
from segeval.stats.scores import ChosenMetric, Score, Scores
from segeval.text import listing

SCOPE_OF_MAPS = (
    "The tests compare these maps as they are. Two training runs of one model can differ as "
    "clearly, so to compare methods, give several runs of each with --model."
)

_BLOCKS_NAMED = 3
_VALUE, _P = map(DIFFERENCE_STATISTICS.index, ("value", "p"))


class Subsets(NamedTuple):
    """Zones or groups, and the analysis within each, or None where it has too few blocks."""

    whole: Jackknife
    units: Units
    jackknives: Sequence[Jackknife | None]

    @classmethod
    def of(cls, whole: Jackknife, by: By) -> Subsets:
        def within(number: int) -> Jackknife | None:
            data = whole.data.within(by, number)
            if (data.rows().keys["reference"] >= 0).sum() < FEWEST_BLOCKS:
                return None
            jackknife = whole.within(data)
            return jackknife if jackknife.blocks.enough else None

        units = whole.data.layout.units(by)
        return cls(whole, units, list(map(within, range(len(units)))))

    def intervals(self, map: int, grain: int) -> MetricValues:
        """Along the units and `STATISTICS`."""
        values = _unit_values(self.whole.data, map, grain, self.units, self.whole.weight)

        def found(jackknives: Sequence[Jackknife]) -> MetricValues:
            return stacked_values([own.intervals(map, grain) for own in jackknives])

        return self._filled(values, len(STATISTICS), found)

    def differences(self, map: int, base: int, grain: int) -> MetricValues:
        """Along the units and `DIFFERENCE_STATISTICS`."""

        def tested(jackknives: Sequence[Jackknife]) -> MetricValues:
            return differences_of(
                (Model.of(own, [map], grain), Model.of(own, [base], grain)) for own in jackknives
            )

        values = _unit_differences(self.whole.data, map, base, grain, self.units, self.whole.weight)
        return self._filled(values, len(DIFFERENCE_STATISTICS), tested)

    def notes(self) -> list[Note]:
        def those(test: Callable[[Jackknife | None], object]) -> str:
            named = zip(self.units.labels, self.jackknives, strict=True)
            return listing(name for name, own in named if test(own))

        by, notes = self.units.by, []
        if few := those(lambda own: own is None):
            text = f"These {by}s get no intervals, which need {FEWEST_BLOCKS} blocks each: {few}."
            remedy = "A smaller --tile or --block gives more." if self.units.layout.tile else ""
            notes.append(Note(f"few blocks in a {by}", text, remedy))
        if split := those(lambda own: own and own.blocks.rests_on_few_groups):
            text = (
                f"These {by}s have fewer than {FEWEST_BLOCKS} groups, so their intervals rest on "
                f"the images in those, and say little about other groups: {split}."
            )
            notes.append(Note(f"few groups in a {by}", text))
        if serial := those(lambda own: own and own.has_serial_images):
            notes.append(SERIAL_IMAGES._replace(scope=f"In {by} {serial}"))
        return notes

    def _filled(
        self,
        values: MetricValues,
        statistics: int,
        analyse: Callable[[Sequence[Jackknife]], MetricValues],
    ) -> MetricValues:
        """Every unit has its values, and those with enough blocks have the other statistics too."""
        result = values.mapped(lambda own: np.stack([own, *[own * np.nan] * (statistics - 1)], 1))
        if tested := {number: own for number, own in enumerate(self.jackknives) if own}:
            for group, found in zip(result, analyse([*tested.values()]), strict=True):
                for metric, array in found.items():
                    group[metric][[*tested]] = array
        return result


def _unit_differences(
    data: CountData, map: int, base: int, grain: int, units: Units, weight: Weight
) -> MetricValues:
    """Each unit's metrics less the baseline's, with no test."""
    ours, theirs = (_unit_values(data, own, grain, units, weight) for own in (map, base))
    both = zip(ours, theirs, strict=True)
    return MetricValues(*({name: a[name] - b[name] for name in a} for a, b in both))


def _unit_values(
    data: CountData, map: int, grain: int, units: Units, weight: Weight
) -> MetricValues:
    """Only the metrics that have intervals."""
    groups = metric_values(data, map, grain, units, weight=weight)
    return MetricValues(*({m: own[m] for m in metric_names(own, WITH_INTERVALS)} for own in groups))


class BlockGain(NamedTuple):
    """A block, and a map's accuracy there less the baseline's. Its centre is in WGS 84."""

    unit: str
    accuracy: float
    lat: float
    lon: float


class Wins(NamedTuple):
    """In how many blocks a map is more accurate than the baseline, less so, and just as much."""

    wins: int
    losses: int
    ties: int
    largest_wins: Sequence[BlockGain]
    largest_losses: Sequence[BlockGain]


@dataclass(frozen=True)
class Comparison:
    """Models, or else maps as models of one run each, against the one that is the `base`."""

    jackknife: Jackknife
    runs: RunsByModel
    base: str

    @classmethod
    def of(cls, jackknife: Jackknife, models: RunsByModel, baseline: str | None) -> Comparison:
        data = jackknife.data
        runs = models or {name: [map] for map, name in enumerate(data.maps)}
        if len(runs) < 2:
            kind = "model" if models else "map"
            raise InputError(f"A comparison needs two or more {kind}s, counted together.")
        return cls(jackknife, runs, _baseline_among(runs, data, baseline))

    @property
    def others(self) -> list[str]:
        return [name for name in self.runs if name != self.base]

    def differences(self, grain: int = 0) -> MetricValues:
        """Along the `others` and `DIFFERENCE_STATISTICS`."""
        base, *others = (
            Model.of(self.jackknife, self.runs[name], grain) for name in (self.base, *self.others)
        )
        values = differences_of((each, base) for each in others)
        adjust_p_values(values)
        return values

    def by_unit(
        self, units: Units, subsets: Subsets | None, grain: int = 0
    ) -> dict[str, Scores[Score]]:
        """Each other map's differences, along the units. Only those of `subsets` are tested."""
        data, weight = self.jackknife.data, self.jackknife.weight
        base, *others = map(data.maps.index, (self.base, *self.others))
        if subsets is None:
            gaps = (_unit_differences(data, map, base, grain, units, weight) for map in others)
            return dict(zip(self.others, map(Scores.of, gaps), strict=True))
        values = MetricValues.stacked([subsets.differences(map, base, grain) for map in others])
        adjust_p_values(values.mapped(lambda array: array.swapaxes(1, 2)))
        scores = Scores.along(Score, DIFFERENCE_STATISTICS, values, axis=2)
        return {name: scores.at(number) for number, name in enumerate(self.others)}

    @cached_property
    def block_names(self) -> list[str]:
        return list(map(self.jackknife.blocks.units.name, self._scored_blocks))

    @cached_property
    def _scored_blocks(self) -> Column:
        first = ScoredRows.of(self.jackknife.data)
        return first.occupied(self.jackknife.blocks.units.of(first.rows))[1]

    def block_gains(self, grain: int = 0) -> Floats:
        """The difference in accuracy, by the `others` and by block."""
        data, blocks, weight = self.jackknife.data, self.jackknife.blocks, self.jackknife.weight

        def accuracies(name: str) -> Floats:
            by_run = (ScoredRows.of(data, map, grain, weight) for map in self.runs[name])
            means = np.mean([_accuracy_by(rows, blocks) for rows in by_run], axis=0)
            return np.asarray(means[self._scored_blocks])

        gains = np.array(list(map(accuracies, self.others))) - accuracies(self.base)
        return np.where(np.abs(gains) < NO_SPREAD, 0, gains)

    def wins(self, gains: Floats) -> Wins:
        """From one row of `block_gains`."""

        def largest(signed: Floats) -> list[BlockGain]:
            order = np.argsort(-signed, kind="stable")[: min(_BLOCKS_NAMED, (signed > 0).sum())]
            centres = self.jackknife.blocks.units.positions(self._scored_blocks[order]).T
            places = zip(order, centres, strict=True)
            return [BlockGain(self.block_names[at], gains[at], *own) for at, own in places]

        wins, losses, ties = (int(each.sum()) for each in (gains > 0, gains < 0, gains == 0))
        return Wins(wins, losses, ties, largest(gains), largest(-gains))


def _baseline_among(runs: RunsByModel, data: CountData, baseline: str | None) -> str:
    """The model of this name, or the one that has this map as a run. By default the first."""
    if baseline is None or baseline in runs:
        return baseline or next(iter(runs))
    map = data.map_position(baseline)
    if not (owners := [name for name, own in runs.items() if map in own]):
        raise InputError(f"The baseline {baseline} is in none of the models {listing(runs)}.")
    return owners[0]


def adjust_p_values(differences: MetricValues) -> None:
    """Adjust across the first axis, in place. The second is that of `DIFFERENCE_STATISTICS`."""
    for array in (*differences.overall.values(), *differences.per_class.values()):
        array[:, _P] = holm(array[:, _P])


def holm(p: Floats, *, every_pair: bool = False) -> Floats:
    """Holm's step-down adjustment along the first axis. NaN is no test.

    With `every_pair` the tests are against a best that was chosen after the fact. Any two of those
    that are still in the running might have been compared, so each step allows for all such pairs.
    """
    order = np.argsort(p, axis=0)
    rank = np.arange(len(p)).reshape(-1, *[1] * (p.ndim - 1))
    left = np.isfinite(p).sum(axis=0) - rank
    tests = left * (left + 1) / 2 if every_pair else left
    scaled = np.take_along_axis(p, order, axis=0) * tests
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled), 1), axis=0)
    return adjusted


def _accuracy_by(scored: ScoredRows, blocks: Blocks) -> Floats:
    grouped = scored.grouped(blocks.units.of(scored.rows), len(blocks.units))
    return grouped.formulas(grouped.tally(exchange=False), pooled=False).accuracy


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
    """Which map or model is best, and which cannot be told from it.

    They are by metric and model, as `values` are. Without `models`, nothing is tested.
    """

    @cache
    def gaps(best: int, name: str) -> Floats:
        pairs = stacked_pairs((model, models[best]) for model in models)
        return np.concatenate([_gap(*pair, name) for pair in pairs], axis=1)

    return [_ranked(*column, models, gaps) for column in zip(metrics, values, strict=True)]


def rare_classes(model: Model) -> Column:
    """Whether each class is in the reference, but in too few of its blocks to be tested."""
    return np.asarray(model.is_thin("prevalence") & (model.runs[0].whole.prevalence > 0))


def _ranked(
    metric: ChosenMetric,
    values: Floats,
    models: Sequence[Model],
    gaps: Callable[[int, str], Floats],
) -> list[Standing]:
    facts = METRICS[metric.name]
    p, thin = np.full(len(values), np.nan), np.zeros(len(values))
    best = int(np.argsort(-values * facts.better, kind="stable")[0])
    differences = values - values[best]
    is_best = (np.abs(differences) < NO_SPREAD) & bool(facts.better)
    if models and facts.better and facts.follows_from(models[0].needs):
        *_, tested, either = metric.values({metric.name: gaps(best, metric.name)})
        own = metric.values({metric.name: np.array([m.is_thin(metric.name) for m in models])})
        p, thin = np.where(is_best, np.nan, tested), own + either * ~is_best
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
    if metric in MEANS and (is_untested := np.isnan(gap[_P])).any():
        common = ~best.is_thin("prevalence")
        rest = model.over(common).less(best.over(common), metric, even_if_thin=True)
        is_ahead = rest[_VALUE] * METRICS[metric].better > 0
        gap[_P, is_untested] = np.where(is_ahead & np.isfinite(rest[_P]), 1, rest[_P])[is_untested]
    return gap
