"""How many points a sample needs, and how many go to each stratum (Cochran 1977, chapter 5)."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.options.sampling import Allocation

MOST_POINTS = 1_000_000


@dataclass(frozen=True)
class Planner:
    """Plans a stratified estimate of one proportion, such as accuracy or a class's share.

    Attributes:
        pixels: The size of each stratum.
        guesses: The proportion that is expected in each.
        minimum: The fewest points in a stratum. A smaller stratum is taken whole.
    """

    pixels: Column
    guesses: Floats
    allocation: Allocation = "neyman"
    minimum: int = 2

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.pixels / self.pixels.sum())

    @cached_property
    def _spreads(self) -> Floats:
        """W_h S_h."""
        return self.shares * np.sqrt(self.guesses * (1 - self.guesses))

    @cached_property
    def _least(self) -> Column:
        return np.minimum(self.pixels, self.minimum)

    def standard_error(self, points: Column) -> float:
        return math.sqrt((self._spreads**2 / points).sum())

    def formula_size(self, target: float) -> int:
        """The size at which Neyman's allocation, with no minimum, has this standard error."""
        within = (self._spreads**2 / self.shares).sum() / self.pixels.sum()
        return math.ceil(round(float(self._spreads.sum() ** 2 / (target**2 + within)), 9))

    def size_for(self, target: float) -> int:
        """The formula's size, raised until this allocation reaches the target or has no more."""
        most = min(int(self.pixels.sum()), MOST_POINTS + 1)
        sizes = range(min(max(self.formula_size(target), int(self._least.sum())), most), most + 1)

        def is_enough(size: int) -> bool:
            return size == most or self.standard_error(self.allocate(size)) <= target * (1 + 1e-12)

        return sizes[bisect_left(sizes, True, key=is_enough)]

    def allocate(self, size: int) -> Column:
        """The points of each stratum, rounded by largest remainder."""
        self._check(size)
        amounts = {"neyman": self._spreads, "proportional": self.shares}.get(self.allocation, 1.0)
        # A stratum that is expected not to vary gets more only when all the others are full.
        amounts = np.maximum(amounts, 1e-12 * self.shares)
        low, high = 0.0, float((self.pixels / amounts).max())
        while low < (middle := (low + high) / 2) < high:
            is_short = np.clip(middle * amounts, self._least, self.pixels).sum() < size
            low, high = (middle, high) if is_short else (low, middle)
        exact = np.clip(high * amounts, self._least, self.pixels).round(7)
        points = np.floor(exact).astype(np.int64)
        points[np.argsort((points - exact).round(7), kind="stable")[: size - points.sum()]] += 1
        return points

    def _check(self, size: int) -> None:
        if size > MOST_POINTS:
            raise InputError(
                f"A sample may have up to {MOST_POINTS:,} points, and this one would have more. "
                "Ask for fewer, or for less precision."
            )
        if size > self.pixels.sum():
            raise InputError(
                f"The map has only {self.pixels.sum():,} pixels to draw {size:,} from."
            )
        if size < self._least.sum():
            raise InputError(
                f"{size:,} points are too few, as the strata's minimum of {self.minimum:,} each "
                f"takes {self._least.sum():,}. Raise --size, or lower --min-per-stratum."
            )


def expected_shares(shares: Floats, accuracy: Floats, label: int) -> Floats:
    """A guess at one class's true share of each stratum, where the strata are the map's classes.

    The map is taken to miss as much of the class as it adds, evenly over the other strata.
    """
    others = shares.sum() - shares[label]
    missed = shares[label] * (1 - accuracy[label]) / others if others > 0 else 0
    guesses = np.minimum(missed, 1 - accuracy)
    return np.where(np.arange(len(shares)) == label, accuracy, guesses)
