"""Intervals from the jackknife over blocks.

`docs/intervals.md` has the method, and `docs/evidence.md` its coverage.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import TypeVar, cast

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.data import CountData
from segeval.notes import Note
from segeval.options import filled
from segeval.options.analysis import Testing, Weight
from segeval.stats.formulas import Formulas, ratio
from segeval.stats.jackknife import (
    FEWEST_BLOCKS,
    Blocks,
    BlockVariance,
    Dependence,
    Method,
    leave_one_out,
)
from segeval.stats.metrics import ScoredRows, weight_for
from segeval.stats.proportions import (
    CLASS_PROPORTIONS,
    FEWEST_EFFECTIVE,
    HIT,
    MEANS,
    NO_SPREAD,
    OMISSION,
    Estimate,
    Intervals,
    are_too_few,
    around,
    effective_number,
)
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.stats.spatial import SHARES
from segeval.stats.student import t_quantile
from segeval.stats.sums import SpatialFormulas

Item = TypeVar("Item")

SERIAL_IMAGES = Note(
    "serial images",
    "Images that follow each other by name score alike, as frames of a video do. So the intervals "
    "and tests are widened, and a score has none if its images count as fewer than "
    f"{FEWEST_EFFECTIVE}.",
    "--group names the clips, patients or sites that they come from, and --block image takes them "
    "as independent.",
)
_MOST_SIDE_BY_SIDE = 2**20  # values
_MOST_STACKED = 2**13  # maps or zones, times their classes


@dataclass(frozen=True)
class Jackknife:
    """The settings of an analysis over blocks, which all the maps share."""

    data: CountData
    blocks: Blocks
    weight: Weight
    options: Testing
    _dependence: dict[int, Dependence] = field(default_factory=dict, init=False)
    _intervals: dict[tuple[int, int], BlockIntervals] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: CountData, options: Testing) -> Jackknife:
        own = filled(Testing, options)
        data = data.averaged(own["average"])
        return cls(data, Blocks.choose(data, own["block"]), weight_for(data, own["weight"]), own)

    def within(self, data: CountData) -> Jackknife:
        """The same analysis of a part of the counts, which has blocks of its own."""
        return Jackknife.of(data, {**self.options, "weight": self.weight})

    @property
    def method(self) -> Method:
        return self.blocks.method._replace(
            confidence=self.options["confidence"], interval=self.options["interval"]
        )

    def intervals(self, map: int, grain: int = 0) -> BlockIntervals:
        """Those of one map. Its differences and its rank start from them too, so they are kept."""
        if (map, grain) not in self._intervals:
            self._intervals[map, grain] = self._left_out_in_turn(map, grain)
        return self._intervals[map, grain]

    def _left_out_in_turn(self, map: int, grain: int) -> BlockIntervals:
        scored = ScoredRows.of(self.data, map, grain, self.weight)
        by_block, replicates = leave_one_out(scored, self.blocks.units)
        dependence, of_halves = self.dependence(grain), None
        if dependence and dependence.kind == "halves":
            _, of_halves = leave_one_out(scored, dependence.parts)
        return BlockIntervals(
            scored.whole(),
            self.options["confidence"],
            self.options["interval"],
            by_block,
            replicates,
            dependence,
            of_halves,
        )

    def dependence(self, grain: int = 0) -> Dependence | None:
        """Which blocks may be alike, unless the user has said that they are not."""
        if self.blocks.are_independent or not self.blocks.enough:
            return None
        if grain not in self._dependence:
            rows = ScoredRows.of(self.data, grain=grain).rows
            self._dependence[grain] = Dependence.of(self.blocks, rows)
        return self._dependence[grain]

    def notes(self) -> list[Note]:
        notes = self.blocks.notes()
        return [*notes, SERIAL_IMAGES] if self.has_serial_images else notes

    @property
    def has_serial_images(self) -> bool:
        """Whether most maps' accuracy, or its differences, plainly runs on from image to image."""
        dependence = self.dependence()
        if dependence is None or dependence.kind != "serial":
            return False
        errors = np.column_stack([self._excess_errors(map) for map in range(len(self.data.maps))])
        plain = (dependence.likeness(values).is_plain for values in (errors, np.diff(errors)))
        return any(2 * own.sum() > len(own) for own in plain)

    def _excess_errors(self, map: int) -> Floats:
        """Each block's errors beyond those of the whole map's rate, as a share of all pixels."""
        scored = ScoredRows.of(self.data, map, weight=self.weight)
        shares = scored.amount / scored.amount.sum()
        is_wrong = scored.rows["reference"] != scored.rows["predicted"]
        by_block, _ = scored.occupied(self.blocks.units.of(scored.rows))
        return np.asarray(np.bincount(by_block.unit, shares * (is_wrong - shares @ is_wrong)))


