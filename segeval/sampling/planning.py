"""Planning a sample of a map: its size, and each stratum's part. It follows Cochran 1977."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple, get_args

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, check_choice, check_positive
from segeval.formats.legends.codes import parse_code
from segeval.model.layout import ZoneKey
from segeval.model.legend import Legend, code_for_name, folded
from segeval.model.table import code_array, sum_by
from segeval.notes import Note
from segeval.options.sampling import Allocation, ByClass, Goal
from segeval.text import as_flag, listing

_MOST_POINTS = 1_000_000
_USUAL_SE, _USUAL_ACCURACY, _USUAL_MINIMUM = 0.01, 0.8, 50
_MOST_OF_A_CLASS_IN_A_POINT = 0.1


class Stratum(NamedTuple):
    """A class within a zone. The zone is None where there is none."""

    zone: ZoneKey | None
    code: int


@dataclass(frozen=True)
class Planner:
    """Plans a stratified estimate of one proportion, such as accuracy or a class's share.

    Attributes:
        pixels: The size of each stratum.
        guesses: The proportion that is expected in each.
        minimum: The fewest points in a stratum. A smaller stratum is taken whole.
        stated: The points that the user gave each stratum, or 0 for one that is left to the plan.
    """

    pixels: Column
    guesses: Floats
    allocation: Allocation = "neyman"
    minimum: int = 2
    stated: Column | int = 0

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.pixels / self.pixels.sum())

    @cached_property
    def _spreads(self) -> Floats:
        """W_h S_h."""
        return self.shares * np.sqrt(self.guesses * (1 - self.guesses))

    @cached_property
    def least(self) -> Column:
        return np.minimum(self.pixels, np.where(self.stated, self.stated, self.minimum))

    @cached_property
    def _most(self) -> Column:
        return np.where(self.stated, self.least, self.pixels)

    def standard_error(self, points: Column) -> float:
        return math.sqrt((self._spreads**2 / points).sum())

    def formula_size(self, target: float) -> int:
        """The size at which Neyman's allocation, with no minimum, has this standard error."""
        within = (self._spreads**2 / self.shares).sum() / self.pixels.sum()
        return math.ceil(round(float(self._spreads.sum() ** 2 / (target**2 + within)), 9))

    def size_for(self, target: float) -> int:
        """The formula's size, raised until this allocation reaches the target or has no more."""
        most = min(int(self._most.sum()), _MOST_POINTS + 1)
        sizes = range(min(max(self.formula_size(target), int(self.least.sum())), most), most + 1)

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
            is_short = np.clip(middle * amounts, self.least, self._most).sum() < size
            low, high = (middle, high) if is_short else (low, middle)
        exact = np.clip(high * amounts, self.least, self._most).round(7)
        points = np.floor(exact).astype(np.int64)
        points[np.argsort((points - exact).round(7), kind="stable")[: size - points.sum()]] += 1
        return points

    def _check(self, size: int) -> None:
        if size > _MOST_POINTS:
            raise InputError(
                f"A sample may have up to {_MOST_POINTS:,} points, and this one would have more. "
                "Ask for fewer, or for less precision."
            )
        if size > self.pixels.sum():
            raise InputError(
                f"The map has only {self.pixels.sum():,} pixels, which is too few for {size:,} "
                "points. Lower --size."
            )
        if np.any(self.stated) and not self.least.sum() <= size <= self._most.sum():
            raise InputError(
                f"With this --allocation the sample can have from {self.least.sum():,} to "
                f"{self._most.sum():,} points, but --size is {size:,}. Change --size, or drop it."
            )
        if size < self.least.sum():
            raise InputError(
                f"{size:,} points are too few, as it takes {self.least.sum():,} to give each "
                f"stratum its minimum of {self.minimum:,}. Raise --size, or lower "
                "--min-per-stratum."
            )


