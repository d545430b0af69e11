"""The table of metrics. Results, outputs and options all take their metrics from it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.spatial import MEASURES

Owner = TypeVar("Owner")


class Metric(NamedTuple):
    """What is known of a metric, besides its formula.

    Attributes:
        title: What it is called in the middle of a sentence.
        needs: The measurement that it follows from: "confusion", "scores" or a spatial measure.
        group: Which table of class metrics shows it.
        pairwise: Whether it needs each pair of classes, and not just the classes' totals.
        better: 1 if more is better, -1 if less is, and 0 if it ranks no maps.
        unit: "share" for a score, "count" for a number of things, or "length".
        also_from: Another measure that gives it too.
    """

    title: str
    per_class: bool = False
    bounds: tuple[float, float] = (0, 1)
    needs: str = "confusion"
    group: str = "main"
    pairwise: bool = False
    better: int = 1
    unit: str = "share"
    also_from: str = ""

    def follows_from(self, measurements: Collection[str]) -> bool:
        return self.needs in measurements or self.also_from in measurements


METRICS: dict[str, Metric] = {}

Needs = str | Collection[str]
WITH_INTERVALS = ("confusion", *MEASURES)
CRITERIA = ("mice", "f1", "balanced_accuracy")  # the metrics whose best threshold is given


def metric(
    title: str = "", **facts: Any
) -> Callable[[Callable[[Owner], Floats]], "cached_property[Floats]"]:
    """Enter a method in `METRICS` under its own name, and make it a cached property."""

    def register(formula: Callable[[Owner], Floats]) -> "cached_property[Floats]":
        METRICS[formula.__name__] = Metric(title or formula.__name__.replace("_", " "), **facts)
        return cached_property(formula)

    return register


def metric_names(
    among: Iterable[str] = METRICS, needs: Needs = "confusion", **facts: Any
) -> list[str]:
    """The metrics that have these facts, in order. By default, those that follow from a matrix."""
    known = (needs,) if isinstance(needs, str) else needs
    found = (name for name in among if name in METRICS and METRICS[name].follows_from(known))
    return [name for name in found if all(getattr(METRICS[name], k) == v for k, v in facts.items())]


@cache
def _names_by_kind(needs: Needs, registered: int) -> list[list[str]]:
    """Overall, and for each class. Modules that are imported later add to `METRICS`."""
    return [metric_names(per_class=per_class, needs=needs) for per_class in (False, True)]


class MetricValues(NamedTuple):
    """Results by name. They share leading axes, and those for each class have one more."""

    overall: dict[str, Column]
    per_class: dict[str, Column]

    @classmethod
    def of(cls, value: Callable[[str], Column], needs: Needs = "confusion") -> Self:
        """A value for each metric that follows from these measurements."""
        groups = _names_by_kind(needs if isinstance(needs, str) else tuple(needs), len(METRICS))
        return cls(*({name: value(name) for name in names} for names in groups))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """These results along a new first axis."""
        groups = zip(*parts, strict=True)
        return cls(
            *({name: np.array([g[name] for g in same]) for name in same[0]} for same in groups)
        )

    @classmethod
    def joined(cls, parts: Iterable[Self], axis: int = 0) -> Self:
        """These results one after another, along an axis that they have."""
        groups = zip(*parts, strict=True)
        return cls(
            *(
                {name: np.concatenate([g[name] for g in same], axis) for name in same[0]}
                for same in groups
            )
        )

    def mapped(self, change: Callable[[Column], Any]) -> Self:
        return type(self)(*({name: change(v) for name, v in group.items()} for group in self))
