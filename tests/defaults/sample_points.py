"""Synthetic maps, and samples of them as other tools write them."""

import csv

import numpy as np

from segeval import estimate
from tests.helpers import UTM, tif

# Class 1 is four fifths of the map. Its first ten rows, a buffer, hold nearly all its errors.
ROWS = np.indices((100, 100))[0]
MAP = np.where(ROWS < 20, 2, 1).astype(np.uint8)
BUFFERED = np.select([ROWS < 20, ROWS < 30], [2, 3], 1)
_LUCK = np.random.default_rng(0).random(MAP.shape)
TRUTH = np.where(np.choose(BUFFERED - 1, [0.01, 0.1, 0.4]) > _LUCK, 3 - MAP, MAP)


def draw(strata, size, seed=0):
    """The rows and columns of this many pixels of each stratum, or of all that it has."""
    random = np.random.default_rng(seed)
    chosen = [random.permutation(np.flatnonzero(strata == h))[:size] for h in np.unique(strata)]
    return np.unravel_index(np.concatenate(chosen), strata.shape)


def points(at, truth=TRUTH, transform=UTM["transform"], **more):
    x, y = transform * (at[1] + 0.5, at[0] + 0.5)
    return {"x": x, "y": y, "truth": truth[at], **more}


def weights_of(strata, at):
    return np.bincount(strata.ravel())[strata[at]] / np.bincount(strata[at])[strata[at]]


def textbook_accuracy(is_right, strata, at):
    """The stratified estimate and its standard error."""
    parts = [(np.mean(strata == h), is_right[at][strata[at] == h]) for h in np.unique(strata)]
    variance = sum(share**2 * own.var(ddof=1) / len(own) for share, own in parts)
    return [sum(share * own.mean() for share, own in parts), variance**0.5]


def estimated(samples, **options):
    given = {"predicted": tif("map.tif", MAP), "field": "truth", "crs": UTM["crs"]}
    return estimate(samples=samples, **given | options)


def command_for(samples, map=None):
    with open("points.csv", "w", newline="") as file:
        csv.writer(file).writerows([samples, *zip(*samples.values(), strict=True)])
    flags = "--samples", "points.csv", "--field", "truth", "--crs", UTM["crs"]
    return "estimate", map or tif("map.tif", MAP), *flags
