"""Quick runs of `benchmarks.simulations`, with room for the noise of so few scenes."""

import numpy as np
import pytest
import rasterio
from scipy.stats import binom

from benchmarks.landscapes import DENSE_WINDOW, WORLDCOVER
from benchmarks.simulations import blocks, coverage, loop, prevalence, recipes, survey
from benchmarks.simulations.populations import populations
from tests.helpers import tif

PATCHY = blocks.SCENARIOS[0]
SCENES = 100

pytestmark = pytest.mark.long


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
    for name, (shares, *_) in prevalence.estimated_shares(scenario, random, scenes=8).items():
        assert shares.mean() == pytest.approx(truths[name], abs=prevalence.TOLERANCE), name


@pytest.fixture(scope="module")
def of_equal_maps():
    return blocks.levels(PATCHY, np.random.default_rng(0), SCENES)


def test_intervals_cover_the_truth(of_equal_maps):
    fewest = binom.ppf(0.05, SCENES, 0.92) / SCENES
    shares = of_equal_maps.coverage
    assert min(shares.values()) >= fewest, shares
    assert min(shares.values()) < 1, "the intervals are too wide"


def test_equally_good_maps_are_seldom_called_different(of_equal_maps):
    most = binom.ppf(0.95, SCENES, recipes.MOST_FALSE_ALARMS) / SCENES
    assert of_equal_maps.called_different <= most


def test_a_worse_map_is_told_apart(random):
    assert blocks.levels(PATCHY, random, 10, blocks.WORSE).called_different >= 0.8


def test_olofssons_design_covers_every_area_and_recall(random):
    fewest = binom.ppf(0.005, 60, survey.LEAST_COVERAGE) / 60
    for score, (shares, _) in survey.olofsson_coverage(random, 60, "adjusted").items():
        assert shares.min() >= fewest, score


@pytest.mark.parametrize("draw", [coverage.from_blocks, coverage.from_points])
def test_a_rare_class_is_covered_where_symmetric_intervals_fail(draw):
    population, found = populations(None)[0], {}
    for interval in ("adjusted", "wald"):
        random = np.random.default_rng(0)
        results = [draw(population, random, interval) for _ in range(40)]
        found[interval] = coverage.by_score(results, population.matrix)["recall, rare"].share
    assert found["wald"] < found["adjusted"] >= 0.92


def test_equal_recipes_are_told_apart_only_if_their_runs_are_ignored(random):
    most = binom.ppf(0.95, SCENES, recipes.MOST_FALSE_ALARMS) / SCENES
    one, three = (
        recipes.called_different(populations(None)[0], random, SCENES, runs=runs, gain=0)[0]
        for runs in (1, 3)
    )
    assert three <= most < one


def test_the_shares_interval_allows_for_tiles_that_are_alike():
    """Each tile four times over says no more than once. Taken as independent, it would."""
    once, four_times = (
        prevalence.estimated_shares(prevalence.SCENARIOS[n], np.random.default_rng(0), 4)["mice"]
        for n in (1, 5)
    )
    assert four_times[2] - four_times[1] == pytest.approx(once[2] - once[1], rel=0.15)


def test_the_loop_on_worldcover_covers_the_wall_to_wall_truth(data, here):
    """On its dense land, with few seeds. `python -m benchmarks.simulations loop` has it in full."""
    for name in WORLDCOVER:
        with rasterio.open(data / name) as raster:
            place = {"crs": raster.crs, "transform": raster.window_transform(DENSE_WINDOW)}
            labels = raster.read(1, window=DENSE_WINDOW)
        tif(name, labels, nodata=0, **place)
    west = tif("west.tif", np.indices(labels.shape)[1] > 900, "u1", **place)
    _, shares = loop.loop_coverage(WORLDCOVER[1], WORLDCOVER[0], west, seeds=10, size=600)
    assert shares[:, 0].min() >= 0.8
    assert shares.mean(axis=1).min() >= 0.9