def _expected_shares(shares: Floats, accuracy: Floats, label: int) -> Floats:
    """A guess at one class's true share of each stratum, where the strata are the map's classes.

    The map is taken to miss as much of the class as it adds, evenly over the other strata.
    """
    others = shares.sum() - shares[label]
    missed = shares[label] * (1 - accuracy[label]) / others if others > 0 else 0
    guesses = np.minimum(missed, 1 - accuracy)
    return np.where(np.arange(len(shares)) == label, accuracy, guesses)


def check_goal(goal: Goal) -> None:
    def given(*names: str) -> list[str]:
        return [as_flag(name) for name in names if goal.get(name) is not None]

    if len(goals := given("size", "target_se", "target_area")) > 1:
        raise InputError(f"{listing(goals)} each set the size, so give only one.")
    if goal["design"] == "simple" and (idle := given("allocation", "min_per_stratum", "zones")):
        raise InputError(f"A simple random sample has no strata, so drop {listing(idle)}.")
    if isinstance(allocation := goal["allocation"], Mapping):
        for number in allocation.values():
            if check_positive("Each number of --allocation", number) < 2:
                raise InputError(
                    "--allocation must give each stratum 2 points or more. To leave a class out, "
                    "use --ignore."
                )
    else:
        check_choice("allocation", allocation, None, *get_args(Allocation))
    if given("expected_share") and not given("target_area"):
        raise InputError(
            "--expected-share is used only with --target-area. Give that too, or drop it."
        )
    for name in ("target_area", "expected_share"):
        if given(name) and not hasattr(goal.get(name), "items"):
            raise InputError(f"{as_flag(name)} takes a class and a number, as in Forest=0.1.")
    if goal["target_area"] is not None and len(goal["target_area"]) != 1:
        raise InputError(
            "--target-area takes one class. For several, run it for each class and use the largest "
            "sample."
        )
    if (size := goal["size"]) and size > _MOST_POINTS:
        raise InputError(f"A sample may have up to {_MOST_POINTS:,} points, not {size:,}.")
    for name in ("target_se", "target_area", "expected_accuracy"):
        _check_shares(name, goal.get(name))
    _check_shares("expected_share", goal["expected_share"], closed=True)


def _check_shares(name: str, given: Any, *, closed: bool = False) -> None:
    values = () if given is None else dict(given).values() if hasattr(given, "items") else [given]
    for value in values:
        if not (isinstance(value, Real) and (0 < float(value) < 1 or (closed and value in (0, 1)))):
            raise InputError(f"{as_flag(name)} takes shares between 0 and 1, not {value!r}.")


class SamplePlan(NamedTuple):
    """The points of each stratum, and the precision to expect. Margins are half an interval.

    Attributes:
        target: What the sample is planned for: "accuracy", or the area of a class by its name.
        expected_se: That of the target, as a proportion of the whole map.
        formula_size: The size before any minimum or allocation raised it, if one was worked out.
        per_class: The guesses, and the points and margins that follow from them.
    """

    pixels: Column
    points: Column
    target: str
    expected_se: float
    accuracy_se: float
    formula_size: int | None
    per_class: dict[str, Floats]
    notes: list[Note]


