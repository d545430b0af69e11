"""Do intervals and tests keep their levels on frames of a video, on sites and on leaderboards?

Each image has the same class shares, and an error rate whose logit is normal. Part of that logit is
the image's difficulty, which all maps share, and the rest is each map's own. All maps are equal.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtri

import segeval
from benchmarks.simulations.populations import counts_of
from benchmarks.simulations.recipes import rerun
from benchmarks.simulations.truth import true_metrics
from segeval.model.counts import data_of
from segeval.stats.jackknife.intervals import Jackknife
from segeval.stats.jackknife.models import DIFFERENCE_STATISTICS, Model

MOST_FALSE_ALARMS, MOST_ON_A_LEADERBOARD, MOST_WIDENING = 0.08, 0.06, 1.10
LENGTHS = 12, 15, 20, 25, 30, 100  # of the sequences that are tried
_PIXELS = np.array([10_000, 6_000, 4_000])  # of each class in an image
_MEAN, _SHARED, _OWN = -1.7, 0.4, 0.3  # of the logit
_P = DIFFERENCE_STATISTICS.index("p")

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]  # standard normal, in rows


def frames(correlation: float) -> Noise:
    """Each value has this correlation with the one before."""

    def noise(random, shape):
        steps = random.standard_normal(shape)
        steps[:, 1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], steps)

    return noise


def sites(number: int, share: float) -> Noise:
    """Images that sort by site, where the site makes up this share of the variance."""

    def noise(random, shape):
        of_sites = random.standard_normal((shape[0], number))[:, site_of(shape[1], number)]
        return np.sqrt(share) * of_sites + np.sqrt(1 - share) * random.standard_normal(shape)

    return noise


def noisy_frames(random, shape):
    """Half the variance drifts slowly, and half is new in each frame."""
    return (frames(0.9)(random, shape) + random.standard_normal(shape)) / np.sqrt(2)


def site_of(images, number):
    return np.arange(images) * number // images


# A name, the noise, the number of images, and that of the groups that the user gives.
CASES = (
    *(
        (f"Frames, correlation {correlation}", frames(correlation), images, None)
        for images in LENGTHS
        for correlation in (0, 0.3, 0.5, 0.8, 0.95)
    ),
    ("Frames with slow drift and noise", noisy_frames, 100, None),
    *((f"Sorted by {number} sites", sites(number, 0.3), 300, None) for number in (3, 10)),
    *((f"{number} sites as groups", sites(number, 0.3), 300, number) for number in (2, 5, 10)),
)


def _rows_at(rates):
    """For each class, the shares of its pixels that go to each class."""
    rates = np.asarray(rates)[..., None, None]
    return np.where(np.eye(len(_PIXELS), dtype=bool), 1 - rates, rates / (len(_PIXELS) - 1))


def count(random, noise: Noise, images, maps=2, leads=0):
    """`leads` lowers the logit of each map's error rate."""
    shared, *own = noise(random, (maps + 1, images))
    rates = expit(_MEAN + _SHARED * shared + _OWN * np.array(own) - np.reshape(leads, (-1, 1)))
    return counts_of(random.multinomial(_PIXELS, _rows_at(rates)))


def true_mice():
    logits = _MEAN + np.hypot(_SHARED, _OWN) * ndtri((np.arange(100_000) + 0.5) / 100_000)
    return true_metrics(_PIXELS[:, None] * _rows_at(expit(logits).mean()))["mice"]


class Levels(NamedTuple):
    """Shares of the trials, for MICE."""

    false_alarms: float
    untested: float
    misses: float  # intervals that were given, and do not hold the truth


def levels(random, trials, noise: Noise, images, block=None, groups=None):
    """It calls what `intervals` and `compare` call, for one metric and not for all."""
    truth, p, missed = true_mice(), [], []
    for _ in range(trials):
        counts = count(random, noise, images)
        counts = counts.with_groups(site_of(images, groups)) if groups else counts
        jackknife = Jackknife.of(data_of(counts), {"block": block})
        first, second = (Model.of(jackknife, [map]) for map in (0, 1))
        p.append(second.less(first, "mice")[_P])
        _, _, low, high, _ = first.runs[0].estimate("mice")
        missed.append(truth < low or truth > high)
    return Levels(np.mean(np.less(p, 0.05)), np.mean(np.isnan(p)), np.mean(missed))


def some_are_behind(random, trials, noise: Noise, images, maps=20):
    """The share of leaderboards of equal maps on which any is called behind the best."""
    rank = partial(segeval.leaderboard, metric="mice", metrics="mice")
    boards = (rank(count(random, noise, images, maps)).to_dataset() for _ in range(trials))
    return np.mean([(board["standing"] == "behind").any() for board in boards])


def two_maps_of(population, random, images):
    """The counts of two equal maps, on independent draws of a population's tiles."""
    tiles = population.draw_tiles(random, images)
    return counts_of([rerun(tiles, random, 0) for _ in range(2)])


def widening(draw, trials):
    """Mean widths over those with `block="image"`, which takes the images as independent.

    They are of MICE, of mean IoU, of the classes' IoU, and of two maps' difference in MICE.
    """
    drawn = (data_of(draw()) for _ in range(trials))
    widths = [
        [_widths(Jackknife.of(data, {"block": block})) for block in (None, "image")]
        for data in drawn
    ]
    ours, plain = np.nanmean(widths, axis=0)
    return ours / plain


def _widths(jackknife):
    first, second = (Model.of(jackknife, [map]) for map in (0, 1))
    scores = [first.runs[0].estimate(metric) for metric in ("mice", "mean_iou", "iou")]
    ends = [own[2:4] for own in (*scores, second.less(first, "mice"))]
    widths = [np.ravel(high - low) for low, high in ends]
    return [np.nanmean(own) if np.isfinite(own).any() else np.nan for own in widths]
