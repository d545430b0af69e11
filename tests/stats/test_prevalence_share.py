"""The block interval of the prevalence share, against regressions that are fitted one by one."""

import numpy as np
import pytest
from scipy.stats import t

from segeval.stats.reproducibility.variance import Split, split_variances

BLOCKS = np.repeat(np.arange(30), 4)


def split_variance(observed, expected, gini, blockings):
    used = np.ones((len(gini), 1), bool)
    split = split_variances(observed[:, None], expected[:, None], gini, used, blockings, 0.95)
    return Split(*np.ravel(split))


def naive_angle(observed, *predictors):
    design = np.column_stack([np.ones_like(observed), *predictors])
    _, (residual,), *_ = np.linalg.lstsq(design, observed)
    return np.arctanh(np.sqrt(1 - residual / (len(observed) - 3) / observed.var(ddof=1)))


def test_the_interval_is_a_jackknife_over_blocks_on_fishers_scale():
    expected, gini, noise = np.random.default_rng(0).normal(size=(3, len(BLOCKS)))
    columns = np.array([expected + noise, expected, gini])
    angles = np.array([naive_angle(*columns[:, block != BLOCKS]) for block in range(30)])
    squares = (angles - angles.mean()) ** 2
    reach = t.ppf(0.975, squares.sum() ** 2 / (squares**2).sum()) * np.sqrt(29 * squares.mean())
    ends = np.tanh(naive_angle(*columns) + np.array([-reach, reach])) ** 2
    assert split_variance(*columns, [BLOCKS])[-2:] == pytest.approx(ends)


def test_a_share_that_is_cut_at_zero_is_not_certain():
    noise, expected, gini = np.random.default_rng(0).normal(size=(3, len(BLOCKS)))
    design = np.column_stack([np.ones_like(gini), expected, gini])
    unrelated = noise - design @ np.linalg.lstsq(design, noise)[0]
    split = split_variance(unrelated + 0.02 * expected, expected, gini, [BLOCKS])
    assert split.prevalence_share == split.prevalence_share_low == 0
    assert split.prevalence_share_high > 0.01


def test_classes_that_are_split_together_keep_their_own_units_and_blocks():
    random, units = np.random.default_rng(0), np.arange(400)
    (expected, noise), gini = random.normal(size=(2, 400, 4)), random.random(400)
    observed, used = expected + noise, np.column_stack([units < n for n in (400, 20, 130, 60)])
    blockings = [units, units // 4, units // 8]
    together = np.array(split_variances(observed, expected, gini, used, blockings, 0.95))
    for column, size, side in ((0, 400, 8), (2, 130, 4), (3, 60, 1)):
        own = observed[:size, column], expected[:size, column], gini[:size]
        alone = split_variance(*own, [units[:size] // side])
        assert together[:, column] == pytest.approx(alone)
    assert together[0, 1] == pytest.approx(observed[:20, 1].var(ddof=1))
    assert np.isnan(together[1:, 1]).all()
