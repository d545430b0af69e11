"""Intervals from a sample of points or plots. `docs/intervals.md` has the method.

A sample may show no error where a large stratum hides some, and its standard error then says too
little. So each end allows for half a point that was not seen, where it would matter most.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.options.analysis import Interval
from segeval.sampling.linearisation import IN_REFERENCE, ClassCases, Influences, cases_by_class
from segeval.sampling.survey import Survey, Weights
from segeval.stats.formulas import Formulas, Tally, in_mean, ratio, ratio_or_zero
from segeval.stats.jackknife.intervals import BlockIntervals, wilson_ends
from segeval.stats.proportions import (
    CLASS_PROPORTIONS,
    COMMISSION,
    HIT,
    MEANS,
    NEITHER,
    OMISSION,
    Estimate,
    Intervals,
    are_too_few,
    around,
    effective_number,
)
from segeval.stats.sums import SpatialFormulas

_NOISE = 1e-11  # what linearising leaves of a standard error of 0
_TRACE = 1e-6
# Between the classes, at a mean's low and high end. Unseen omissions flatter them all at once.
_CORRELATIONS = np.array([0.5, 0])
_CHUNK = 2**14  # pairs of a class and a stratum that are held at once
_BEYOND = 4  # the case of a point outside the region
# A class's area in a region is its share of all the ground, of which the rest is failures.
_SHARE = "share"
_PROPORTIONS = CLASS_PROPORTIONS | {_SHARE: ([HIT, OMISSION], [COMMISSION, NEITHER, _BEYOND])}
_FEWEST_PLOTS_FOR_WILSON = 2


class Outcome(NamedTuple):
    """The successes or the failures of some proportions, by proportion and stratum.

    Attributes:
        extent: The sum of the units' extents, and `squares` that of their squares.
        possible: Whether the stratum could hold one at all.
    """

    extent: Floats
    squares: Floats
    possible: Column


Outcomes = tuple[Outcome, Outcome, Floats]  # and the sum of each unit's successes × failures


class Proportion(NamedTuple):
    ends: Floats
    effective_points: Floats


class UnscoredClasses(NamedTuple):
    """For each class, whether a mean lacks it though the map has it, or only the legend does."""

    mapped: Column
    listed: Column


@dataclass(frozen=True)
class PointIntervals(Intervals):
    weights: Weights
    _errors: dict[str, Floats] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, survey: Survey, confidence: float, interval: Interval) -> PointIntervals:
        in_hectares = survey.in_hectares() if survey.strata.by_area else None
        weights = (in_hectares or survey.in_units()).as_shares()
        population = survey.matrix(weights.mass)
        hits = population.diagonal(axis1=-2, axis2=-1)
        tally = Tally(
            hits=hits,
            reference=population.sum(axis=-1),
            predicted=population.sum(axis=-2),
            exchanged=np.minimum(population, population.mT).sum(axis=-1) - hits,
        )
        averaged = in_mean(survey.classes, survey.legend)
        whole = Formulas(tally, averaged, survey.legend.absent_as_zero)
        return cls(whole, confidence, interval, weights)

    def standard_error(self, metric: str) -> Floats:
        if metric not in self._errors:
            self._errors[metric] = without_noise(self.influences.standard_error(metric))
        return self._errors[metric]

    @cached_property
    def influences(self) -> Influences:
        return Influences(self.weights, self.whole)

    def quantile(self, metric: str) -> float:
        return self.weights.survey.quantile(self.confidence)

    def effective_units(self, proportion: str) -> Floats:
        return self._proportions[proportion].effective_points

    @cached_property
    def _proportions(self) -> dict[str, Proportion]:
        cells, weights = self.weights.survey.cells, self.weights
        is_right = cells["reference"] == cells["predicted"]
        sums = _unit_moments(weights, weights.extent * is_right, weights.extent * ~is_right)
        outcomes = _as_outcomes(sums[..., None, :], *np.ones((2, 1, weights.strata), bool))
        ends, points = _proportion(*outcomes, weights, self.confidence)
        found = _class_proportions(weights, self.confidence, list(CLASS_PROPORTIONS))
        return found | {"accuracy": Proportion(ends[..., 0], points[..., 0])}

    def proportion_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        """The proportion's two distances, scaled as the standard errors are."""
        share, own = self.whole[proportion], self.standard_error(proportion)
        distances = np.maximum((self._proportions[proportion].ends - share).T * [-1, 1], 0).T
        se = self.standard_error(metric)
        # An efficacy that cannot vary keeps a trace of rounding, which must not set the scale.
        scale = np.where((own > 0) & (se > _TRACE * own), ratio(se, own), ratio(1, headroom))
        return around(self.whole[metric], distances * np.where(np.isnan(se), np.nan, scale))

    def mean_ends(self, metric: str, classes: Estimate, weights: Floats) -> Floats:
        """What each class's ends reach beyond its standard error is added to the mean's."""
        quantile = self.quantile(metric)
        squares = np.maximum(classes.distances**2 - (quantile * classes.se) ** 2, 0)
        beyond = np.nan_to_num(np.sqrt(squares) * weights)
        apart, together = (beyond**2).sum(axis=-1), beyond.sum(axis=-1) ** 2
        unseen = apart + (_CORRELATIONS * (together - apart).T).T
        seen = (quantile * self.standard_error(metric)) ** 2
        return around(self.whole[metric], np.sqrt(seen + unseen))

    def unscored_classes(self, mean: str) -> UnscoredClasses:
        metric, survey = MEANS[mean], self.weights.survey
        lacks_score = np.isnan(self.whole[metric]) & in_mean(survey.classes, survey.legend)
        # What is never mapped has no precision to be found.
        may_occur = ~survey.is_present & (metric != "precision_ice")
        may_occur &= ~np.isin(np.arange(len(survey.classes)), survey.not_classes)
        return UnscoredClasses(lacks_score & survey.is_mapped, lacks_score & may_occur)

    def _ends(self, metric: str, value: Floats, se: Floats) -> Floats:
        """A mean over all classes may also hold some that the sample gives no score."""
        low, high = ends = super()._ends(metric, value, se)
        if metric not in MEANS or self.interval == "wald":
            return ends
        averaged = self.whole.averaged(MEANS[metric])
        mapped, listed = self.unscored_classes(metric)
        # A mapped class may score anything from 0 to 1. One that is never mapped scores 0.
        scored, unscored = averaged.sum(axis=-1), mapped.sum(axis=-1)
        lowest = ratio(scored * low, (averaged | mapped | listed).sum(axis=-1))
        highest = ratio(scored * np.minimum(high, 1) + unscored, (averaged | mapped).sum(axis=-1))
        return np.array([np.minimum(low, lowest), highest])

    def shares(self, weights: Weights) -> Proportion:
        """What each class within the region is of all the ground."""
        return _class_proportions(weights, self.confidence, [_SHARE])[_SHARE]

    def areas(self, weights: Weights) -> Floats:
        """The `STATISTICS` of each class's total, in the units of these weights."""
        survey, quantile = weights.survey, self.quantile("prevalence")
        area = survey.sums(survey.cells["reference"], weights.mass, len(survey.classes))
        total = np.nansum(weights.sizes * weights.unit_extent, axis=-1, keepdims=True)
        se = _area_errors(weights, area / total)
        ends, points = self.shares(weights)
        ends = np.where(np.isnan(se), np.nan, ends * total)
        if survey.strata.is_estimated:  # then the total is in doubt too
            doubt = quantile * weights.standard_error(weights.full_extent)[..., None] * area / total
            ends = around(area, np.hypot(ends - area, doubt))
        if self.interval == "wald":
            ends = around(area, quantile * se)
        low, high = np.clip(ends, 0, np.inf if survey.strata.is_estimated else total)
        return np.array(
            [area, se, np.minimum(low, area), np.maximum(high, area), are_too_few(points)]
        )


