"""Do the standard errors of `estimate` match the spread over repeated stratified samples?"""

from dataclasses import dataclass

import numpy as np

import segeval

METRICS = ("mice", "precision_ice", "recall_ice")
TOLERANCE = 0.1


@dataclass(frozen=True)
class Scenario:
    """The strata are the map's classes. Each row is one stratum's expected sample."""

    name: str
    strata_sizes: tuple[int, ...]
    expected_sample: tuple[tuple[int, ...], ...]

    def estimate(self, random):
        expected = np.array(self.expected_sample)
        sampled = expected.sum(axis=1)
        sample = random.multinomial(sampled, expected / sampled[:, None])
        counts = segeval.Counts.from_matrix(sample, rows="predicted")
        return segeval.estimate(samples=counts, strata_sizes=list(self.strata_sizes))


SCENARIOS = (
    Scenario(
        "3 classes, 150 points in each",
        (600_000, 300_000, 100_000),
        ((132, 12, 6), (18, 120, 12), (15, 24, 111)),
    ),
    Scenario(
        "the design of Olofsson et al. 2014",
        (200_000, 150_000, 3_200_000, 6_450_000),
        ((66, 0, 5, 4), (0, 55, 8, 12), (1, 0, 153, 11), (2, 1, 9, 313)),
    ),
)


def error_ratios(scenario, random, samples):
    """The root mean square standard error over the estimates' standard deviation, by class."""
    results = [scenario.estimate(random).sel(statistic=["value", "se"]) for _ in range(samples)]
    ratios = {}
    for name in METRICS:
        values, errors = np.stack([r[name].transpose("statistic", ...) for r in results], axis=1)
        ratios[name] = np.atleast_1d(np.sqrt((errors**2).mean(axis=0)) / values.std(axis=0, ddof=1))
    return ratios
