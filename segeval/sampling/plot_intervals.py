"""Intervals from a sample of plots, which are blocks that may have been drawn in strata.

They are the intervals of blocks. With several strata they are widened to hold those of points,
which allow for what a large stratum may hide.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segeval.arrays import Column, Floats
from segeval.options.analysis import Interval
from segeval.sampling.point_intervals import PointIntervals, Proportion
from segeval.sampling.survey import Survey, Weights
from segeval.stats.block_intervals import BlockIntervals, wilson_ends
from segeval.stats.formulas import Formulas, Tally, ratio
from segeval.stats.proportions import Estimate, are_too_few, effective_number
from segeval.stats.spatial import SpatialFormulas

_FEWEST_PLOTS_FOR_WILSON = 2


def intervals_of(survey: Survey, confidence: float, interval: Interval) -> PointIntervals:
    """The kind of intervals that suits this survey."""
    kind = PlotIntervals if survey.has_enough_plots else PointIntervals
    return kind.of(survey, confidence, interval)


@dataclass(frozen=True)
class PlotIntervals(PointIntervals):
    """The standard errors stay those of the survey."""

    def effective_units(self, proportion: str) -> Floats:
        units = self._blocks.effective_units(proportion)
        return np.fmin(units, super().effective_units(proportion)) if self._is_stratified else units

    def efficacy_ends(self, metric: str, proportion: str, headroom: Floats) -> Floats:
        ends = self._blocks.efficacy_ends(metric, proportion, headroom)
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
        return _around_both(ends, super().efficacy_ends(metric, proportion, headroom))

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