def without_noise(errors: Floats) -> Floats:
    return np.where(errors < _NOISE, 0, errors)


def _area_errors(weights: Weights, shares: Floats) -> Floats:
    survey = weights.survey
    if not survey.has_plots:
        return ClassCases(weights).standard_error(IN_REFERENCE)
    # Where the whole is known, plots of unequal size add nothing to the doubt by their size alone.
    known = 0 if survey.strata.is_estimated else weights.full_extent
    amounts = (weights.extent * (survey.cells["reference"] == k) for k in range(len(shares)))
    pairs = zip(amounts, shares, strict=True)
    return np.array([weights.standard_error(own - share * known) for own, share in pairs])


def _class_proportions(
    weights: Weights, confidence: float, names: list[str]
) -> dict[str, Proportion]:
    """All the proportions go through `_proportion` at once, as the calls outweigh their work."""
    outcomes = _plot_outcomes if weights.survey.has_plots else _point_outcomes
    parts = [_proportion(*own, weights, confidence) for own in outcomes(weights, names)]
    ends, points = (
        np.concatenate([own.reshape(*own.shape[:-1], len(names), -1) for own in each], axis=-1)
        for each in zip(*parts, strict=True)
    )
    return {name: Proportion(ends[..., n, :], points[..., n, :]) for n, name in enumerate(names)}


