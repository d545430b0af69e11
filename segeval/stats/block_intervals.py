"""Intervals from the jackknife over blocks. `docs/intervals.md` has the method and its coverage."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from segeval.geo.crs import Floats
from segeval.model.data import CountData
from segeval.stats.formulas import Formulas, ratio
from segeval.stats.jackknife import (
    FEWEST_BLOCKS,
    Blocks,
    BlockVariance,
    JackknifeBlock,
    leave_one_out,
)
from segeval.stats.proportions import (
    CLASS_PROPORTIONS,
    HIT,
    NO_SPREAD,
    OMISSION,
    Estimate,
    Interval,
    Intervals,
    around,
    check_interval,
    effective_number,
)
from segeval.stats.registry import METRICS, metric_names
from segeval.stats.spatial import SHARES
from segeval.stats.student import t_quantile
from segeval.stats.tallies import ScoredRows, Weight, weight_for


@dataclass(frozen=True)
class Jackknife:
    """The settings of an analysis over blocks, which all the maps share."""

    data: CountData
    blocks: Blocks
    confidence: float
    weight: Weight
    interval: Interval

    @classmethod
    def of(
        cls,
        data: CountData,
        block: JackknifeBlock | None = None,
        confidence: float = 0.95,
        weight: Weight | None = None,
        interval: Interval = "adjusted",
    ) -> Jackknife:
        check_interval(interval, confidence)
        return cls(data, Blocks.choose(data, block), confidence, weight_for(data, weight), interval)

    @property
    def facts(self) -> dict[str, Any]:
        return self.blocks.facts(self.confidence) | {"interval": self.interval}

    def intervals(self, map: int, grain: int = 0) -> BlockIntervals:
        scored = ScoredRows.of(self.data, map, grain, self.weight)
        by_block, replicates = leave_one_out(scored, self.blocks)
        return BlockIntervals(scored.whole(), self.confidence, self.interval, by_block, replicates)


@dataclass(frozen=True)
class BlockIntervals(Intervals):
    """The intervals of one map, from the metrics of each block and those without it."""

    by_block: Formulas
    replicates: Formulas
    _spreads: dict[str, BlockVariance] = field(default_factory=dict, init=False)

    @property
    def blocks(self) -> int:
        return len(self.by_block.tally.hits)

    def standard_error(self, metric: str) -> Floats:
        return self._spread(metric).se

    def _spread(self, metric: str) -> BlockVariance:
        if metric not in self._spreads:
            self._spreads[metric] = BlockVariance.of(self.replicates[metric])
        return self._spreads[metric]

    def quantile(self, metric: str) -> Floats:
        if self.interval == "wald":
            return t_quantile(self.confidence, self.blocks - 1)
        return t_quantile(self.confidence, self._spread(metric).freedom)

    def effective_units(self, proportion: str) -> Floats:
        return np.asarray(np.minimum(*self._effective[proportion][:2]))

    @cached_property
    def _effective(self) -> dict[str, list[Floats]]:
        """For each proportion, the effective blocks of its successes, its failures, and both."""

        def of(successes: Floats, failures: Floats) -> list[Floats]:
            amounts = successes, failures, successes + failures
            return [effective_number(each.sum(axis=0), (each**2).sum(axis=0)) for each in amounts]

        hits, reference, predicted, _ = self.by_block.tally
        total = reference.sum(axis=1, keepdims=True)
        cases = np.array(
            [hits, reference - hits, predicted - hits, total - reference - predicted + hits]
        )
        cases[cases < total * 1e-13] = 0  # sums of areas leave rounding where there is nothing
        spatial = metric_names(SHARES, self.by_block.needs)
        found = {name: of(*np.array(SHARES[name](self.by_block), float)) for name in spatial}
        found["accuracy"] = of(cases[HIT].sum(axis=1), cases[OMISSION].sum(axis=1))
        return found | {
            name: of(cases[successes].sum(axis=0), cases[failures].sum(axis=0))
            for name, (successes, failures) in CLASS_PROPORTIONS.items()
        }

    def efficacy_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        """A logit interval. Wilson's widens that of a thin class, and stands in if it fails."""
        share, spread = np.clip(self.whole[proportion], 0, 1), self._spread(metric)
        if self.blocks < FEWEST_BLOCKS:
            return around(share, np.array(np.nan))
        freedom = np.minimum(spread.freedom, self.effective_units(proportion))
        ends = _logit_ends(share, t_quantile(self.confidence, freedom) * headroom * spread.se)
        low, high = wilson = _wilson_ends(share, self._effective[proportion][2], self.confidence)
        if METRICS[metric].per_class:
            widened = [np.minimum(ends[0], low), np.maximum(ends[1], high)]
            ends = np.where(self.is_thin(metric), widened, ends)
        has_spread = (spread.se >= NO_SPREAD) & (share > 0) & (share < 1)
        return 1 - ratio(1 - np.where(has_spread, ends, wilson), headroom)

    def mean_ends(self, metric: str, classes: Estimate, weights: Floats) -> Floats:
        """The jackknife cannot see how little a thin class shows, so its own doubt is added."""
        mean, reach = self.whole[metric], self.quantile(metric) * self.standard_error(metric)
        is_share = METRICS[metric].bounds == (0, 1) and 0 < mean < 1
        distances = np.abs((_logit_ends if is_share else around)(mean, reach) - mean)
        unseen = np.nansum((classes.distances * weights * classes.thin) ** 2, axis=1)
        return around(mean, np.sqrt(distances**2 + unseen))


def _logit_ends(share: Floats, reach: Floats) -> Floats:
    logits = around(np.log(share / (1 - share)), reach / (share * (1 - share)))
    return np.asarray(1 / (1 + np.exp(-logits)))


def _wilson_ends(share: Floats, trials: Floats, confidence: float) -> Floats:
    added = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / trials
    reach = np.sqrt(added * share * (1 - share) + added**2 / 4)
    return around(share + added / 2, reach) / (1 + added)
