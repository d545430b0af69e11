"""From what a user asks of a sample, and the sizes of the map's classes, to a plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import parse_code
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.options.sampling import ByClass, Goal
from segeval.sampling.allocation import MOST_POINTS, Planner, expected_shares
from segeval.text import as_flag, listing

_USUAL_SE, _USUAL_ACCURACY, _USUAL_MINIMUM = 0.01, 0.8, 50
_MOST_OF_A_CLASS_IN_A_POINT = 0.1


def check_goal(goal: Goal) -> None:
    def given(*names: str) -> list[str]:
        return [as_flag(name) for name in names if goal.get(name) is not None]

    if len(goals := given("size", "target_se", "target_area")) > 1:
        raise InputError(f"{listing(goals)} each set the size, so give only one.")
    if goal["design"] == "simple" and (idle := given("allocation", "min_per_stratum")):
        raise InputError(f"A simple random sample has no strata, so drop {listing(idle)}.")
    if given("expected_share") and not given("target_area"):
        raise InputError("--expected-share goes with --target-area.")
    for name in ("target_area", "expected_share"):
        if given(name) and not hasattr(goal.get(name), "items"):
            raise InputError(f"{as_flag(name)} takes a class and a number, as in Forest=0.1.")
    if goal["target_area"] is not None and len(goal["target_area"]) != 1:
        raise InputError("--target-area takes one class. Plan for each, and draw the largest.")
    if (size := goal["size"]) and size > MOST_POINTS:
        raise InputError(f"A sample may have up to {MOST_POINTS:,} points, not {size:,}.")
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


def plan_sample(goal: Goal, pixels: Mapping[int, int], legend: Legend) -> SamplePlan:
    """`pixels` has the size of each class that the map has."""
    sizes, is_simple = np.array(list(pixels.values())), goal["design"] == "simple"
    shares, names = sizes / sizes.sum(), {code: legend.name(code) for code in pixels}
    quantile = NormalDist().inv_cdf((1 + goal["confidence"]) / 2)
    accuracy = _expected_accuracy(goal["expected_accuracy"], names, legend)

    def planner(guesses: Floats) -> Planner:
        if is_simple:
            return Planner(sizes.sum(keepdims=True), np.array([shares @ guesses]))
        minimum = goal["min_per_stratum"] or _USUAL_MINIMUM
        return Planner(sizes, guesses, goal["allocation"] or "neyman", minimum)

    by_class = [expected_shares(shares, accuracy, k) for k in range(len(sizes))]
    target, guesses, target_se = "accuracy", accuracy, goal["target_se"] or _USUAL_SE
    if goal["target_area"] is not None:
        ((label, margin),) = _by_position("target_area", goal["target_area"], names, legend).items()
        target, guesses = f"area of {list(names.values())[label]}", by_class[label]
        stated = _by_position("expected_share", goal["expected_share"], names, legend)
        for k, share in stated.items():
            guesses[k] = share
        if not 0 < shares @ guesses < 1:
            raise InputError("--expected-share leaves no area to estimate.")
        target_se = margin * (shares @ guesses) / quantile
    chosen = planner(guesses)
    points = chosen.allocate(goal["size"] or chosen.size_for(target_se))

    in_class = points * shares if is_simple else points
    area_se = [planner(own).standard_error(points) / (shares @ own) for own in by_class]
    precision_se = np.sqrt(accuracy * (1 - accuracy) / in_class)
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
        formula_size=None if goal["size"] else chosen.formula_size(target_se),
        per_class=per_class,
        notes=list(_hidden_class_notes(sizes, in_class, list(names.values()), is_simple=is_simple)),
    )


def _expected_accuracy(
    given: float | ByClass | None, names: Mapping[int, str], legend: Legend
) -> Floats:
    if not hasattr(given, "items"):
        return np.full(len(names), given or _USUAL_ACCURACY, float)
    stated = _by_position("expected_accuracy", given, names, legend, may_be_absent=True)
    if lacking := [name for k, name in enumerate(names.values()) if k not in stated]:
        raise InputError(f"--expected-accuracy has no value for {listing(lacking)}.")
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
        f"What the map misses of {listing(names[k] for k in rare)} could hide between the points. "
        f"One point of {where} stands for {share} the mapped area of {names[rare[0]]}."
    )
    remedy = "If that area matters, plan for it with --target-area."
    yield Note("rare class", text, remedy)
