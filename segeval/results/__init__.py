"""The one typed result of every analysis. JSON, CSV, tables and pages are all written from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.model.layout import Units, Zone
from segeval.model.legend import folded
from segeval.model.spatial import MEASURES
from segeval.notes import Note, as_texts
from segeval.paths import StrPath
from segeval.stats.jackknife import Method
from segeval.stats.registry import METRICS, metric_names
from segeval.stats.scores import (
    HEADLINES,
    OF_INSTANCES,
    SPATIAL_PER_CLASS,
    ChosenMetric,
    Score,
    Scores,
    has_foreground,
    split_metric,
    split_metrics,
)
from segeval.stats.spatial import needs_a_matrix
from segeval.text import as_flag, distinct

if TYPE_CHECKING:
    from collections.abc import Callable

    from segeval.inputs.records import RunRecord
    from segeval.inputs.spec import Source
    from segeval.model.data import CountData
    from segeval.model.scores import ScoreData
    from segeval.results.series import Series
    from segeval.sampling.interpreters import Agreement
    from segeval.stats.comparison import Standing, Wins
    from segeval.stats.curves import Curve
    from segeval.stats.reproducibility import LevelDeviations, LevelSpread

Kind = Literal[
    "evaluate", "matrix", "compare", "reproducibility", "curves", "estimate", "sample", "change"
]
Keys = Mapping[str, Zone]  # what tells an entry from the others, such as its zone

_OF_THE_FOREGROUND = ("iou", "f1", "precision", "recall", *SPATIAL_PER_CLASS)


class Classes(NamedTuple):
    """The classes of a result. Every array of classes runs parallel to them.

    Attributes:
        colours: Those that the legend gives, by code.
        present: In an estimate, false for a class that only the legend has.
        kind: "class", or "union" if they are unions of classes, whose codes only number them.
    """

    codes: Sequence[int]
    names: Sequence[str]
    colours: Mapping[int, str] = {}
    present: Column | None = None
    kind: str = "class"

    @classmethod
    def of(cls, data: CountData | ScoreData) -> Classes:
        return cls(data.classes, data.names, data.legend.colours)

    @property
    def shown(self) -> Column:
        """The positions of those that tables list."""
        return np.arange(len(self.codes)) if self.present is None else np.flatnonzero(self.present)


class Matrix(NamedTuple):
    """The reference, or the earlier date, is in rows.

    Attributes:
        counts: Pixels or points. A confusion of pixels has a last column for those with no class.
        proportions: The shares of the ground that a sample estimates.
    """

    counts: Column
    hectares: Column | None = None
    proportions: Column | None = None

    def __bool__(self) -> bool:
        return len(self.counts) > 0

    @property
    def shares(self) -> Column:
        """The `proportions` of an estimate."""
        assert self.proportions is not None
        return self.proportions

    @property
    def unclassified(self) -> Column:
        """For each reference class, what was given no class."""
        return np.asarray(self.counts[:, len(self.counts) :].sum(axis=1))


NO_MATRIX = Matrix(np.zeros((0, 0), int))


class Matching(NamedTuple):
    """The objects of all classes that are found, missed and false, at each threshold of IoU."""

    thresholds: Sequence[float]
    found: Column
    missed: Column
    false: Column

    @property
    def accuracy(self) -> Column:
        return np.asarray(self.found / np.maximum(self.found + self.missed + self.false, 1))


class CoverChange(NamedTuple):
    """The estimated gain, loss and net change of each cover of a change map."""

    covers: Sequence[str]
    scores: Scores[Score]


@dataclass(frozen=True)
class Entry:
    """What is known of one map, model or step of change: over all its ground, or in one unit.

    Attributes:
        owner: Whose it is, as `map`, `model`, or `from` and `to`.
        place: The unit, as `zone`, `group`, `image`, `row` and `col`. It is empty for the whole.
        scored: A unit's scored pixels or points.
        account: Every pixel or point of the whole, by why it is or is not scored.
        coverage: The share of those with a label that have a prediction. It is NaN if labels
            beyond the maps were not read.
        method: How its own intervals were made. It is empty if there are none.
        differences: Each metric less the baseline's. The baseline has none.
        runs: The maps that a model is the mean of.
        unscored_classes: For each mean in an estimate, how many mapped classes it lacks.
        strata: Those of a sample, with the points that this map was judged on.
    """

    name: str
    owner: Keys
    classes: Classes
    scores: Scores[Score]
    place: Keys = field(default_factory=dict)
    scored: float | None = None
    account: Mapping[str, int] = field(default_factory=dict)
    coverage: float | None = None
    matrix: Matrix = NO_MATRIX
    tolerant_matrix: Matrix = NO_MATRIX
    matching: Matching | None = None
    method: Method = Method()
    differences: Scores[Score] | None = None
    wins: Wins | None = None
    units: Sequence[Entry] | UnitEntries = ()
    runs: Sequence[str] = ()
    spreads: Sequence[LevelSpread] = ()
    deviations: Sequence[LevelDeviations] = ()
    curves: Sequence[Curve] = ()
    change: CoverChange | None = None
    unscored_classes: Mapping[str, int] = field(default_factory=dict)
    strata: Sequence[Stratum] = ()

    @property
    def uncovered(self) -> float:
        """The share of the labelled pixels or points that have no prediction."""
        return 0 if self.coverage is None or np.isnan(self.coverage) else 1 - self.coverage

    @property
    def has_intervals(self) -> bool:
        return self.method != Method()

    @property
    def unit_name(self) -> str:
        """That of a zone or a group."""
        (name,) = self.place.values()
        return str(name)

    def value(self, metric: ChosenMetric | str) -> float:
        return self.scores[metric].value

    def less(self, base: Entry, metric: ChosenMetric | str) -> Score:
        """A difference from the baseline. A metric with no intervals has the value alone."""
        value = self.value(metric) - base.value(metric)
        tested = self.differences[metric] if self.differences else Score()
        # A difference between counts of objects stays a whole number.
        is_tested = isinstance(value, float) and not math.isnan(tested.value)
        return tested if is_tested else tested._replace(value=value)

    def is_only_a_range(self, metric: str) -> bool:
        """Whether this mean lacks a mapped class, so that its value alone would mislead."""
        lacking = self.unscored_classes.get(metric.removeprefix("tolerant_"), 0)
        return self.method.interval == "adjusted" and lacking > 0


@dataclass(frozen=True)
class UnitEntries:
    """An entry for each unit, made only when it is asked for, since all at once may not fit.

    Attributes:
        scores: With a first axis of units.
    """

    units: Units
    scores: Scores[Score]
    entry: Callable[[int], Entry]

    @property
    def values(self) -> dict[str, Column]:
        """Each metric in each unit, with a last axis of classes if it has one."""
        return self.scores.overall | self.scores.per_class

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, number: int) -> Entry:
        return self.entry(number)

    def __iter__(self) -> Iterator[Entry]:
        return map(self.entry, range(len(self)))


class Ranks(NamedTuple):
    """Maps or models, with the best first, and how each stands against the best in each metric.

    Attributes:
        metrics: The columns. The first is what ranks them.
        rare_classes: The codes of those that a thin mean is tested without.
    """

    metrics: Sequence[ChosenMetric]
    rows: Mapping[str, Sequence[Standing]]
    method: Method
    rare_classes: Sequence[int]


class Check(NamedTuple):
    """One rule of `--fail-if`, applied to one map or model, or to its lead over the `baseline`."""

    rule: str
    name: str
    value: float
    failed: bool
    baseline: str | None = None


class Stratum(NamedTuple):
    name: str
    size: float
    samples: int


class Sample(NamedTuple):
    """The sample that was planned, or that estimates come from. Other results have an empty one.

    Attributes:
        points: What became of each point of an estimate, as columns. `crs` is that of x and y.
        target: What a plan's size was chosen for.
        label_columns: What is left to fill in, in the `output` file of drawn points.
    """

    design: str | None = None
    sampling_unit: str | None = None
    points: Mapping[str, Sequence[object]] = {}
    crs: str | None = None
    target: str | None = None
    seed: int | None = None
    label_columns: Sequence[str] = ()
    output: StrPath | None = None
    interpreters: Agreement | None = None


@dataclass(frozen=True)
class Result:
    """All that one verb says.

    Attributes:
        entries: Each map or, for change, each step between the `dates`. The maps of an
            estimate that has `dates` are those, and are not compared.
        series: Of a change analysis, what is known of three or more dates together.
        sources: The files that it came from, which no output may replace.
        zones: The file of zones, for their outlines.
        record: The files and options of an estimate or a change analysis.
        widths: The distances that the spatial measures used.
        method: How the tests and the models' intervals were made.
        why_no_intervals: The reason, if the maps were to have intervals and have none.
        baseline: The map that the others are compared with. Likewise `baseline_model`.
        scope: What a comparison's tests hold for.
        metric: As the user gave it. Likewise `metrics`.
        average: How each class's score was taken, if the user or the data had a say.
        unions: The same analysis with each union as a class, if there are any.
        levels: The same analysis at each level of the legend that was asked for, by its column.
    """

    kind: Kind
    entries: Sequence[Entry]
    notes: Sequence[str]
    sources: Sequence[str] = ()
    zones: Source | None = None
    record: RunRecord | None = None
    models: Sequence[Entry] = ()
    dates: Sequence[str] = ()
    series: Series | None = None
    sample: Sample = field(default_factory=Sample)
    weight: str | None = None
    widths: Mapping[str, float | list[float]] = field(default_factory=dict)
    method: Method = Method()
    why_no_intervals: str | None = None
    baseline: str | None = None
    baseline_model: str | None = None
    scope: str | None = None
    metric: str | None = None
    metrics: Sequence[str] | None = None
    ranks: Ranks | None = None
    checks: Sequence[Check] = ()
    average: str | None = None
    distance_unit: str | None = None
    has_own_tolerances: bool = False
    of_volumes: bool = False
    of_instances: bool = False
    is_multilabel: bool = False
    unions: Result | None = None
    levels: Mapping[str, Result] = field(default_factory=dict)

    @property
    def first(self) -> Entry:
        """All maps have the same classes, pixels and reference, so the first speaks for those."""
        return self.entries[0]

    @property
    def classes(self) -> Classes:
        return self.first.classes

    @property
    def contenders(self) -> Sequence[Entry]:
        """What is ranked and compared: the models if there are any, and else the maps."""
        return self.models or self.entries

    @property
    def model_of(self) -> dict[str, str]:
        """The model of each map that is a run of one."""
        return {run: model.name for model in self.models for run in model.runs}

    @property
    def models_and_other_maps(self) -> list[Entry]:
        """Each model, and each map that is no run of one."""
        runs = self.model_of
        return [*self.models, *(entry for entry in self.entries if entry.name not in runs)]

    @property
    def base(self) -> Entry:
        """The contender that the others are compared with."""
        name = self.baseline_model or self.baseline
        return next(entry for entry in self.contenders if entry.name == name)

    @property
    def challengers(self) -> list[Entry]:
        return [entry for entry in self.contenders if entry.differences]

    @property
    def settings(self) -> dict[str, object]:
        """Those that apply to this result, by their names in JSON."""
        sample = self.sample
        settings: dict[str, object] = {"design": sample.design, "target": sample.target}
        settings |= {"sampling_unit": sample.sampling_unit, "seed": sample.seed}
        settings |= {"baseline": self.baseline, "weight": self.weight, **self.method.facts}
        settings |= {"scope": self.scope, **self.widths, "baseline_model": self.baseline_model}
        settings |= {"average": self.average, "distance_unit": self.distance_unit}
        settings |= {
            "multilabel": self.is_multilabel or None,
            "instances": self.of_instances or None,
        }
        settings |= {"metric": self.metric, "metrics": self.metrics}
        return {name: value for name, value in settings.items() if value is not None}

    def same_as(self, entry: Entry) -> Entry:
        """The map, model or step here that another result has as this entry."""
        return next(own for own in (*self.entries, *self.models) if own.owner == entry.owner)

    def of_unions(self, entry: Entry) -> Entry:
        assert self.unions is not None
        return self.unions.same_as(entry)

    def metrics_of_no_one_class(self, needs: Sequence[str]) -> list[str] | None:
        """Of the user's `metrics`, those that apply to other classes too, given these measures."""
        if self.metrics is None:
            return None
        chosen = (own.name for own in map(self.parse, self.metrics) if own.position is None)
        return list(metric_names(chosen, tuple(needs)))

    def choice_for_levels(self) -> tuple[str | None, list[str] | None]:
        """The user's `metric` and `metrics`, as far as a level of the legend has them."""
        lead = self.given_metric
        applies = lead and lead.position is None and METRICS[lead.name].needs == "confusion"
        return self.metric if applies else None, self.metrics_of_no_one_class(["confusion"]) or None

    def with_notes(self, notes: Iterable[Note | str]) -> Result:
        return replace(self, notes=as_texts([*self.notes, *notes]))

    def with_choice(self, metric: str | None, metrics: str | Iterable[str] | None) -> Result:
        """Check `--metric` and `--metrics` against this result, and record them in it."""
        listed = None if metrics is None else split_metrics(metrics)
        chosen = replace(self, metric=metric, metrics=listed)
        for each in filter(None, [chosen.given_metric, *map(self.parse, listed or ())]):
            self.check_present(each)
        for_levels = chosen.choice_for_levels() if self.levels else (None, None)
        return replace(
            chosen, levels={k: own.with_choice(*for_levels) for k, own in self.levels.items()}
        )

    def parse(self, text: str) -> ChosenMetric:
        return ChosenMetric.parse(text, self.classes.codes, self.classes.names)

    def with_metric(self, text: str) -> Result:
        """Itself, or its `unions` if the text names a metric of one of those."""
        label = folded(split_metric(text)[1])
        is_class = label in map(folded, self.classes.names)
        if self.unions and not is_class and label in map(folded, self.unions.classes.names):
            return self.unions
        return self

    def single_metric(self, text: str) -> ChosenMetric:
        """The one number of this result that a user named."""
        metric = self.parse(text).of_one_class(self.classes.codes, self.classes.names)
        self.check_present(metric)
        return metric

    def check_present(self, metric: ChosenMetric) -> None:
        if self.is_multilabel and needs_a_matrix(metric.name):
            raise InputError(f"Classes that may overlap have no matrix, and so no {metric.name}.")
        if metric.name in self.first.scores:
            return
        needs = METRICS[metric.name].needs
        remedy = "" if needs == "confusion" else f" Add {as_flag(needs)}."
        if needs in MEASURES:
            remedy += " If you did, leave out --prevalence, and give all saved runs the same flags."
        raise InputError(f"This result has no {metric.name}.{remedy}")

    @property
    def given_metric(self) -> ChosenMetric | None:
        if self.metric is None:
            return None
        return ChosenMetric.to_rank_by(self.metric, self.classes.codes, self.classes.names)

    @property
    def lead_metric(self) -> ChosenMetric:
        """The user's metric. By default a foreground's IoU, or else MICE where it is defined.

        Volumes go by Dice, as their field does, and so does what has no MICE or is not pooled.
        Instances go by panoptic quality.
        """
        usual = [name for name in ("mice", "accuracy") if math.isfinite(self.first.value(name))]
        usual = ["mean_f1"] if self.goes_by_dice else usual
        defaults = [*self._leading_metrics, *map(ChosenMetric, [*usual, "mean_auprc"])]
        return self.given_metric or defaults[0]

    @property
    def goes_by_dice(self) -> bool:
        return self.of_volumes or self.is_multilabel or self.average == "images"

    @property
    def overlap(self) -> str:
        """The class metric that stands for a class's score where there is room for one."""
        if self._has_instances:
            return "panoptic_quality"
        return "f1" if self.goes_by_dice else "iou"

    @property
    def headlines(self) -> list[str]:
        """The overall metrics that lead this result's tables by default."""
        return self.suited(HEADLINES)

    def suited(self, usual: Iterable[str]) -> list[str]:
        """Those of these overall metrics that it has, with Dice first if it goes by that."""
        names = [name for name in usual if name in self.first.scores.overall]
        if "mean_iou" in names and self._has_instances:
            of_pixels = ("mice",) if has_foreground(self.classes.codes) else ("mean_iou", "mice")
            others = [
                name for name in names if name in METRICS and METRICS[name].needs != "confusion"
            ]
            defined = (name for name in of_pixels if math.isfinite(self.first.value(name)))
            return list(distinct([*OF_INSTANCES, *others, *defined]))
        if not (self.goes_by_dice and "mean_iou" in names):
            return names
        means = [name for name in names if name.startswith("mean_")]
        # Nearly all of a scan is background, so its accuracy says nothing.
        others = [] if self.is_multilabel else ["mice"] if self.of_volumes else names
        return list(distinct(["mean_f1", *means, *others]))

    def shown_metrics(self, usual: Iterable[str]) -> list[ChosenMetric]:
        """The single numbers that a table shows: the `usual` ones, unless the user chose others."""
        if self.metrics is None:
            present = map(ChosenMetric, self.suited(usual))
            rest = [*self._leading_metrics, *present]
        else:
            rest = [own for own in map(self.parse, self.metrics) if not own.is_of_each_class]
        return list(distinct(filter(None, [self.given_metric, *rest])))

    def shown_class_metrics(self, usual: Iterable[str]) -> list[str]:
        """The metrics that tables show for each class."""
        if self.metrics is not None:
            chosen = map(self.parse, self.metrics)
            return list(distinct(own.name for own in chosen if own.is_of_each_class))
        names = [name for name in usual if name in self.first.scores.per_class]
        if (given := self.given_metric) and given.position is not None:
            names.append(given.name)
        return list(distinct(names))

    @property
    def _has_instances(self) -> bool:
        return self.of_instances and "objects_found" in self.first.scores

    @property
    def _leading_metrics(self) -> list[ChosenMetric]:
        """Those of instances, and those of the foreground of binary masks."""
        means = [ChosenMetric(name) for name in OF_INSTANCES if self._has_instances]
        per_class = self.first.scores.per_class
        are_masks = "iou" in per_class and self.kind != "estimate"
        if not (are_masks and has_foreground(self.classes.codes) and per_class["prevalence"][1]):
            return means
        names = ["iou"] if means else distinct([self.overlap, *_OF_THE_FOREGROUND])
        return [*means, *(ChosenMetric(name, 1) for name in names if name in per_class)]
