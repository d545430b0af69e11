"""The one shape of a result's numbers, and the choice of metrics among them."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, check_choice
from segeval.model.data import CountData
from segeval.model.legend import Legend, class_position, code_for_name, folded
from segeval.stats.formulas import Formulas
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.stats.spatial import MEASURE
from segeval.text import distinct

Record = TypeVar("Record", covariant=True)
# The few that lead a table, and those whose spread and differences are shown, in their order.
_SPATIAL = tuple(name for measure in MEASURE.values() for name in measure.headlines)
SPATIAL_PER_CLASS = distinct(name for measure in MEASURE.values() for name in measure.of_classes)
HEADLINES = ("mice", "balanced_accuracy", "mean_auprc", "accuracy", "mean_iou", *_SPATIAL)
MAIN_OVERALL = (
    "mice",
    "balanced_accuracy",
    "accuracy",
    "mean_iou",
    "mean_f1",
    "mean_auprc",
    *_SPATIAL,
)
MAIN_PER_CLASS = (
    "precision_ice",
    "recall_ice",
    "precision",
    "recall",
    "f1",
    "iou",
    "auprc",
    *SPATIAL_PER_CLASS,
)
OF_INSTANCES = ("mean_panoptic_quality", "mean_object_f1", "mean_object_accuracy_50_95")
COMPARED_PER_CLASS = ("iou", *(name for measure in MEASURE.values() for name in measure.compared))
_SPELLINGS = {
    "dice": "f1",
    "mean_dice": "mean_f1",
    "miou": "mean_iou",
    "jaccard": "iou",
    "overall_accuracy": "accuracy",
    "users_accuracy": "precision",
    "producers_accuracy": "recall",
    "quantity_disagreement": "quantity",
    "allocation_disagreement": "allocation",
}


class Score(NamedTuple):
    """A number with its uncertainty, whether that comes from blocks, points or runs.

    What is not known is NaN.

    Attributes:
        se: The standard error.
        low: With `high`, the ends of the interval.
        p: The p-value of a difference.
        sd: The standard deviation between the runs of a model.
        thin: Whether it rests on so few blocks or points that a symmetric interval would mislead.
    """

    value: float = nan
    se: float = nan
    low: float = nan
    high: float = nan
    p: float = nan
    sd: float = nan
    thin: bool = False


@dataclass(frozen=True)
class Scores(Generic[Record]):
    """Metrics with their statistics. `scores[metric]` gives those of one as a `record`.

    Attributes:
        by_statistic: The first has every metric. Others may lack some, as AUPRC has no interval.
            The arrays may have a first axis of units, from which `at` picks one.
    """

    record: Callable[..., Record]
    by_statistic: Mapping[str, MetricValues]

    @staticmethod
    def of(values: MetricValues) -> Scores[Score]:
        """Values with no uncertainty."""
        return Scores(Score, {"value": values})

    @staticmethod
    def along(
        record: Callable[..., Record],
        statistics: Sequence[str],
        values: MetricValues,
        axis: int = 0,
    ) -> Scores[Record]:
        """From arrays of floats that have these statistics along an axis."""

        def of(position: int, statistic: str) -> MetricValues:
            own = values.mapped(lambda array: array.take(position, axis))
            if statistic == "thin":
                return own.mapped(lambda marks: marks > 0)
            return own.mapped(lambda used: used.astype(int)) if statistic == "used" else own

        return Scores(record, {name: of(n, name) for n, name in enumerate(statistics)})

    @property
    def values(self) -> MetricValues:
        return next(iter(self.by_statistic.values()))

    @property
    def overall(self) -> dict[str, Column]:
        return self.values.overall

    @property
    def per_class(self) -> dict[str, Column]:
        return self.values.per_class

    def __contains__(self, name: str) -> bool:
        return name in self.overall or name in self.per_class

    def __getitem__(self, metric: ChosenMetric | str) -> Record:
        name, position = (metric, None) if isinstance(metric, str) else metric
        index = () if position is None else position
        found = self.statistics(name).items()
        return self.record(**{key: np.asarray(array).item(index) for key, array in found})

    def of_classes(self, name: str) -> list[Record]:
        return [self[ChosenMetric(name, k)] for k in range(len(self.per_class[name]))]

    def statistics(self, name: str) -> dict[str, Column]:
        """Those that this metric has. If it is of each class, each has a last axis of classes."""
        return {
            statistic: group[name]
            for statistic, values in self.by_statistic.items()
            for group in values
            if name in group
        }

    def has_interval(self, name: str) -> bool:
        return "low" in self.statistics(name)

    def at(self, unit: int) -> Scores[Record]:
        by_statistic = self.by_statistic.items()
        picked = {name: own.mapped(lambda array: array[unit]) for name, own in by_statistic}
        return Scores(self.record, picked)

    def with_values(self, values: MetricValues) -> Scores[Record]:
        """The same uncertainty, beside values that may be of more metrics."""
        return replace(self, by_statistic={**self.by_statistic, "value": values})

    def stacked(self, statistics: Sequence[str], axis: int = 0) -> MetricValues:
        """The reverse of `along`. A statistic that a metric lacks is NaN."""

        def of(name: str, values: Column) -> Column:
            own, unknown = self.statistics(name), np.full(np.shape(values), nan)
            return np.stack([own.get(each, unknown) for each in statistics], axis, dtype=float)

        return MetricValues(*({name: of(name, own[name]) for name in own} for own in self.values))


class ChosenMetric(NamedTuple):
    """An overall metric, or a class metric with the position of its class."""

    name: str
    position: int | None = None

    @classmethod
    def of(cls, data: CountData, name: str, label: int | str | None = None) -> ChosenMetric:
        """Check a user's choice of a metric that can be had for each unit."""
        check_choice(
            "metric",
            name,
            *metric_names(needs=("confusion", *data.spatial.measures), pairwise=False),
        )
        if METRICS[name].per_class and label is None:
            raise InputError(f"{name} is of one class. Name it with label=.")
        if not METRICS[name].per_class and label is not None:
            raise InputError(f"{name} is of all classes together. Drop label=, or change metric=.")
        position = None if label is None else class_position(data.classes, data.legend, label)
        return cls(name, position)

    @classmethod
    def parse(cls, text: str, classes: Sequence[int], names: Sequence[str]) -> ChosenMetric:
        """From `mice`, or from `iou:Car` with a class's name or code. A bare `iou` has no class."""
        name, label = split_metric(text)
        if not label:
            return cls(name)
        by_code = dict(zip(classes, names, strict=True))
        is_code = label in map(str, classes) and code_for_name(by_code, label) is None
        return cls(
            name, class_position((*classes,), Legend(by_code), int(label) if is_code else label)
        )

    @classmethod
    def to_rank_by(cls, text: str, classes: Sequence[int], names: Sequence[str]) -> ChosenMetric:
        """As `parse`, but it must be one number by which maps and units are better or worse."""
        check_ranks(text)
        return cls.parse(text, classes, names).of_one_class(classes, names)

    def of_one_class(self, classes: Sequence[int], names: Sequence[str]) -> ChosenMetric:
        """A class metric with no class is that of the foreground, if there is one."""
        if not self.is_of_each_class:
            return self
        if has_foreground(classes) or len(classes) == 1:
            return self._replace(position=len(classes) - 1)
        mean = f", or take mean_{self.name}" if f"mean_{self.name}" in METRICS else ""
        raise InputError(f"{self.name} is of one class. Write {self.name}:{names[-1]}{mean}.")

    @property
    def is_of_each_class(self) -> bool:
        return METRICS[self.name].per_class and self.position is None

    def label(self, classes: Sequence[int]) -> str:
        """What JSON calls it. A class goes by its code, since names need not be distinct."""
        return self.name if self.position is None else f"{self.name}:{classes[self.position]}"

    def values(self, source: Formulas | Mapping[str, Floats]) -> Floats:
        values = source[self.name]
        return values if self.position is None else values[..., self.position]

    def worst_first(self, source: Formulas | Mapping[str, Floats], pixels: Column) -> Column:
        """The order of units. Of equals the larger comes first, and what is undefined last."""
        if self.position is not None and METRICS[self.name].needs != "scores":
            pixels = pixels * source["prevalence"][:, self.position]
        return np.lexsort((-pixels, self.values(source) * METRICS[self.name].better))