def _moments(weights: Weights, position: Column, chosen: Column, size: int) -> Floats:
    """By region and position, the sum of the chosen cells' extents and of their squares."""
    survey, position = weights.survey, np.where(chosen, position, 0)
    count, extent = survey.cells["count"] * chosen, weights.full_extent
    return np.array([survey.sums(position, count * extent**n, size) for n in (1, 2)], float)


def _unit_moments(weights: Weights, successes: Floats, failures: Floats) -> Floats:
    """By stratum, sums over the units of s, s², f, f² and s·f, given each point's s and f."""
    units = weights.survey.units
    s, f = units.totals(successes), units.totals(failures)
    return np.array(
        [units.by_stratum(each, weights.strata) for each in (s, s * s, f, f * f, s * f)]
    )


def _as_outcomes(moments: Floats, can_succeed: Column, can_fail: Column) -> Outcomes:
    return (
        Outcome(moments[0], moments[1], can_succeed),
        Outcome(moments[2], moments[3], can_fail),
        moments[4],
    )


def _possible(survey: Survey, classes: slice) -> Column:
    """By case, class and stratum, whether the map allows such a point."""
    mapped, classes_mapped = survey.mapped[..., classes, :], survey.mapped.sum(-2, keepdims=True)
    # A region's stratum with no point there may hold anything but what its map rules out.
    has_others = (classes_mapped > mapped) | (classes_mapped == 0)
    beyond = survey.sums(survey.cells["stratum"], ~survey.is_inside, mapped.shape[-1])[..., None, :]
    return np.array([mapped, has_others, mapped, has_others, np.broadcast_to(beyond, mapped.shape)])


def _plot_outcomes(weights: Weights, names: list[str]) -> Iterator[Outcomes]:
    """By proportion and then class."""
    survey, by_name = weights.survey, [_PROPORTIONS[name] for name in names]
    possible = _possible(survey, slice(None))
    cases = [
        np.where(survey.is_inside, own, _BEYOND).astype(np.int8) for own in cases_by_class(survey)
    ]
    moments = [
        _unit_moments(weights, *(weights.full_extent * np.isin(case, own) for own in sides))
        for sides in by_name
        for case in cases
    ]
    can_succeed, can_fail = (
        np.concatenate([possible[sides[side]].any(axis=0) for sides in by_name]) for side in (0, 1)
    )
    yield _as_outcomes(np.stack(moments, axis=1), can_succeed, can_fail)


def _point_outcomes(weights: Weights, names: list[str]) -> Iterator[Outcomes]:
    """Likewise, for some classes at a time.

    A single point is a success or a failure and never both, so its cases simply add up.
    """
    is_case = np.zeros((2, len(names), _BEYOND + 1))
    for number, name in enumerate(names):
        for side, own in enumerate(_PROPORTIONS[name]):
            is_case[side, number, own] = 1
    for cases in _class_cases(weights):
        shape = 2, *weights.survey.regions, -1, weights.strata
        sums = [np.moveaxis(np.tensordot(is_case, own, 1), 1, -3).reshape(shape) for own in cases]
        successes, failures = (Outcome(*(own[side] for own in sums)) for side in (0, 1))
        yield successes, failures, np.zeros(())