class JackknifeIntervals(Intervals):
    """Intervals from each metric's variance, and from the effective number of blocks behind it."""

    @abstractmethod
    def effective_blocks(self, proportion: str) -> Floats:
        """Those of its successes, of its failures, and of both, along a first axis."""

    @abstractmethod
    def effective_images(self, metric: str) -> Floats | None:
        """Those behind each class's score, unless it is a pooled one."""

    @abstractmethod
    def over(self, classes: Column) -> JackknifeIntervals:
        """The same, with means that leave out the classes that are false here."""

    @abstractmethod
    def without_each_block(self, metric: str) -> Floats:
        """The metric's replicates, along a first axis."""

    @property
    def classes(self) -> int:
        return int(self.whole.tally.hits.shape[-1])

    @cached_property
    def _spreads(self) -> dict[str, BlockVariance]:
        return {}

    def standard_error(self, metric: str) -> Floats:
        return self._spread(metric).se

    def _spread(self, metric: str) -> BlockVariance:
        if metric not in self._spreads:
            self._spreads.update(spreads_of([metric], [self]))
        return self._spreads[metric]

    def values(self) -> MetricValues:
        self._spreads.update(spreads_of(metric_names(needs=self.whole.needs), [self]))
        return super().values()

    def quantile(self, metric: str) -> Floats:
        spread = self._spread(metric)
        freedom = spread.wald_freedom if self.interval == "wald" else spread.freedom
        return t_quantile(self.confidence, freedom)

    def estimate(self, metric: str) -> Estimate:
        """A score whose blocks are too alike has a value, and nothing more."""
        value, se, low, high, thin = self._rough_estimate(metric)
        if np.any(too_alike := self._spread(metric).too_alike):
            se, low, high = np.where(too_alike, np.nan, [se, low, high])
        return Estimate(value, se, low, high, thin)

    def _rough_estimate(self, metric: str) -> Estimate:
        found = super().estimate(metric)
        thin = found.thin | self._spread(metric).too_alike
        if metric in MEANS:
            classes = MEANS[metric]
            thin = thin | (self._spread(classes).too_alike & self.whole.averaged(classes)).any(-1)
        return found._replace(thin=thin)

    def _is_thin(self, metric: str) -> Column:
        if (images := self.effective_images(metric)) is None:
            return super()._is_thin(metric)
        return np.asarray(are_too_few(images) & (images > 0))  # 0 if the blocks cut images apart

    def _ends(self, metric: str, value: Floats, se: Floats) -> Floats:
        """A mean over images gets a t interval, on a scale where its bounds are infinitely far."""
        if self.interval == "wald" or (images := self.effective_images(metric)) is None:
            return super()._ends(metric, value, se)
        freedom = np.minimum(self._spread(metric).freedom, images - 1)
        ends = _bounded_ends(metric, value, t_quantile(self.confidence, freedom) * se)
        # Images that all agree, as when each misses the class, do not make the next one certain.
        is_share = METRICS[metric].bounds == (0, 1)
        agreed = wilson_ends(value, images, self.confidence) if is_share else np.nan
        return np.where(se < NO_SPREAD, agreed, ends)

    def effective_units(self, proportion: str) -> Floats:
        if (images := self.effective_images(proportion)) is not None:
            return images
        return np.asarray(self.effective_blocks(proportion)[:2].min(axis=0))

    def effective_trials(self, proportion: str) -> Floats:
        """The effective number of blocks with its successes or its failures."""
        return np.asarray(self.effective_blocks(proportion)[2])

    def proportion_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        """A logit interval. Wilson's widens that of a thin class, and stands in if it fails."""
        share, spread = np.clip(self.whole[proportion], 0, 1), self._spread(metric)
        freedom = np.minimum(spread.freedom, self.effective_units(proportion))
        ends = _logit_ends(share, t_quantile(self.confidence, freedom) * headroom * spread.se)
        low, high = wilson = wilson_ends(share, self.effective_trials(proportion), self.confidence)
        if METRICS[metric].per_class:
            widened = [np.minimum(ends[0], low), np.maximum(ends[1], high)]
            ends = np.where(self.is_thin(metric), widened, ends)
        has_spread = (spread.se >= NO_SPREAD) & (share > 0) & (share < 1)
        ends = np.where(spread.blocks < FEWEST_BLOCKS, np.nan, np.where(has_spread, ends, wilson))
        return 1 - ratio(1 - ends, headroom)

    def mean_ends(self, metric: str, classes: Estimate, weights: Floats) -> Floats:
        """The jackknife cannot see how little a thin class shows, so its own doubt is added."""
        mean, reach = self.whole[metric], self.quantile(metric) * self.standard_error(metric)
        if np.any(self._spread(MEANS[metric]).too_alike):  # such a class still widens the mean's
            classes = self._rough_estimate(MEANS[metric])
        is_share = (METRICS[metric].bounds == (0, 1)) & (mean > 0) & (mean < 1)
        is_length = (METRICS[metric].unit == "length") & (mean > 0)
        ends = np.where(
            is_share | is_length, _bounded_ends(metric, mean, reach), around(mean, reach)
        )
        distances = np.abs(ends - mean)
        unseen = np.nansum((classes.distances * weights * classes.thin) ** 2, axis=-1)
        return around(mean, np.sqrt(distances**2 + unseen))


