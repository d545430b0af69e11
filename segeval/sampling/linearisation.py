"""Standard errors by linearisation, in time and memory that follow the number of samples.

A unit's influence on a metric is the metric's slope along the unit's cell of the population matrix.
The variance is then that of a stratified total of the influences.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from segeval.arrays import Column, Floats
from segeval.sampling.survey import Survey, Weights
from segeval.stats.formulas import Formulas, Tally, ratio, ratio_or_zero
from segeval.stats.registry import METRICS, metric_names

# A fourth-order central difference: steps as shares of a cell, and their weights.
_STEP = 1e-3
_TIMES, _WEIGHTS = np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12
_CHUNK = 2**14  # values in the tallies that are nudged at once

_SIDES = "reference", "predicted"
# For one class, a unit is a hit, an omission, a commission, or none of these.
IN_REFERENCE = np.array([1.0, 1, 0, 0])
_IN_PREDICTED = np.array([1.0, 0, 1, 0])


def _slopes(at: Formulas, along: Tally, step: Floats, names: Sequence[str]) -> dict[str, Floats]:
    """Each metric's slope along each of these directions."""
    steps = np.multiply.outer(_TIMES, step)[..., None]
    moved = (at.tally[part] + steps * along[part] for part in range(3))
    nudged, slopes = replace(at, tally=Tally.of_totals(*moved)), {}
    with np.errstate(invalid="ignore"):  # a direction that no unit has may go below zero
        for name in names:
            change = (nudged[name] - at[name]).T @ _WEIGHTS
            slopes[name] = ratio(change, step.T).T
    return slopes


@dataclass(frozen=True)
class Influences:
    """How far each point moves each metric of one map."""

    weights: Weights
    whole: Formulas

    def on(self, metric: str) -> Iterator[Floats]:
        """The influence of a point of each cell: one array, or one for each class."""
        extent, slope = self.weights.extent, self._slopes[metric]
        if not METRICS[metric].per_class:
            yield np.where(extent > 0, slope * extent, 0)
            return
        for label, case in enumerate(cases_by_class(self.weights.survey)):
            yield np.where(extent > 0, slope[case, label] * extent, 0)

    def standard_error(self, metric: str) -> Floats:
        survey = self.weights.survey
        if METRICS[metric].per_class and not survey.has_plots:
            # With the map's classes as strata, a class's precision rests on its own stratum alone.
            alone = (metric == "precision") & survey.strata_are_its_classes
            return self._cases.standard_error(self._slopes[metric], own_stratum=alone)
        errors = [self.weights.standard_error(influence) for influence in self.on(metric)]
        return np.reshape(errors, np.shape(self.whole[metric]))

    @cached_property
    def _cases(self) -> "ClassCases":
        return ClassCases(self.weights)

    @cached_property
    def _slopes(self) -> dict[str, Floats]:
        return _overall_slopes(self.weights, self.whole) | self._cases.slopes(self.whole)


def cases_by_class(survey: Survey) -> Iterator[Column]:
    """For each class, whether each cell is a hit, an omission, a commission or neither."""
    reference, predicted = survey.cells["reference"], survey.cells["predicted"]
    return (2 * (reference != k) + (predicted != k) for k in range(len(survey.classes)))