def _class_cases(weights: Weights) -> Iterator[Outcome]:
    """Outcomes by case, class and stratum, for some classes at a time."""
    survey, strata, size = weights.survey, weights.strata, len(weights.survey.classes)
    stratum, reference, predicted = (
        survey.cells[key] for key in ("stratum", "reference", "predicted")
    )
    is_right, inside = reference == predicted, survey.is_inside
    whole, beyond = (
        _moments(weights, stratum, own, strata)[..., None, :] for own in (inside, ~inside)
    )
    step = max(_CHUNK // strata, 1)
    for start in range(0, size, step):
        possible = _possible(survey, slice(start, start + step))
        mapped = possible[0]
        sums = [
            _moments(
                weights,
                (label - start) * strata + stratum,
                case & inside & (label >= start) & (label < start + step),
                mapped.shape[-2] * strata,
            )
            for label, case in (
                (reference, is_right),
                (reference, ~is_right),
                (predicted, ~is_right),
            )
        ]
        cases = np.reshape(sums, (3, 2, *mapped.shape))
        rest = whole - cases.sum(axis=0)
        rest = rest * (rest > whole * 1e-12)
        cases = np.concatenate([cases, [rest, np.broadcast_to(beyond, rest.shape)]])
        yield Outcome(cases[:, 0], cases[:, 1], possible)


def _proportion(
    successes: Outcome, failures: Outcome, products: Floats, weights: Weights, confidence: float
) -> Proportion:
    with np.errstate(divide="ignore", invalid="ignore"):
        low, failed = _lower_end(successes, failures, products, weights, confidence)
        short, succeeded = _lower_end(failures, successes, products, weights, confidence)
    return Proportion(np.array([low, 1 - short]), np.minimum(failed, succeeded))


def _lower_end(
    successes: Outcome, failures: Outcome, products: Floats, weights: Weights, confidence: float
) -> tuple[Floats, Floats]:
    """Add half a failure where it lowers the estimate most, and take a beta quantile.

    Also give the effective number of failures, which is small if that half outweighs the rest.
    """
    from scipy.special import betaincinv

    survey, sizes = weights.survey, weights.sizes[..., None, :]
    sampled, typical = survey.sampled, weights.unseen_extent[..., None, :]
    before, after = ratio_or_zero(sizes, sampled), sizes / (sampled + 0.5)
    if survey.has_enough_plots:  # the unseen plot fails as much as those that were seen to
        seen = ratio(
            (failures.squares * before**2).sum(axis=-1),
            (failures.extent * weights.unit_extent * before**2).sum(axis=-1),
        )
        typical = typical * np.fmin(seen, 1)[..., None]
    tops, bottoms = (
        (extent * before).sum(axis=-1, keepdims=True) + extent * (after - before)
        for extent in (successes.extent, successes.extent + failures.extent)
    )
    is_open = (failures.possible > 0) & (typical > 0) & (survey.correction > 0)
    chosen = np.where(is_open, tops / (bottoms + after * typical / 2), np.inf).argmin(axis=-1)
    half = (is_open & (np.arange(weights.strata) == chosen[..., None])) / 2

    points, failed = sampled + half, failures.extent + half * typical
    per_point = np.nan_to_num(sizes / points)
    total = ((successes.extent + failed) * per_point).sum(axis=-1)
    share = (successes.extent * per_point).sum(axis=-1) / total
    above, below = (1 - share)[..., None], share[..., None]
    sums = above * successes.extent - below * failed
    failed_squares = failures.squares + half * typical**2
    squares = (
        above**2 * successes.squares + below**2 * failed_squares - 2 * above * below * products
    )
    parts = sizes**2 * survey.correction * (squares - sums**2 / points) / (points * (points - 1))
    variance = np.where(points > 1, parts, 0).sum(axis=-1) / total**2
    trials = np.maximum(share * (1 - share) / variance - 1, 0.01)
    trials *= (NormalDist().inv_cdf((1 + confidence) / 2) / survey.quantile(confidence)) ** 2
    end = betaincinv(share * trials, (1 - share) * trials, (1 - confidence) / 2)
    effective = effective_number(
        (failed * per_point).sum(axis=-1), (failed_squares * per_point**2).sum(axis=-1)
    )
    has_spread = (variance > _NOISE**2) & (share > 0) & (share < 1)
    return np.where(has_spread, end, share), np.where(is_open.any(axis=-1), effective, np.inf)


def intervals_of(survey: Survey, confidence: float, interval: Interval) -> PointIntervals:
    """The kind of intervals that suits this survey."""
    kind = _PlotIntervals if survey.has_enough_plots else PointIntervals
    return kind.of(survey, confidence, interval)


@dataclass(frozen=True)
class _PlotIntervals(PointIntervals):
    """The intervals of blocks, since plots are blocks that may have been drawn in strata.

    With several strata they are widened to hold those of points, which allow for what a large
    stratum may hide. The standard errors stay those of the survey.
    """

    def effective_units(self, proportion: str) -> Floats:
        units = self._blocks.effective_units(proportion)
        return np.fmin(units, super().effective_units(proportion)) if self._is_stratified else units

    def proportion_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        ends = self._blocks.proportion_ends(metric, proportion, headroom)
        if metric in ("mice", "kappa") and are_too_few(self._plots_of_smaller_classes):
            # The errors and the headroom then come from the same few plots, and vary together.
            value = np.clip(self.whole[metric], 0, 1)
            wilson = wilson_ends(value, self._plots_of_smaller_classes, self.confidence)
            ends = _around_both(ends, wilson)
        if proportion in ("precision", "recall", "iou"):
            # Wilson's interval is too short for a class that lies in about one plot.
            plots = self._blocks.effective_trials(proportion)
            exact = _exact_ends(self.whole[proportion], plots, self.confidence)
            widened = _around_both(ends, 1 - ratio(1 - exact, headroom))
            ends = np.where(plots < _FEWEST_PLOTS_FOR_WILSON, widened, ends)
        if not self._is_stratified:
            return ends
        return _around_both(ends, super().proportion_ends(metric, proportion, headroom))

    def mean_ends(self, metric: str, classes: Estimate, weights: Floats) -> Floats:
        return self._blocks.mean_ends(metric, classes, weights)

    def shares(self, weights: Weights) -> Proportion:
        blocks = self._blocks_of(weights, with_the_rest=True)
        ends = blocks.estimate("prevalence").ends[:, :-1]
        units = blocks.effective_units("prevalence")[:-1]
        if not self._is_stratified:
            return Proportion(ends, units)
        of_points = super().shares(weights)
        return Proportion(
            _around_both(ends, of_points.ends), np.fmin(units, of_points.effective_points)
        )

    @cached_property
    def _plots_of_smaller_classes(self) -> Floats:
        """The effective number of plots that hold what is not of the largest class."""
        by_plot = self._blocks.by_block.tally.reference
        amounts = np.delete(by_plot, by_plot.sum(axis=0).argmax(), axis=1).sum(axis=1)
        return effective_number(amounts.sum(), amounts @ amounts)

    @property
    def _is_stratified(self) -> bool:
        return bool(np.count_nonzero(self.weights.survey.sampled) > 1)

    @cached_property
    def _blocks(self) -> BlockIntervals:
        return self._blocks_of(self.weights)

    def _blocks_of(self, weights: Weights, *, with_the_rest: bool = False) -> BlockIntervals:
        """`with_the_rest` makes one more class of all that lies outside the region."""
        survey, size = weights.survey, len(weights.survey.classes)
        units, cells = survey.units, survey.cells
        if with_the_rest:
            size += 1
            weights = replace(weights, survey=replace(survey, inside=None))
        reference, predicted = (
            np.where(survey.is_inside, cells[side], size - 1) for side in ("reference", "predicted")
        )
        own: list[Column] = [
            np.bincount(units.of_cell * size + label, mass, len(units.alike) * size).reshape(
                -1, size
            )
            for label, mass in (
                (reference, weights.mass * (reference == predicted)),
                (reference, weights.mass),
                (predicted, weights.mass),
            )
        ]
        rules = () if with_the_rest else (self.whole.in_mean, self.whole.absent_as_zero)
        whole = Formulas(Tally.of_totals(*(amounts.sum(axis=0) for amounts in own)), *rules)
        replicates = Formulas(
            Tally.of_totals(*(_replicates(amounts, survey) for amounts in own)), *rules
        )
        by_plot = SpatialFormulas(Tally.of_totals(*own))
        return BlockIntervals(whole, self.confidence, self.interval, by_plot, replicates)


def _replicates(by_plot: Floats, survey: Survey) -> Floats:
    """Totals without each plot, scaled so that the plain jackknife gives the strata's variance."""
    stratum, plots, total = survey.units.stratum, len(by_plot), by_plot.sum(axis=0)
    sums = np.zeros((len(survey.sampled), by_plot.shape[1]))
    np.add.at(sums, stratum, by_plot)
    sampled = survey.sampled[stratum, None]
    scale = np.sqrt(
        survey.correction[stratum, None] * sampled / (sampled - 1) * plots / (plots - 1)
    )
    replicates = total - scale * (by_plot - sums[stratum] / sampled)
    return np.where(replicates > total * 1e-12, replicates, 0)


def _exact_ends(share: Floats, trials: Floats, confidence: float) -> Floats:
    """Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    hits, misses, tail = share * trials, (1 - share) * trials, (1 - confidence) / 2
    low, high = betaincinv(hits, misses + 1, tail), betaincinv(hits + 1, misses, 1 - tail)
    return np.array([np.where(share == 0, 0, low), np.where(share == 1, 1, high)])


def _around_both(first: Floats, second: Floats) -> Floats:
    return np.array([np.fmin(first[0], second[0]), np.fmax(first[1], second[1])])
