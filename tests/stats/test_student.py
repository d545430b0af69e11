import numpy as np
import pytest
from scipy import stats

from segeval.stats.student import t_p_value, t_quantile

FREEDOM = np.array([1, 1.001, 1.3, 2, 2.7, 5, 9, 29, 99.5, 1e3, 65_535, 1e7])


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.8, 0.95, 0.99, 0.9999, 1 - 1e-12])
def test_quantiles_are_scipys(confidence):
    expected = stats.t.isf((1 - confidence) / 2, FREEDOM)
    # Older versions of SciPy find them to eight digits or so.
    np.testing.assert_allclose(t_quantile(confidence, FREEDOM), expected, rtol=1e-7)
    tails = 2 * stats.t.sf(t_quantile(confidence, FREEDOM), FREEDOM)
    np.testing.assert_allclose(tails, 1 - confidence, rtol=1e-9)


@pytest.mark.parametrize("t", [0, 1e-9, 0.3, -2, 2, 8, 30, 1e4, np.inf])
def test_p_values_are_scipys(t):
    expected = 2 * stats.t.sf(abs(t), FREEDOM)
    np.testing.assert_allclose(t_p_value(t, FREEDOM), expected, rtol=1e-9, atol=1e-99)


def test_one_degree_is_cauchys_and_fewer_count_as_one():
    assert t_quantile(0.95, 1) == pytest.approx(np.tan(0.475 * np.pi), rel=1e-14)
    assert t_quantile(0.95, 0) == t_quantile(0.95, 1)


def test_shapes_are_kept_and_what_is_undefined_stays_so():
    quantiles = t_quantile(0.95, [[4, np.nan], [4, 9]])
    np.testing.assert_allclose(quantiles, [[2.7764451, np.nan], [2.7764451, 2.2621572]], rtol=1e-7)
    assert t_quantile(0.95, 4).shape == ()
    assert np.isnan(t_p_value([np.nan, 1], [3, np.nan])).all()
