"""Intervals from plots admit how little one or two of them say."""

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.simulations import coverage, loop
from benchmarks.simulations.populations import Population
from benchmarks.simulations.truth import true_metrics
from segeval import estimate


def test_a_class_in_one_plot_gets_the_exact_interval_of_one_trial():
    plot = np.repeat(np.arange(20), 10)
    guess = np.arange(200) % 2
    truth = np.where(np.arange(200) < 3, 2, guess)
    samples = {"plot": plot, "truth": truth, "map": guess}
    result = estimate(
        samples=samples, field="truth", predicted_field="map", cluster_field="plot", design="simple"
    )
    assert result["recall"].values[2:, 2] == pytest.approx(binomtest(0, 1).proportion_ci())


@pytest.mark.long
def test_mice_is_covered_when_most_plots_are_one_class():
    """An island: one tile in twelve has land, and the map's skill differs between those."""
    random, tiles = np.random.default_rng(0), np.zeros((600, 3, 3), int)
    tiles[:, 0, 0] = 1000
    for tile in tiles[:50]:
        right = random.beta(4, 1)
        shares = np.array([[right, 1 - right], [1 - right, right]]) / 2
        tile[1:, 1:] = random.multinomial(land := random.integers(50, 900), shares.ravel()).reshape(
            2, 2
        )
        tile[0, 0] -= land
    population = Population("synthetic", tiles)
    results = [loop.from_plots(population, random, "adjusted") for _ in range(50)]
    assert coverage.measure(results, true_metrics(population.matrix)["mice"], "mice").share >= 0.92