def plan_sample(goal: Goal, strata: Mapping[Stratum, int], legend: Legend) -> SamplePlan:
    """`strata` has the pixels of each class that the map has, in each of any zones."""
    codes, of_class = np.unique(code_array([own.code for own in strata]), return_inverse=True)
    in_strata, is_simple = np.array(list(strata.values())), goal["design"] == "simple"
    sizes = sum_by(of_class, in_strata, len(codes))
    shares, names = sizes / sizes.sum(), {code: legend.name(code) for code in codes.tolist()}
    quantile = NormalDist().inv_cdf((1 + goal["confidence"]) / 2)
    accuracy = _expected_accuracy(goal["expected_accuracy"], names, legend)
    allocation, own_numbers, notes = goal["allocation"], np.zeros(len(strata), int), list[Note]()
    rule: Allocation = allocation if isinstance(allocation, str) else "neyman"
    if isinstance(allocation, Mapping):
        own_numbers = _own_numbers(allocation, list(strata), names, legend)
        notes += _own_number_notes(goal, own_numbers, strata, legend)

    def planner(guesses: Floats) -> Planner:
        if is_simple:
            return Planner(sizes.sum(keepdims=True), np.array([shares @ guesses]))
        minimum = goal["min_per_stratum"] or _USUAL_MINIMUM
        return Planner(in_strata, guesses[of_class], rule, minimum, own_numbers)

    by_class = [_expected_shares(shares, accuracy, k) for k in range(len(sizes))]
    target, guesses, target_se = "accuracy", accuracy, goal["target_se"] or _USUAL_SE
    if goal["target_area"] is not None:
        ((label, margin),) = _by_position("target_area", goal["target_area"], names, legend).items()
        target, guesses = f"area of {list(names.values())[label]}", by_class[label]
        stated = _by_position("expected_share", goal["expected_share"], names, legend)
        for k, share in stated.items():
            guesses[k] = share
        if not 0 < shares @ guesses < 1:
            raise InputError(
                "By --expected-share the class covers none of the map or all of it, which leaves "
                "no area to estimate. Give shares between 0 and 1."
            )
        target_se = margin * (shares @ guesses) / quantile
    chosen = planner(guesses)
    size = goal["size"]
    if own_numbers.any() and not _has_size(goal):
        size = int(chosen.least.sum())
    points = chosen.allocate(size or chosen.size_for(target_se))

    in_stratum = points * shares if is_simple else points
    in_class = sum_by(of_class, in_stratum, len(codes))
    area_se = [planner(own).standard_error(points) / (shares @ own) for own in by_class]
    parts = (in_strata / sizes[of_class]) ** 2 / in_stratum
    precision_se = np.sqrt(accuracy * (1 - accuracy) * np.bincount(of_class, parts))
    per_class = {
        "expected_samples": in_class,
        "expected_precision": accuracy,
        "precision_margin": quantile * np.where(in_class < sizes, precision_se, 0),
        "relative_area_margin": quantile * np.array(area_se),
    }
    return SamplePlan(
        pixels=chosen.pixels,
        points=points,
        target=target,
        expected_se=chosen.standard_error(points),
        accuracy_se=planner(accuracy).standard_error(points),
        formula_size=None if size else chosen.formula_size(target_se),
        per_class=per_class,
        notes=[
            *notes,
            *_hidden_class_notes(sizes, in_class, list(names.values()), is_simple=is_simple),
        ],
    )


def _has_size(goal: Goal) -> bool:
    return any(goal.get(name) is not None for name in ("size", "target_se", "target_area"))


def stratum_names(strata: Sequence[Stratum], legend: Legend) -> list[str]:
    if all(zone is None for zone, _ in strata):
        return [legend.name(code) for _, code in strata]
    return [
        f"{legend.name(code)} in {'no zone' if zone is None else zone}" for zone, code in strata
    ]


def _own_numbers(
    given: Mapping[Any, Any], strata: Sequence[Stratum], names: Mapping[int, str], legend: Legend
) -> Column:
    """A class's number holds in each zone, unless ZONE:CLASS has one of its own."""
    zones = {folded(str(zone)): zone for zone, _ in strata if zone is not None}
    numbers: dict[Stratum, int] = {}
    for key, number in given.items():
        zone, label = "", key
        if isinstance(key, tuple):
            zone, label = map(str, key)
        elif zones and ":" in str(key) and code_for_name(legend.names, str(key)) is None:
            zone, _, label = str(key).rpartition(":")
        if zone and folded(zone) not in zones:
            known = listing(zones.values(), 12) or "none"
            raise InputError(f"--allocation names the zone '{zone}'. The zones are {known}.")
        (position,) = _by_position("allocation", {label: number}, names, legend)
        own = Stratum(zones[folded(zone)] if zone else None, list(names)[position])
        if own in numbers:
            raise InputError(f"--allocation has '{key}' twice.")
        if zone and own not in strata:
            raise InputError(f"--allocation names '{key}', of which the map has no pixel.")
        numbers[own] = int(number)
    return np.array([numbers.get(own) or numbers.get(own._replace(zone=None), 0) for own in strata])


