"""Two maps on one sample. Each point's influences are differenced, so the test is paired."""

import numpy as np

from segeval.arrays import Floats
from segeval.sampling.point_intervals import PointIntervals, without_noise
from segeval.sampling.survey import Weights
from segeval.stats.formulas import ratio
from segeval.stats.proportions import NO_SPREAD, around
from segeval.stats.student import t_p_value


def difference(ours: PointIntervals, base: PointIntervals, metric: str) -> Floats:
    """The `DIFFERENCE_STATISTICS` of one map's metric less the baseline's."""
    value, weights = ours.whole[metric] - base.whole[metric], ours.weights
    pairs = zip(ours.influences.on(metric), base.influences.on(metric), strict=True)
    se = np.reshape([weights.standard_error(own - theirs) for own, theirs in pairs], value.shape)
    se = np.where(np.isnan(value), np.nan, without_noise(se))
    is_flat, is_none = se == 0, np.abs(value) < NO_SPREAD
    value = np.where(is_none, 0, value)
    thin = ours.is_thin(metric) | base.is_thin(metric) | (is_flat & ~is_none)
    ends = around(value, ours.quantile(metric) * se)
    p = _p_value(weights, np.where(is_flat, np.where(is_none, 0, np.inf), ratio(abs(value), se)))
    # These differ from one map to another just as accuracy does, by this factor.
    factors = {"accuracy": 1.0, "error_rate": -1.0}
    if np.allclose(ours.whole.prevalence, base.whole.prevalence, rtol=1e-12, atol=0):
        factors["mice"] = float(ratio(1, ours.whole.gini))
    if metric in factors:
        thin = np.array(False)
        if ours.interval == "adjusted":
            ends, p = _of_accuracy(ours, base)
            ends = np.sort(ends * factors[metric])
    elif ours.interval == "adjusted":
        p, ends = np.where(thin, np.nan, p), np.where(thin & is_flat, np.nan, ends)
    p, ends = (np.where(np.isnan(se), np.nan, each) for each in (p, ends))
    return np.array([value, se, *ends, p, thin & np.isfinite(value)], float)


def _p_value(weights: Weights, t: Floats) -> Floats:
    from scipy.special import ndtr

    survey = weights.survey
    return t_p_value(t, survey.freedom) if survey.has_plots else np.asarray(2 * ndtr(-t))


def _of_accuracy(ours: PointIntervals, base: PointIntervals) -> tuple[Floats, Floats]:
    """The ends and the p-value, each of which allows for half a unit that says otherwise."""
    weights, quantile = ours.weights, ours.quantile("accuracy")
    cells = (each.weights.survey.cells for each in (ours, base))
    gains = np.subtract(*(1.0 * (own["reference"] == own["predicted"]) for own in cells))
    (low, low_se), (high, high_se) = (_with_half_a_unit(weights, gains, sign) for sign in (-1, 1))
    t = np.nanmax([*ratio([low, -high], [low_se, high_se]), 0])
    value = float(ours.whole.accuracy - base.whole.accuracy)
    ends = min(low - quantile * low_se, value), max(high + quantile * high_se, value)
    return np.clip(ends, -1, 1), _p_value(weights, np.asarray(t))


def _with_half_a_unit(weights: Weights, gains: Floats, sign: int) -> tuple[float, float]:
    """The mean gain and its standard error, if the heaviest stratum had half a unit more."""
    survey, strata = weights.survey, len(weights.sizes)
    unit_weight = np.nan_to_num(ratio(weights.sizes * weights.unseen_extent, survey.sampled))
    unit_weight *= survey.correction > 0
    heaviest, half = int(unit_weight.argmax()), 0.5 if unit_weight.any() else 0.0
    stratum, alike = np.append(survey.units.stratum, heaviest), np.append(survey.units.alike, half)
    extent = np.append(survey.units.totals(weights.extent), weights.unseen_extent[heaviest])
    gained = survey.units.totals(gains * weights.extent)
    # Two maps differ at the whole of a point, but at only a part of a plot.
    part = np.fmin(ratio(gained @ gained, np.abs(gained) @ extent[:-1]), 1)
    gained = np.append(gained, sign * part * extent[-1])
    sampled = np.bincount(stratum, alike, strata)
    stands_for = alike * ratio(weights.sizes, sampled)[stratum]
    total = stands_for @ extent
    mean = stands_for @ gained / total
    residuals = (gained - mean * extent) / total
    residuals -= ratio(np.bincount(stratum, alike * residuals, strata), sampled)[stratum]
    factors = ratio(weights.sizes**2 * survey.correction, sampled * (sampled - 1))
    factors = np.where(survey.correction == 0, 0, factors)
    return float(mean), float(np.sqrt(factors[stratum] @ (alike * residuals**2)))
