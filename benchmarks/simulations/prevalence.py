"""Does `reproducibility` find the share of a metric's variance that is due to prevalence?

Each tile draws its class shares and, independently, the map's skill there. The truth is
Var(E[T | prevalence]) / Var(T), by brute force: many skills for each of many prevalences.
"""

from dataclasses import dataclass

import numpy as np

import segeval
from benchmarks.simulations.truth import true_metrics

METRICS = ("mice", "accuracy", "mean_iou")
TOLERANCE = 0.1
_TILE, _TILES_ACROSS = 64, 10
_LEAST_GINI = 0.1  # segeval leaves purer tiles out, so none is drawn


@dataclass(frozen=True)
class Scenario:
    name: str
    miss_rates: tuple[float, ...]
    concentration: float  # of the Dirichlet distribution of class shares
    skill_spread: float  # the standard deviation of the log of a tile's miss rates
    along_boundaries: bool = False
    patch: int = 1  # the side, in tiles, of the squares that share their classes and their skill

    def draw_reference(self, random, tiles):
        """The pixels of each class in each tile."""
        shares = random.dirichlet([self.concentration] * len(self.miss_rates), 4 * tiles)
        pixels = random.multinomial(_TILE**2, shares)
        return pixels[1 - ((pixels / _TILE**2) ** 2).sum(axis=1) > _LEAST_GINI][:tiles]

    def draw_matrices(self, random, pixels):
        classes = len(self.miss_rates)
        skill = random.lognormal(0, self.skill_spread, (len(pixels), 1))
        misses = np.minimum(skill * self.miss_rates, 1)[..., None]
        # Along boundaries a pixel takes a neighbour's class, so errors grow with G.
        elsewhere = (1 - np.eye(classes)) / (classes - 1)
        taken_for = pixels[:, None] / _TILE**2 if self.along_boundaries else elsewhere
        return random.multinomial(pixels, (1 - misses) * np.eye(classes) + misses * taken_for)


SCENARIOS = (
    Scenario("3 classes, boundary errors", (0.15, 0.15, 0.15), 2, 0.4, along_boundaries=True),
    Scenario("2 classes, uneven skill", (0.05, 0.15), 3, 0.3),
    Scenario("3 classes, steady skill", (0.03, 0.1, 0.25), 1.5, 0.05),
    Scenario("8 classes, uneven skill", tuple(np.linspace(0.03, 0.3, 8)), 0.7, 0.2),
    Scenario("12 classes, steady skill", tuple(np.linspace(0.03, 0.3, 12)), 0.5, 0.05),
    Scenario("2 classes, uneven skill, tiles alike in fours", (0.05, 0.15), 3, 0.3, patch=2),
    Scenario(
        "3 classes, uneven skill, tiles alike in sixteens", (0.03, 0.1, 0.25), 1.5, 0.3, patch=4
    ),
)


def true_shares(scenario, random, prevalences, skills=10):
    pixels = np.repeat(scenario.draw_reference(random, prevalences), skills, axis=0)
    values = true_metrics(scenario.draw_matrices(random, pixels))
    return {
        name: 1 - values[name].reshape(-1, skills).var(axis=1, ddof=1).mean() / values[name].var()
        for name in METRICS
    }


def estimated_shares(scenario, random, scenes):
    """For each metric, the estimate and its two ends from each scene of 100 patches."""
    results = [_analyse_scene(scenario, random) for _ in range(scenes)]
    return {name: np.array([result[name].values[0] for result in results]).T for name in METRICS}


def _analyse_scene(scenario, random):
    matrices = scenario.draw_matrices(random, scenario.draw_reference(random, _TILES_ACROSS**2))
    cells = np.array([np.repeat(np.arange(m.size, dtype=np.uint8), m.ravel()) for m in matrices])
    patches = np.tile(cells.reshape(-1, _TILES_ACROSS, _TILE, _TILE), (scenario.patch,) * 2)
    scene = np.block([list(row) for row in patches])
    reference, predicted = np.divmod(scene, len(scenario.miss_rates))
    counts = segeval.count(reference=reference, predicted=predicted, tile=_TILE, workers=1)
    result = segeval.reproducibility(counts, extents=[_TILE])
    return result.sel(statistic=[f"prevalence_share{end}" for end in ("", "_low", "_high")])