def has_foreground(classes: Sequence[int]) -> bool:
    """Whether these are the classes of binary masks: 0, and one other."""
    return len(classes) == 2 and classes[0] == 0


def split_metric(text: str) -> tuple[str, str]:
    """The name of a known metric, and what follows its colon."""
    typed, _, label = str(text).partition(":")
    name = folded(typed.replace("-", " ")).replace(" ", "_")
    name = _SPELLINGS.get(name, name)
    if name not in METRICS:
        if name.endswith("_over_images"):
            raise InputError(
                f"{name} cannot be chosen. Choose {name.removesuffix('_over_images')}, and add "
                "--average images for means over images."
            )
        near = difflib.get_close_matches(name, [*METRICS, *_SPELLINGS], cutoff=0.7)
        guess = f" Did you mean {' or '.join(near)}?" if near else ""
        overall, of_a_class = (
            ", ".join(own for own, facts in METRICS.items() if facts.per_class == per_class)
            for per_class in (False, True)
        )
        listed = f" Those of a whole map are {overall}. Those of a class are {of_a_class}."
        raise InputError(f"There is no metric '{typed}'.{guess or listed}")
    if label and not METRICS[name].per_class:
        raise InputError(f"{name} is of all classes together, so it takes no ':{label}'.")
    return name, label.strip()


def check_ranks(text: str) -> None:
    name, _ = split_metric(text)
    if not METRICS[name].better:
        raise InputError(f"--metric cannot be {name}, which does not say that a map is better.")


def split_metrics(metrics: str | Iterable[str]) -> list[str]:
    """The items of a list, or of text with commas. A class's name may hold a comma too."""
    if not isinstance(metrics, str):
        return list(metrics)
    items: list[str] = []
    for piece in metrics.split(","):
        try:
            split_metric(piece)
            items.append(piece.strip())
        except InputError:
            if not (items and ":" in items[-1]):
                raise
            items[-1] += f",{piece}"
    return items