@dataclass(frozen=True)
class BlockIntervals(JackknifeIntervals):
    """The intervals of one map, from the metrics of each block and those without it.

    Attributes:
        dependence: Which blocks may be alike, unless they are taken as independent.
        of_halves: The replicates of its parts, if those are smaller than the blocks.
    """

    by_block: SpatialFormulas
    replicates: Formulas
    dependence: Dependence | None = None
    of_halves: Formulas | None = None

    def effective_blocks(self, proportion: str) -> Floats:
        return self._effective[proportion]

    @cached_property
    def _effective(self) -> dict[str, Floats]:
        def of(successes: Floats, failures: Floats) -> Floats:
            amounts = np.array([successes, failures, successes + failures])
            return effective_number(amounts.sum(axis=1), (amounts**2).sum(axis=1))

        hits, reference, predicted, _ = self.by_block.tally
        total = self.by_block.total[:, None]
        cases = np.array(
            [hits, reference - hits, predicted - hits, total - reference - predicted + hits]
        )
        cases[cases < total * 1e-13] = 0  # sums of areas leave rounding where there is nothing
        spatial = [name for name in SHARES if METRICS[name].needs in self.by_block.needs]
        found = {name: of(*np.array(self.by_block.cases(name), float)) for name in spatial}
        found["accuracy"] = of(cases[HIT].sum(axis=1), cases[OMISSION].sum(axis=1))
        return found | {
            name: of(cases[successes].sum(axis=0), cases[failures].sum(axis=0))
            for name, (successes, failures) in CLASS_PROPORTIONS.items()
        }

    def effective_images(self, metric: str) -> Floats | None:
        if (images := self.by_block.images_behind(metric)) is None:
            return None
        return effective_number(images.sum(axis=0), (images**2).sum(axis=0))

    def without_each_block(self, metric: str) -> Floats:
        return self.replicates[metric]

    def over(self, classes: Column) -> BlockIntervals:
        def narrowed(own: Formulas) -> Formulas:
            return replace(own, in_mean=own.in_mean & classes)

        return replace(
            self,
            whole=narrowed(self.whole),
            replicates=narrowed(self.replicates),
            of_halves=self.of_halves and narrowed(self.of_halves),
            _known={},
        )


@dataclass(frozen=True)
class StackedIntervals(JackknifeIntervals):
    """Those of several maps or zones along an axis, since NumPy takes as long for one as for many.

    The axis follows that of the statistics or the ends, and comes before that of the classes.
    """

    parts: Sequence[BlockIntervals]

    @classmethod
    def of(cls, parts: Sequence[BlockIntervals]) -> StackedIntervals:
        whole = SpatialFormulas.stacked([cast(SpatialFormulas, part.whole) for part in parts])
        return cls(whole, parts[0].confidence, parts[0].interval, parts)

    def effective_blocks(self, proportion: str) -> Floats:
        return np.array([part.effective_blocks(proportion) for part in self.parts]).swapaxes(0, 1)

    def effective_images(self, metric: str) -> Floats | None:
        if self.parts[0].effective_images(metric) is None:
            return None
        return np.array([part.effective_images(metric) for part in self.parts])

    def without_each_block(self, metric: str) -> Floats:
        """Only maps have this, since zones differ in their blocks."""
        return np.stack([part.without_each_block(metric) for part in self.parts], axis=1)

    def over(self, classes: Column) -> StackedIntervals:
        each = np.broadcast_to(classes, self.whole.tally.hits.shape)
        return self.of([part.over(own) for part, own in zip(self.parts, each, strict=True)])


