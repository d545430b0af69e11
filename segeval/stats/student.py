"""Student's t distribution. SciPy's special functions take longer to import than most scans.

With n degrees of freedom and t = √n sinh u, the density of u is proportional to cosh(u)^−n. That
is smooth for any n, so one fixed quadrature gives its tails to 13 digits or so.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from segeval.arrays import Floats

_NEGLIGIBLE = 40  # a tail ends where the density has fallen by e to this power
_MOST_U = 200  # beyond it the quadrature would overflow, and the tail is nothing
_MOST_STEPS = 20
_TERMS = np.arange(48)

# The tanh-sinh rule on the interval from 0 to 1.
_STEPS = np.arange(-50, 51) / 16
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = np.pi * np.cosh(_STEPS) * _NODES * _NODES[::-1] / 16


def t_p_value(t: ArrayLike, freedom: ArrayLike) -> Floats:
    """The chance of a value at least this far from 0, on either side."""
    freedom = np.asarray(freedom, float)
    u = np.arcsinh(np.abs(t) / np.sqrt(freedom))
    tail = _tail_over_density(np.minimum(u, _MOST_U), freedom) * np.exp(-freedom * _log_cosh(u))
    return np.asarray(tail / _tail_over_density(np.zeros_like(freedom), freedom))


def t_quantile(confidence: float, freedom: ArrayLike) -> Floats:
    """How many standard errors a two-sided interval reaches. It takes at least one degree."""
    angles = np.arccos(2 / np.maximum(freedom, 1.0) - 1)
    terms = np.cos(np.multiply.outer(angles, _TERMS)) * _series(confidence)
    # The last digit of a matrix product would depend on how many quantiles are asked for.
    return np.asarray(np.exp(terms.sum(axis=-1)))


@lru_cache(maxsize=64)
def _series(confidence: float) -> Floats:
    """The logarithm of the quantile is smooth in 1 / n, so one Chebyshev series serves."""
    angles = np.pi * (_TERMS + 0.5) / len(_TERMS)
    logarithms = np.log(_quantiles(confidence, 2 / (np.cos(angles) + 1)))
    sums = np.cos(np.outer(_TERMS, angles)) @ logarithms
    return np.asarray(sums * np.where(_TERMS, 2, 1) / len(_TERMS))


def _quantiles(confidence: float, freedom: Floats) -> Floats:
    wanted = np.log((1 - confidence) * _tail_over_density(np.zeros_like(freedom), freedom))
    z = -NormalDist().inv_cdf((1 - confidence) / 2)
    u = np.arccosh(np.exp(z**2 / (2 * freedom - 1)))  # Wallace's approximation
    for _ in range(_MOST_STEPS):  # Newton's method, on the logarithm of the tail
        tail = _tail_over_density(u, freedom)
        step = tail * (np.log(tail) - freedom * _log_cosh(u) - wanted)
        u += step
        if not (np.abs(step) > 1e-8 * u).any():  # the error that is left is about its square
            break
    return np.asarray(np.sqrt(freedom) * np.sinh(u))


def _tail_over_density(u: Floats, freedom: Floats) -> Floats:
    start = _log_cosh(u)
    length = np.arcsinh(np.sqrt(np.expm1(2 * (start + _NEGLIGIBLE / freedom)))) - u
    falls = _log_cosh(u[..., None] + length[..., None] * _NODES) - start[..., None]
    return np.asarray(length * (np.exp(-freedom[..., None] * falls) * _WEIGHTS).sum(axis=-1))


def _log_cosh(u: Floats) -> Floats:
    return np.asarray(np.log1p(np.sinh(u) ** 2) / 2)  # which keeps its digits near 0