def _own_number_notes(
    goal: Goal, numbers: Column, strata: Mapping[Stratum, int], legend: Legend
) -> Iterator[Note]:
    names, pixels = np.array(stratum_names(list(strata), legend)), list(strata.values())
    idle = [n for n in ("target_se", "target_area", "min_per_stratum") if goal.get(n) is not None]
    if numbers.all() and idle:
        raise InputError(
            f"--allocation gives every stratum its points, so drop {as_flag(idle[0])}."
        )
    if not (numbers.all() or _has_size(goal)):
        minimum = goal["min_per_stratum"] or _USUAL_MINIMUM
        others = listing(names[numbers == 0])
        text = f"--allocation has no number for {others}, so each gets {minimum:,}."
        yield Note("other strata", text, "With --size, they would share the remaining points.")
    if (numbers > pixels).any():
        small = listing(names[numbers > pixels])
        text = f"--allocation gives {small} more points than pixels, so every pixel is taken."
        yield Note("small stratum", text)


def _expected_accuracy(
    given: float | ByClass | None, names: Mapping[int, str], legend: Legend
) -> Floats:
    if not hasattr(given, "items"):
        return np.full(len(names), given or _USUAL_ACCURACY, float)
    stated = _by_position("expected_accuracy", given, names, legend, may_be_absent=True)
    if lacking := [name for k, name in enumerate(names.values()) if k not in stated]:
        raise InputError(
            f"--expected-accuracy has no value for {listing(lacking)}. Give one for every class, "
            "or one number for all."
        )
    return np.array([stated[k] for k in range(len(names))])


def _by_position(
    option: str,
    given: Any,
    names: Mapping[int, str],
    legend: Legend,
    *,
    may_be_absent: bool = False,
) -> dict[int, float]:
    """The values by each class's position among those that the map has."""
    pairs = [] if given is None else list(given.items())
    by_code = {parse_code(label, lambda: legend.names): value for label, value in pairs}
    if len(by_code) < len(pairs):
        raise InputError(f"{as_flag(option)} has a class twice.")
    if absent := by_code.keys() - names.keys() - set(legend.names if may_be_absent else ()):
        raise InputError(
            f"{as_flag(option)} names {listing(map(legend.name, sorted(absent)))}, of which the "
            f"map has no pixel. Its classes are {listing(names.values(), 12)}."
        )
    return {k: by_code[code] for k, code in enumerate(names) if code in by_code}


def _hidden_class_notes(
    pixels: Column, points: Floats, names: list[str], *, is_simple: bool
) -> Iterator[Note]:
    """Warn if one omission in the largest stratum would move a class's area by much."""
    largest = int(pixels.argmax())
    weight = pixels[largest] / points[largest]
    moves = weight / pixels * (weight > 1) * (np.arange(len(pixels)) != largest)
    if not (rare := [k for k in np.argsort(-moves) if moves[k] > _MOST_OF_A_CLASS_IN_A_POINT]):
        return
    most = moves[rare[0]]
    share = f"{most:.0%} of" if most < 2 else f"{most:,.0f} times"
    where = "the sample" if is_simple else f"the stratum {names[largest]}"
    text = (
        f"The estimated area of {listing(names[k] for k in rare)} will be uncertain, as the points "
        f"are too sparse to find what the map misses. One point of {where} stands for {share} the "
        f"mapped area of {names[rare[0]]}."
    )
    remedy = "If that area matters, plan for it with --target-area."
    yield Note("rare class", text, remedy)