def _overall_slopes(weights: Weights, whole: Formulas) -> dict[str, Floats]:
    """An error adds to one row's total and one column's, so its slope is a sum of two.

    Three directions for each class thus serve all cells: a hit, and an error in its row and in
    its column, each paired with the column or the row of the largest cell.
    """
    survey, mass, names = weights.survey, weights.mass, metric_names(per_class=False)
    reference, predicted = (survey.cells[side] for side in ("reference", "predicted"))
    size, region, regions = len(survey.classes), survey.slots(0, 1), math.prod(survey.regions)
    order = np.lexsort((-mass, region))
    pivot, classes = order[np.searchsorted(region[order], np.arange(regions))], np.arange(size)
    # These are by direction and region.
    own, in_pivots = np.tile(classes[:, None], regions), partial(np.tile, reps=(size, 1))
    rows = np.concatenate([own, own, in_pivots(reference[pivot])])
    cols = np.concatenate([own, in_pivots(predicted[pivot]), own])
    hits, steps = np.arange(3 * size) < size, np.tile(mass[pivot], (3 * size, 1))
    for direction in (reference, size + reference, 2 * size + predicted):
        np.minimum.at(steps, (direction[mass > 0], region[mass > 0]), mass[mass > 0])
    parts, chunks = [], min(3 * size, 1 + 3 * regions * size**2 // _CHUNK)
    for chunk in np.array_split(np.arange(3 * size), chunks):
        row, col = rows[chunk, :, None] == classes, cols[chunk, :, None] == classes
        along = Tally.of_totals(1.0 * (row & hits[chunk, None, None]), 1.0 * row, 1.0 * col)
        parts.append(_slopes(whole, along, steps[chunk] * _STEP, names))
    slopes = {}
    for name in names:
        hit, in_row, in_col = np.concatenate([part[name] for part in parts]).reshape(3, size, -1)
        error = in_row[reference, region] + in_col[predicted, region]
        error -= in_row[reference[pivot][region], region]
        slopes[name] = np.where(reference == predicted, hit[reference, region], error)
    return slopes


class ClassCases:
    """The points of each case, for each pair of a class and a stratum in which it occurs.

    It gives the errors of single points without an array for each class. Classes and strata are
    counted on through all the regions.
    """

    def __init__(self, weights: Weights) -> None:
        survey, cells, self.weights = weights.survey, weights.survey.cells, weights
        self.shape = *survey.regions, len(survey.classes)
        self.size, strata = math.prod(self.shape), math.prod(survey.regions) * weights.strata
        reference, predicted = (survey.slots(cells[side], self.shape[-1]) for side in _SIDES)
        stratum, wrong = survey.slots(cells["stratum"], weights.strata), reference != predicted
        # An error concerns two classes, so its cell is listed twice.
        cell = np.append(np.arange(len(cells)), np.flatnonzero(wrong))
        label = np.append(reference, predicted[wrong])
        case = np.append(wrong, np.full(wrong.sum(), 2))
        pairs, pair = np.unique(label * strata + stratum[cell], return_inverse=True)
        self.label, self.stratum = np.divmod(pairs, strata)
        # Extents are taken from one of their stratum, so that equal ones leave no rounding.
        typical = np.zeros(strata)
        typical[stratum] = weights.extent
        powers = [cells["count"] * (weights.extent - typical[stratum]) ** n for n in range(3)]
        whole = np.array([np.bincount(stratum, amounts, strata) for amounts in powers])
        slot, slots = case * len(pairs) + pair, 4 * len(pairs)
        sums = np.array([np.bincount(slot, p[cell], slots) for p in powers]).reshape(3, 4, -1)
        sums[:, 3] = whole[:, self.stratum] - sums.sum(axis=1)
        self.units, self.spread = sums[0], _sum_of_squares(*sums)
        inside = cells["count"] * survey.is_inside
        self.inside = np.bincount(slot, inside[cell], slots).reshape(4, -1)
        in_strata = np.bincount(stratum, inside, strata)
        self.inside[3] = in_strata[self.stratum] - self.inside.sum(axis=0)
        self.extent = typical[self.stratum] + ratio_or_zero(sums[1], sums[0])
        self.factors = weights.flat(weights.factors)
        everywhere = self.factors * _sum_of_squares(*whole)
        by_region = everywhere.reshape(*survey.regions, -1).sum(axis=-1, keepdims=True)
        self.elsewhere = np.maximum(by_region - self._by_class(everywhere[self.stratum]), 0)

    def _by_class(self, amounts: Floats) -> Floats:
        return np.asarray(np.bincount(self.label, amounts, self.size), float).reshape(self.shape)

    def slopes(self, whole: Formulas) -> dict[str, Floats]:
        """Each class metric's slope by case and class, from the class against all others."""

        def against_rest(hits: Floats, reference: Floats, predicted: Floats, total: Any) -> Tally:
            both = (hits, 0 * hits), (reference, total - reference), (predicted, total - predicted)
            return Tally.of_totals(*(np.stack(sides, axis=-1) for sides in both))

        at = Formulas(against_rest(*whole.tally[:3], whole.total[..., None]))
        reference, predicted = map(self._by_case, (IN_REFERENCE, _IN_PREDICTED))
        along = against_rest(reference * predicted, reference, predicted, 1)
        survey, mass = self.weights.survey, self.weights.mass
        steps = np.full(self.size, mass.max())
        for side in _SIDES:
            labels = survey.slots(survey.cells[side], self.shape[-1])
            np.minimum.at(steps, labels[mass > 0], mass[mass > 0])
        steps = np.tile(steps * _STEP, 4).reshape(4, *self.shape)
        slopes = _slopes(at, along, steps, metric_names(per_class=True))
        return {name: slope[..., 0] for name, slope in slopes.items()}

    def _by_case(self, values: Floats) -> Floats:
        return values.reshape(4, *[1] * len(self.shape))

    def standard_error(self, slope: Floats, *, own_stratum: Column | bool = False) -> Floats:
        """Of each class's value, given its slope by case, and perhaps by class too."""
        slope = np.broadcast_to(
            self._by_case(slope) if slope.ndim == 1 else slope, (4, *self.shape)
        )
        here = np.where(self.inside > 0, slope.reshape(4, -1)[:, self.label], 0)
        mean = (self.units * here * self.extent).sum(axis=0) / self.units.sum(axis=0)
        squares = here**2 * self.spread + self.units * (here * self.extent - mean) ** 2
        parts = self.factors[self.stratum] * squares.sum(axis=0)
        others = np.where(self.elsewhere == 0, 0, slope[3] ** 2 * self.elsewhere)
        variance = self._by_class(parts) + others
        if np.any(own_stratum):
            is_own = self.label % self.shape[-1] == self.stratum % self.weights.strata
            alone = self._by_class(np.where(is_own, parts, 0))
            variance = np.where(np.expand_dims(own_stratum, -1), alone, variance)
        return np.asarray(np.sqrt(variance))


def _sum_of_squares(units: Floats, total: Floats, squares: Floats) -> Floats:
    return np.maximum(squares - ratio_or_zero(total**2, units), 0)
