"""One level of a reproducibility analysis: one map's units of one kind, at one grain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.options.analysis import SpreadOptions, Weight
from segeval.stats.curves import score_values
from segeval.stats.formulas import Formulas, Tally, ratio_or_zero
from segeval.stats.jackknife import by_name
from segeval.stats.metrics import ScoredRows, weight_for
from segeval.stats.registry import METRICS
from segeval.stats.reproducibility.variance import (
    Cases,
    Split,
    split_variances,
)
from segeval.stats.scores import ChosenMetric, Score
from segeval.stats.sums import SpatialFormulas

LEAST_GINI = 0.1
LEAST_SCORED = 0.25
_ENOUGH_PIXELS = 100  # a share of this many has a standard error of at most 0.05
_MOST_CASES = 2**18  # units times classes that are analysed at once, which bounds the memory


class Spread(NamedTuple):
    """A metric across the `used` units, and the `Split` of its variance."""

    pooled: float = nan
    used: int = 0
    median: float = nan
    q1: float = nan
    q3: float = nan
    sd: float = nan
    min: float = nan
    max: float = nan
    total_variance: float = nan
    discriminative_variance: float = nan
    prevalence_variance: float = nan
    prevalence_share: float = nan
    prevalence_share_low: float = nan
    prevalence_share_high: float = nan

    @property
    def share(self) -> Score:
        """The prevalence share with its interval."""
        low, high = self.prevalence_share_low, self.prevalence_share_high
        return Score(self.prevalence_share, low=low, high=high)


@dataclass(frozen=True)
class MapView:
    """One map of the counts, under the settings of `segeval.reproducibility`."""

    data: CountData
    map: int = 0
    weight: Weight = "pixels"
    min_gini: float | None = None
    min_scored: float | None = None
    confidence: float = 0.95

    @classmethod
    def of(cls, data: CountData, options: SpreadOptions) -> MapView:
        """The first map."""
        return cls(
            data.averaged(options["average"]),
            weight=weight_for(data, options["weight"]),
            min_gini=options["min_gini"],
            min_scored=options["min_scored"],
            confidence=options["confidence"],
        )

    @property
    def name(self) -> str:
        return self.data.maps[self.map]

    def level(self, extent: int | None = None, grain: int = 0) -> Level:
        """Tiles, or images if the counts have no tiles and none are asked for."""
        by_image = extent is None and self.data.layout.tile is None
        return Level(self, self.data.layout.units("image" if by_image else "tile", extent), grain)


class Occupied(NamedTuple):
    """The units that have a scored pixel."""

    numbers: Column
    pixels: Column
    formulas: SpatialFormulas


@dataclass(frozen=True)
class Level:
    """Which units are fit to be compared, and what their prevalence alone would predict.

    Arrays run over `numbers`, the units that any metric uses. Metrics that correct for chance use
    only the `mixed` ones, since they swing without bound as G nears 0. A limit that the user gave
    holds for every metric. `grain` is a position among the grains.
    """

    view: MapView
    units: Units
    grain: int = 0

    @property
    def grain_side(self) -> int:
        return self.view.data.grains[self.grain]

    @cached_property
    def scored(self) -> ScoredRows:
        return ScoredRows.of(self.view.data, self.view.map, self.grain, self.view.weight)

    @cached_property
    def whole(self) -> Formulas:
        return self.scored.whole()

    @cached_property
    def assigned(self) -> tuple[ScoredRows, Column]:
        return self.scored.assigned(self.units)

    @cached_property
    def occupied(self) -> Occupied:
        rows, unit = self.assigned
        grouped, numbers = rows.occupied(unit)
        sums = self.scored.sums(self.units, numbers)
        formulas = grouped.formulas(grouped.tally(exchange=False), sums, pooled=False)
        return Occupied(numbers, grouped.pixels(), formulas)

    @property
    def _least_pixels(self) -> float:
        full = (self.units.side / self.grain_side) ** 2 if self.units.by == "tile" else 0
        return full * (LEAST_SCORED if self.view.min_scored is None else self.view.min_scored)

    @cached_property
    def _covered(self) -> Column:
        return self.occupied.pixels >= self._least_pixels

    @cached_property
    def _has_enough_pixels(self) -> Column:
        is_large = (self.occupied.pixels >= _ENOUGH_PIXELS) & (self.view.min_scored is None)
        return self._covered | is_large

    @cached_property
    def _is_impure(self) -> Column:
        return self.occupied.formulas.gini >= self._least_gini(self.whole.gini)

    @cached_property
    def _used(self) -> Column:
        return self._has_enough_pixels & (self._is_impure | (self.view.min_gini is None))

    @cached_property
    def mixed(self) -> Column:
        """Which of the units have enough scored pixels and a mix of classes, as MICE needs."""
        return np.asarray((self._covered & self._is_impure)[self._used])

    @property
    def least_gini(self) -> float:
        """The G below which a unit is too nearly one class for MICE."""
        return round(max(float(self._least_gini(self.whole.gini)), 0), 12)

    def _least_gini(self, pooled: Floats) -> Floats:
        given = self.view.min_gini
        return np.asarray((np.minimum(LEAST_GINI, pooled / 2) if given is None else given) - 1e-14)

    @cached_property
    def numbers(self) -> Column:
        return self.occupied.numbers[self._used]

    @property
    def left_out(self) -> dict[str, int]:
        """How many units are not `mixed`: with no scored pixel, too few, or nearly one class."""
        return {
            "empty": len(self.units) - len(self._used),
            "sparse": int((~self._covered).sum()),
            "pure": int((self._covered & ~self._is_impure).sum()),
        }

    @cached_property
    def observed(self) -> Formulas:
        every = self.occupied.formulas
        sums = {name: own[self._used] for name, own in every.sums.items()}
        return self.scored.formulas(every.tally.where(self._used), sums, pooled=False)

    @cached_property
    def expected(self) -> Formulas:
        """Each unit's prevalence times the pooled rates P(predicted | reference)."""
        rows, size = self.scored.rows, self.scored.size
        by_reference = self.scored.grouped(rows["reference"], size)
        pooled = by_reference.by_class(rows["predicted"], self.scored.amount)
        rates = ratio_or_zero(pooled, self.whole.tally.reference[:, None])
        reference = self.observed.tally.reference
        if self.view.data.is_multilabel:  # with no matrix, there are no rates
            reference = reference * np.nan
        tally = Tally.of_totals(reference * rates.diagonal(), reference, reference @ rates)
        return self.scored.formulas(tally, pooled=False)

    @cached_property
    def _class_used(self) -> Column:
        pooled = self.whole.class_gini
        return np.asarray((self.observed.class_gini >= self._least_gini(pooled)) & (pooled > 0))

    @cached_property
    def _of_scores(self) -> list[dict[str, Floats]]:
        """The metrics of scores: pooled, and in the used units."""
        return [self._scores_in(None, 0), self._scores_in(self.units, self.numbers)]

    def _scores_in(self, units: Units | None, numbers: Column | int) -> dict[str, Floats]:
        map = self.view.map if self.grain_side == 1 else None
        values = score_values(self.view.data, map, units).mapped(itemgetter(numbers))
        return values.overall | values.per_class

    @cached_property
    def _blockings(self) -> list[Column]:
        """The block of each `mixed` unit: itself, then squares of tiles or runs of images."""
        blockings = [self.numbers[self.mixed]]
        if self.units.by == "tile":
            image, row, col = self.units.tiles(blockings[0])
            rows, cols = self.units.shapes.max(axis=0)
            for doublings in range(1, int(max(rows, cols) - 1).bit_length() + 1):
                blockings.append((image * rows + (row >> doublings)) * cols + (col >> doublings))
        elif self.units.by == "image":
            places = np.argsort(by_name(self.units.layout, blockings[0]))
            blockings += [places >> doublings for doublings in range(1, len(places).bit_length())]
        return blockings

    def has(self, name: str) -> bool:
        return METRICS[name].follows_from(self.whole.needs) or name in self._of_scores[0]

    def values(self, metric: ChosenMetric) -> tuple[Floats, Floats, Column]:
        """A metric pooled, in each used unit, and where it can be judged."""
        pooled, observed, judged = self._columns(metric.name, _only(metric))
        return pooled[0], observed[:, 0], judged[:, 0]

    def _columns(self, name: str, classes: slice) -> tuple[Floats, Floats, Column]:
        """The same with a column for each of these classes, or one column for the whole map."""
        sources = (
            self._of_scores if METRICS[name].needs == "scores" else [self.whole, self.observed]
        )
        pooled, observed = (_as_columns(source[name], name, classes) for source in sources)
        judged = np.isfinite(observed)
        if corrects_for_chance(name):
            judged &= self.mixed[:, None]
        if METRICS[name].per_class and (corrects_for_chance(name) or self.view.min_gini):
            judged &= self._class_used[:, classes]
        return pooled, observed, judged

    def judged(self, metric: ChosenMetric) -> Column:
        return self.values(metric)[2]

    def quantiles(self, metric: ChosenMetric, shares: Sequence[float]) -> Floats:
        _, observed, judged = self.values(metric)
        return np.quantile(observed[judged], shares)

    def spread(self, metric: ChosenMetric) -> Spread:
        return Spread(*self._spreads([(metric.name, _only(metric))])[:, 0])

    def spreads(self, names: Sequence[str]) -> dict[str, Floats]:
        """The fields of each metric's `Spread`. A metric of each class has a column for each.

        As many columns as fit go side by side, since NumPy takes as long for one as for a hundred.
        """
        step, size = max(_MOST_CASES // max(len(self.numbers), 1), 1), self.scored.size
        widths = {name: size if METRICS[name].per_class else 1 for name in names}
        groups: list[list[tuple[str, slice]]] = []
        room = 0
        for name, width in widths.items():
            for start in range(0, width, step):
                if (own := min(step, width - start)) > room:
                    groups.append([])
                    room = step
                groups[-1].append((name, slice(start, start + own)))
                room -= own
        columns = np.hstack([np.empty((len(Spread._fields), 0)), *map(self._spreads, groups)])
        found = zip(
            names, np.split(columns, np.cumsum([*widths.values()], dtype=int), 1), strict=False
        )
        return {name: own if METRICS[name].per_class else own[:, 0] for name, own in found}

    def _expected(self, name: str, classes: slice, used: Column) -> tuple[Floats, Column]:
        """What prevalence predicts in each unit, and the units whose variance is split."""
        if METRICS[name].needs != "confusion" or self.view.data.is_multilabel:
            return np.full(used.shape, np.nan), np.zeros_like(used)
        expected = _as_columns(self.expected[name], name, classes)
        # Shares are set beside one another, so all are of the units that MICE can use.
        common = self._class_used[:, classes] if METRICS[name].per_class else True
        return expected, used & common & np.isfinite(expected)

    def _spreads(self, metrics: Sequence[tuple[str, slice]]) -> Floats:
        """Summarise metrics across the units, and split the variance of those that can be."""
        parts = [
            (*(own := self._columns(*each)), *self._expected(*each, own[2])) for each in metrics
        ]
        pooled, observed, used, expected, is_split = map(np.hstack, zip(*parts, strict=True))
        split = Split(*np.full((len(Split._fields), len(pooled)), np.nan))
        if is_split.any():
            values, predicted, gini, is_split = (
                own[self.mixed] for own in (observed, expected, self.observed.gini, is_split)
            )
            split = split_variances(
                values, predicted, gini, is_split, self._blockings, self.view.confidence
            )
        cases = Cases.of(used)
        median, q1, q3, least, most = _quantiles(observed, used, [0.5, 0.25, 0.75, 0, 1])
        sd = np.sqrt(cases.variances(observed.T[used.T]))
        return np.array([pooled, cases.sizes, median, q1, q3, sd, least, most, *split])

    def worst(self, most: int) -> Column:
        """Positions of the units whose MICE falls furthest below what prevalence predicts.

        That is the gap in accuracy over G. A unit that is not `mixed` is taken to have the least G
        and the least size that are, so that it ranks by its errors and not by a divisor near 0.
        """
        gap = self.observed.accuracy - self.expected.accuracy
        size = np.minimum(self.occupied.pixels[self._used] / max(self._least_pixels, 1), 1)
        gini = np.maximum(self.observed.gini, max(self.least_gini, 1e-12))
        order = np.argsort(gap * size / gini, kind="stable")
        return order[gap[order] < -1e-12][:most]

    def in_occupied(self, metric: ChosenMetric) -> Formulas | Mapping[str, Floats]:
        """What holds this metric for every unit that has a scored pixel."""
        if METRICS[metric.name].needs != "scores":
            return self.occupied.formulas
        return self._scores_in(self.units, self.occupied.numbers)

    def lowest(self, most: int, metric: ChosenMetric) -> tuple[Column, Floats]:
        """The numbers and values of the units that are worst by a metric, even if nearly pure."""
        numbers, pixels, _ = self.occupied
        values = self.in_occupied(metric)
        order, scores = metric.worst_first(values, pixels), metric.values(values)
        order = order[self._has_enough_pixels[order] & np.isfinite(scores[order])][:most]
        return numbers[order], scores[order]


def corrects_for_chance(metric: str) -> bool:
    """Whether it is measured against guessing, which cannot be beaten in a unit of one class."""
    return METRICS[metric].bounds[0] < 0 or metric == "f1_ice"


def _only(metric: ChosenMetric) -> slice:
    return slice(None) if metric.position is None else slice(metric.position, metric.position + 1)


def _as_columns(values: Floats, name: str, classes: slice) -> Floats:
    return values[..., classes] if METRICS[name].per_class else np.asarray(values)[..., None]


def _quantiles(values: Floats, used: Column, shares: Sequence[float]) -> Floats:
    """As `np.nanquantile` down each column, which would take them one by one."""
    last = np.full((1, values.shape[1]), np.nan)  # for a column with no value
    ordered = np.sort(np.vstack([np.where(used, values, np.nan), last]), axis=0)
    places = np.outer(shares, used.sum(axis=0) - 1)
    below, above = (
        np.take_along_axis(ordered, rounded(places).astype(int), axis=0)
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (places % 1))
