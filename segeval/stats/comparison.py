"""Paired differences between maps or models, over the same blocks and pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.stats.block_intervals import Jackknife
from segeval.stats.by_subset import Subsets, unit_differences
from segeval.stats.jackknife import Blocks
from segeval.stats.models import DIFFERENCE_STATISTICS, Model, RunsByModel
from segeval.stats.proportions import NO_SPREAD
from segeval.stats.registry import MetricValues
from segeval.stats.scores import Score, Scores
from segeval.stats.tallies import ScoredRows
from segeval.text import listing

SCOPE_OF_MAPS = (
    "The tests hold for these very maps, and so for those trained models only. Two training runs "
    "of one recipe can differ as clearly. --model compares recipes, from several runs of each."
)
_P = DIFFERENCE_STATISTICS.index("p")
_BLOCKS_NAMED = 3


class BlockGain(NamedTuple):
    """A block, and a map's accuracy there less the baseline's."""

    unit: str
    accuracy: float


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
        values = MetricValues.stacked([each.differences(base) for each in others])
        adjust_p_values(values)
        return values

    def by_unit(
        self, units: Units, subsets: Subsets | None, grain: int = 0
    ) -> dict[str, Scores[Score]]:
        """Each other map's differences, along the units. Only those of `subsets` are tested."""
        data, weight = self.jackknife.data, self.jackknife.weight
        base, *others = map(data.maps.index, (self.base, *self.others))
        if subsets is None:
            gaps = (unit_differences(data, map, base, grain, units, weight) for map in others)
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
            return [BlockGain(self.block_names[at], gains[at]) for at in order]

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