def in_batches(items: Sequence[Item], classes: int) -> Iterator[Sequence[Item]]:
    """As many at a time as may be stacked."""
    step = max(_MOST_STACKED // classes, 1)
    return (items[at : at + step] for at in range(0, len(items), step))


def stacked_values(parts: Sequence[BlockIntervals]) -> MetricValues:
    """Each metric, along these maps or zones and `STATISTICS`."""
    batches = in_batches(parts, parts[0].classes)
    found = MetricValues.joined((StackedIntervals.of(own).values() for own in batches), axis=1)
    return found.mapped(lambda array: array.swapaxes(0, 1))


def spreads_of(
    metrics: Sequence[str],
    runs: Sequence[JackknifeIntervals],
    less: Sequence[JackknifeIntervals] = (),
) -> dict[str, BlockVariance]:
    """The variance of each metric's mean over these runs, less its mean over any others.

    The metrics go side by side as columns, since NumPy takes as long for one as for a hundred.
    """
    is_stacked = isinstance(runs[0], StackedIntervals)
    every = (
        list(zip(*(cast(StackedIntervals, run).parts for run in (*runs, *less)), strict=True))
        if is_stacked
        else [cast(tuple[BlockIntervals, ...], (*runs, *less))]
    )
    values = max(first.replicates.tally.hits.size for first, *_ in every)
    if len(metrics) > 1 and len(metrics) * values > _MOST_SIDE_BY_SIDE:
        return {name: spreads_of([name], runs, less)[name] for name in metrics}
    each = [_variance(metrics, own[: len(runs)], own[len(runs) :]) for own in every]
    spread = BlockVariance.stacked(each) if is_stacked else each[0]
    found, start = {}, 0
    for metric in metrics:
        size = runs[0].classes if METRICS[metric].per_class else 1
        columns = slice(start, start + size) if METRICS[metric].per_class else start
        found[metric], start = spread.of_columns(columns), start + size
    return found


def _variance(
    metrics: Sequence[str], runs: Sequence[BlockIntervals], less: Sequence[BlockIntervals]
) -> BlockVariance:
    first, every = runs[0], [*runs, *less]

    def combined(replicates: Sequence[Formulas]) -> Floats:
        values = [np.column_stack([own[metric] for metric in metrics]) for own in replicates]
        mean = np.mean(values[: len(runs)], axis=0) if len(runs) > 1 else values[0]
        return np.asarray(mean - np.mean(values[len(runs) :], axis=0) if less else mean)

    of_blocks = combined([run.replicates for run in every])
    spread = BlockVariance.of(of_blocks)
    if first.dependence and spread.blocks >= FEWEST_BLOCKS:  # a coarse grain may have fewer
        of_halves = [run.of_halves for run in every if run.of_halves]
        spread = first.dependence.widened(spread, combined(of_halves) if of_halves else of_blocks)
    return spread


def _bounded_ends(metric: str, value: Floats, reach: Floats) -> Floats:
    """Symmetric in the logit of a share, or in the logarithm of the way to a single bound."""
    least, most = METRICS[metric].bounds
    if (least, most) == (0, 1):
        return _logit_ends(value, reach)
    if most == np.inf:
        return np.asarray(value * np.exp(around(0 * value, reach / value)))
    return np.asarray(1 - (1 - value) * np.exp(-around(0 * value, reach / (1 - value))))


def _logit_ends(share: Floats, reach: Floats) -> Floats:
    logits = around(np.log(share / (1 - share)), reach / (share * (1 - share)))
    return np.asarray(1 / (1 + np.exp(-logits)))


def wilson_ends(share: Floats, trials: Floats, confidence: float) -> Floats:
    added = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / trials
    reach = np.sqrt(added * share * (1 - share) + added**2 / 4)
    return around(share + added / 2, reach) / (1 + added)
