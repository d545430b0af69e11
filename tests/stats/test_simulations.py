"""Quick runs of `benchmarks.simulations`, with room for the noise of so few scenes."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.simulations import blocks, prevalence, survey

PATCHY = blocks.SCENARIOS[0]
SCENES = 100


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("scenario", "low", "high"),
    [
        (prevalence.SCENARIOS[0], 0, 0.2),
        (prevalence.SCENARIOS[1], 0.3, 0.7),
        (prevalence.SCENARIOS[2], 0.8, 1),
        (prevalence.SCENARIOS[3], 0.3, 0.7),
    ],
    ids=["low", "middling", "high", "eight classes"],
)
def test_the_prevalence_share_is_near_the_truth(random, scenario, low, high):
    truths = prevalence.true_shares(scenario, random, prevalences=2000)
    assert low <= max(truths["mice"], 0) <= high
    for name, shares in prevalence.estimated_shares(scenario, random, scenes=8).items():
        assert shares.mean() == pytest.approx(truths[name], abs=prevalence.TOLERANCE), name


def test_intervals_cover_the_truth(random):
    fewest = binom.ppf(0.05, SCENES, blocks.COVERAGE[0]) / SCENES
    shares = blocks.coverage(PATCHY, random, SCENES)
    assert min(shares.values()) >= fewest, shares
    assert min(shares.values()) < 1, "the intervals are too wide"


def test_equally_good_maps_are_seldom_called_different(random):
    most = binom.ppf(0.95, SCENES, blocks.MOST_FALSE_ALARMS) / SCENES
    assert blocks.called_different(PATCHY, random, SCENES, blocks.GOOD) <= most


def test_a_worse_map_is_told_apart(random):
    assert blocks.called_different(PATCHY, random, 10, blocks.WORSE) >= 0.8


def test_standard_errors_match_the_spread_of_repeated_samples(random):
    for name, ratios in survey.error_ratios(survey.SCENARIOS[0], random, samples=500).items():
        assert ratios == pytest.approx(1, abs=survey.TOLERANCE), name
