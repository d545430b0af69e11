"""Splitting a metric's variance across units: s_t² = s_d² + s_c².

The equation is that of Shao, Zhang, Shao, Woeste and Tang. The estimator is segeval's own: regress
the metric on what the unit's prevalence alone would give (C) and on its G. The residual mean square
is the part from discriminative power, and the rest is associated with prevalence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.stats.formulas import ratio
from segeval.stats.jackknife import WANTED_BLOCKS, BlockVariance
from segeval.stats.student import t_quantile

FEWEST_UNITS = 30

_CONSTANT = 1e-12  # a standard deviation this small is rounding
_COLLINEAR = 1e-9
_MOST_SHARE = 1 - 1e-9
_FIRST, _SECOND = np.triu_indices(4)  # the distinct products of (1, C, G, T)


class Split(NamedTuple):
    """Each has a value for every class, or one for a metric of the whole map."""

    total_variance: Floats
    discriminative_variance: Floats
    prevalence_variance: Floats
    prevalence_share: Floats
    prevalence_share_low: Floats
    prevalence_share_high: Floats


class Cases(NamedTuple):
    """The units of several regressions at once, which follow one another in order."""

    regression: Column
    unit: Column
    sizes: Column

    @classmethod
    def of(cls, used: Column) -> "Cases":
        """From whether each unit, in rows, enters each regression."""
        regression, unit = np.nonzero(used.T)
        return cls(regression, unit, used.sum(axis=0))

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.regression, values, len(self.sizes)).astype(float)

    def deviations(self, values: Floats) -> Floats:
        return np.asarray(values - ratio(self.sums(values), self.sizes)[self.regression])

    def variances(self, values: Floats) -> Floats:
        return ratio(self.sums(self.deviations(values) ** 2), np.maximum(self.sizes - 1, 0))

    def standardised(self, values: Floats) -> Floats:
        deviations = self.deviations(values)
        spread = np.sqrt(ratio(self.sums(deviations**2), self.sizes))
        return np.asarray(
            deviations / np.where(spread > _CONSTANT, spread, np.inf)[self.regression]
        )


def split_variances(
    observed: Floats,
    expected: Floats,
    gini: Floats,
    used: Column,
    blockings: Sequence[Column],
    confidence: float,
) -> Split:
    """Split the variance of each column of `observed`, over the rows that it has `used`.

    `blockings` give each row's block, in ever larger blocks.
    """
    every = Cases.of(used)
    total = every.variances(observed.T[used.T])
    has_enough = every.sizes >= FEWEST_UNITS
    is_constant = has_enough & (total * (every.sizes - 1) < _CONSTANT**2 * every.sizes)
    share, low, high = np.full((3, len(total)), np.nan)
    is_split = has_enough & ~is_constant
    if is_split.any():
        cases = Cases.of(used[:, is_split])
        places = cases.unit, np.flatnonzero(is_split)[cases.regression]
        predictors = map(cases.standardised, (expected[places], gini[cases.unit], observed[places]))
        columns = np.array([np.ones(len(cases.unit)), *predictors])
        products = columns[_FIRST] * columns[_SECOND]
        share[is_split], _ = _shares(np.array([*map(cases.sums, products)]))
        low[is_split], high[is_split] = _jackknife_ends(blockings, confidence, cases, products)
    total, own, shared = np.where(is_constant, 0, [total, total * (1 - share), total * share])
    return Split(total, own, shared, share, np.minimum(low, share), np.maximum(high, share))


def _jackknife_ends(
    blockings: Sequence[Column], confidence: float, cases: Cases, products: Floats
) -> Floats:
    """Leave out each block of units in turn, on Fisher's scale for a correlation.

    Each regression takes the largest blocks of which it has enough. `products` has the
    cross-products of each case in a column.
    """
    keys, span = np.zeros_like(cases.unit), len(blockings[0])
    for blocks in blockings:
        own = cases.regression * span + np.unique(blocks, return_inverse=True)[1][cases.unit]
        has_enough = _occurring(own, len(cases.sizes), span).sum(axis=0) >= WANTED_BLOCKS
        if not has_enough.any():
            break
        keys = np.where(has_enough[cases.regression], own, keys)
    occurs = _occurring(keys, len(cases.sizes), span)
    replicates, block = Cases.of(occurs), np.cumsum(occurs.T)[keys] - 1
    by_block = np.array([np.bincount(block, row) for row in products])
    whole = np.array([*map(replicates.sums, by_block)])
    angle, _ = _angles(whole)
    # A share that is cut at 0 has no spread there. The plain R² is never cut, and stands in.
    adjusted, plain = (
        _spread(replicates, own) for own in _angles(whole[:, replicates.regression] - by_block)
    )
    is_plain = (plain.se > adjusted.se) | (np.isnan(plain.se) & ~np.isnan(adjusted.se))
    freedom = np.where(is_plain, plain.cautious_freedom, adjusted.cautious_freedom)
    reach = t_quantile(confidence, freedom) * np.where(is_plain, plain.se, adjusted.se)
    # If one block holds all the variance, nothing is known of the share.
    ends = np.tanh(np.maximum([angle - reach, angle + reach], 0)) ** 2
    return np.where(np.isnan(ends), [[0], [1]], ends)


def _occurring(keys: Column, regressions: int, blocks: int) -> Column:
    """Whether each block, in rows, has a case in each regression."""
    occurs = np.zeros(regressions * blocks, bool)
    occurs[keys] = True
    return occurs.reshape(regressions, blocks).T


def _spread(replicates: Cases, angles: Floats) -> BlockVariance:
    squares = replicates.deviations(angles) ** 2
    fourths = replicates.sums(squares**2)
    return BlockVariance.of_squares(replicates.sums(squares), fourths, replicates.sizes)


def _angles(sums: Floats) -> Floats:
    return np.asarray(np.arctanh(np.sqrt(np.minimum(_shares(sums), _MOST_SHARE))))


def _shares(sums: Floats) -> Floats:
    """The adjusted share and the plain R² of each column of sums, by Gaussian elimination."""
    gram = dict(zip(zip(_FIRST.tolist(), _SECOND.tolist(), strict=True), sums, strict=True))
    units = freedom = gram[0, 0]
    mean_squares = []
    for pivot in range(3):
        is_informative = gram[pivot, pivot] > _COLLINEAR * units
        weight = is_informative / np.where(is_informative, gram[pivot, pivot], 1)
        gram = {
            (i, j): own - gram[pivot, i] * gram[pivot, j] * weight
            for (i, j), own in gram.items()
            if i > pivot
        }
        freedom = freedom - is_informative
        mean_squares.append(ratio(gram[3, 3], [freedom, units]))
    total, _, residual = mean_squares
    return np.asarray(np.clip(1 - ratio(residual, np.where(total > _COLLINEAR, total, 0)), 0, 1))
