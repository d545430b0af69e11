"""From counts to a `Result`. The command and the public functions share this one analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from segeval.errors import InputError, positive_integers
from segeval.model.data import CountData
from segeval.model.layout import SUBSETS, Units
from segeval.model.markers import coverage
from segeval.model.provenance import has_unread_labels, input_paths
from segeval.model.scores import ScoreData
from segeval.model.spatial import THRESHOLDS
from segeval.model.unions import of_unions
from segeval.notes import Note, as_texts
from segeval.options import changed, filled
from segeval.options.analysis import AnalysisOptions, By, IntervalKind, Weight
from segeval.results import NO_MATRIX, Classes, Entry, Matching, Matrix, Ranks, Result, UnitEntries
from segeval.stats.comparison import SCOPE_OF_MAPS, Comparison, Subsets, rare_classes, standings
from segeval.stats.curves import Ranking, curve_notes, pooled_curves, scores_by_unit
from segeval.stats.diagnosis import diagnose, rescaling_notes, unit_notes
from segeval.stats.jackknife import Blocks, Method
from segeval.stats.jackknife.intervals import Jackknife, stacked_values
from segeval.stats.jackknife.models import (
    DIFFERENCE_STATISTICS,
    MODEL_STATISTICS,
    Model,
    RunsByModel,
    find_runs,
    model_notes,
)
from segeval.stats.metrics import metric_values, over_images, weight_for
from segeval.stats.proportions import MEANS, STATISTICS
from segeval.stats.registry import METRICS, MetricValues
from segeval.stats.scores import (
    HEADLINES,
    ChosenMetric,
    Score,
    Scores,
    has_foreground,
    split_metric,
)
from segeval.stats.spatial import matches_by_threshold, needs_a_matrix
from segeval.stats.sums import SpatialRows
from segeval.text import distinct

if TYPE_CHECKING:
    from segeval.stats.reproducibility import Reproducibility

MOST_CLASSES_UNASKED = 40

_RESCALED = Note(
    "rescaled",
    "The metrics are rescaled to the class shares of --prevalence. The matrix is as counted, and "
    "there are no intervals and no AUPRC.",
)
_MATRIX_ONLY = Note(
    "levels of the matrix",
    "At the legend's levels there are no boundary, object, distance or AUPRC scores.",
    "To get those, recode the reference and the map to that level, and run again.",
)


@dataclass(frozen=True)
class Analysis:
    """Counts under some options. Its results share what they have in common, such as the blocks."""

    data: CountData
    options: AnalysisOptions

    @classmethod
    def of(cls, data: CountData, options: Mapping[str, object]) -> Analysis:
        """Under those of these options that are for an analysis, and defaults for the rest."""
        own = filled(AnalysisOptions, options)
        if isinstance(own["extents"], Iterable):
            own["extents"] = tuple(own["extents"]) or None
        return cls(data.averaged(own["average"]), own)

    def as_counted(self) -> Analysis:
        """The same at the classes' own shares, as layers and reports always are."""
        if self.options["prevalence"] is None:
            return self
        return Analysis.of(self.data, {**self.options, "prevalence": None})

    def check_options(self) -> None:
        """Refuse now what only a later result would, such as a report after other files."""
        layout, options = self.data.layout, self.options
        if options["baseline"] is not None:
            self._comparison_of_maps()
        if options["block"] is not None:
            Blocks.choose(self.data, options["block"])
        if options["by"] is not None:
            layout.units(options["by"])
        if options["extents"] is not None:
            for extent in positive_integers("--extents", options["extents"]):
                layout.units("tile", extent)

    def evaluation(self, by: By | None = None) -> Result:
        """Each map's metrics with their intervals, and those of any units."""
        result = self._with_intervals(self._pooled)
        if not (self.data.runs or by or self.runs) and len(self.data.maps) == 1:
            result = replace(result, kind="matrix")
        result = self._ranked(self._with_models(self._with_units(result, by, compared=False)))
        return self._with_regrouped(result, lambda own: own.evaluation(by))

    def comparison(self, by: By | None = None) -> Result:
        """Each map's and each model's metrics less the baseline's."""
        result = self._with_differences(replace(self._pooled, kind="compare"))
        if by is not None:
            result = self._with_units(result, by, compared=True)
        result = self._ranked(self._with_models(result, compared=True))
        return self._with_regrouped(result, lambda own: own.comparison(by))

    def everything(self, by: By | None = None) -> Result:
        """The evaluation, with the differences too if there is anything to compare."""
        if len(self.data.maps) == 1 and self.options["baseline"] is None:
            return self.evaluation(by)
        result = self._with_differences(self._with_intervals(self._pooled))
        result = self._with_units(result, by, compared=True)
        result = self._ranked(self._with_models(result, compared=len(self.runs) > 1))
        return self._with_regrouped(result, lambda own: own.everything(by))

    def ranking(self) -> Result:
        """Only the pooled metrics and the leaderboard."""
        result = self._ranked(self._with_models(self._pooled))
        return self._with_regrouped(result, lambda own: own.ranking())

    def spread(self, grains: Iterable[int] | int | None = None) -> Result:
        """How each metric varies from place to place, at these grains or at all."""
        found, data = self.reproducibility, self.data
        at = [
            data.grains.index(grain)
            for grain in positive_integers("--grains", grains or data.grains)
        ]
        entries = [
            replace(entry, spreads=[level for grain in at for level in found.spreads[map, grain]])
            for map, entry in enumerate(self._pooled.entries)
        ]
        method = Method(self.options["confidence"], interval=self.options["interval"])
        result = replace(self._pooled, kind="reproducibility", entries=entries, method=method)
        result = replace(result, metric=self._metric_of_places)
        result = self._with_models(result.with_notes(found.notes))
        models = [
            replace(own, deviations=[each for n in at for each in found.deviations[own.name, n]])
            for own in result.models
        ]
        return replace(result, models=models)

    @cached_property
    def _of_unions(self) -> Analysis | None:
        """Of the user's choice of metrics, those of no one class apply to unions too."""
        if (data := of_unions(self.data)) is None:
            return None
        metrics = self._pooled.metrics_of_no_one_class(["confusion", *data.spatial.measures])
        if metrics is not None:
            metrics = [name for name in metrics if not needs_a_matrix(name)] or ["mean_f1"]
        return self._of_regrouped(data, None, metrics)

    @cached_property
    def levels(self) -> dict[str, Analysis]:
        """That of each level of the legend that was asked for."""
        if self.options["legend_level"] is None:
            return {}
        from segeval.formats.legends.levels import load_levels

        if self.options["prevalence"] is not None:
            raise InputError("--prevalence does not go with --legend-level. Drop one of them.")
        choice = self._pooled.choice_for_levels()
        return {
            level.name: self._of_regrouped(level.of_counts(self.data), *choice)
            for level in load_levels(self.data.legend, self.options["legend_level"])
        }

    def _of_regrouped(
        self, data: CountData, metric: str | None, metrics: list[str] | None
    ) -> Analysis:
        own = {"metric": metric, "metrics": metrics, "weight": self.weight, "legend_level": None}
        return Analysis.of(data, {**self.options, **own})

    @cached_property
    def weight(self) -> Weight:
        return weight_for(self.data, self.options["weight"])

    @cached_property
    def jackknife(self) -> Jackknife:
        return Jackknife.of(self.data, self.options)

    @cached_property
    def runs(self) -> RunsByModel:
        models = self.options["models"]
        return {} if models is None else find_runs(self.data, models)

    @cached_property
    def reproducibility(self) -> Reproducibility:
        from segeval.stats.reproducibility import analyse

        options = self.options.copy()
        options["metric"] = self._metric_of_places
        return analyse(self.data, options)

    @property
    def _metric_of_places(self) -> str | None:
        """The user's. Without one, places go by MICE, unless Dice or objects lead the result."""
        pooled = self._pooled
        lead = (
            pooled.lead_metric.label(self.data.classes)
            if pooled.goes_by_dice or pooled.of_instances
            else None
        )
        return self.options["metric"] or lead

    def _comparison_of_maps(self) -> Comparison:
        baseline = self.options["baseline"]
        if self.runs and (baseline is None or baseline in self.runs):
            baseline = self.data.maps[self.runs[baseline or next(iter(self.runs))][0]]
        return Comparison.of(self.jackknife, {}, baseline)

    @cached_property
    def _pooled(self) -> Result:
        """Only the pooled metrics and the notes, with which every result starts."""
        data, prevalence = self.data, self.options["prevalence"]
        entries = [self._pooled_entry(map) for map in range(len(data.maps))]
        notes = [*data.all_notes, *diagnose(data, self.weight), *rescaling_notes(data, prevalence)]
        for scores in data.scores.values():
            notes += curve_notes(scores, Ranking.of(scores).values())
        if (grain := data.grains[0]) != 1:
            text = (
                f"These results are at grain {grain}: each {grain} × {grain} pixels count as one."
            )
            notes.append(Note("coarse grain", text))
        sources = list(input_paths(data.all_runs))
        result = Result(
            "evaluate",
            entries,
            as_texts(notes),
            sources,
            weight=self.weight,
            widths=data.widths,
            average=data.stated_average,
            distance_unit=data.distance_unit,
            has_own_tolerances=bool(data.legend.tolerances),
            of_volumes=data.layout.has_volumes,
            of_instances=data.spatial.of_instances,
            is_multilabel=data.is_multilabel,
        )
        label = split_metric(self.options["metric"] or "mice")[1]
        if label in data.legend.unions and label not in data.names:
            raise InputError(
                f"--metric takes a class, and '{label}' is a union. Unions are ranked and tested "
                "in tables of their own, and --fail-if takes them."
            )
        return result.with_choice(self.options["metric"], self.options["metrics"])

    def _pooled_entry(self, map: int) -> Entry:
        data, values = self.data, self._measured(map)
        del values.overall["scored"]  # the account has it
        is_tolerant = "tolerant_accuracy" in values.overall
        return Entry(
            data.maps[map],
            {"map": data.maps[map]},
            Classes.of(data)._replace(kind="union" if data.are_unions else "class"),
            Scores.of(values),
            account=data.pixels,
            coverage=np.nan if has_unread_labels(data.runs) else coverage(data.pixels),
            matrix=_matrix_of(data, map),
            tolerant_matrix=_matrix_of(data.as_tolerant(), map) if is_tolerant else NO_MATRIX,
            matching=_matching_of(data, map) if "objects_found" in values.per_class else None,
        )

    def _measured(self, map: int, units: Units | None = None) -> MetricValues:
        prevalence = self.options["prevalence"]
        return metric_values(self.data, map, 0, units, weight=self.weight, prevalence=prevalence)

    @property
    def _can_test(self) -> bool:
        return self.jackknife.blocks.enough and self.options["prevalence"] is None

    def _with_intervals(self, result: Result) -> Result:
        jackknife = self.jackknife
        if self.options["prevalence"] is not None:
            return replace(result, why_no_intervals="There are no intervals at other class shares.")
        if not self._can_test:
            return replace(result, why_no_intervals="".join(as_texts(jackknife.blocks.notes())))
        values = stacked_values([jackknife.intervals(map) for map in range(len(result.entries))])
        found, entries = Scores.along(Score, STATISTICS, values, axis=1), []
        for map, entry in enumerate(result.entries):
            scores = found.at(map).with_values(entry.scores.values)
            entries.append(replace(entry, scores=scores, method=jackknife.method))
        return replace(result, entries=entries)

    def _notes_on_intervals(self) -> list[Note]:
        if self.options["prevalence"] is not None:
            return [_RESCALED]
        # A scene in a few files would have had intervals as one file, so that deserves a note too.
        is_in_files = sum(image.grid.crs is not None for image in self.data.layout.images) > 1
        were_asked_for = self.options["block"] is not None or changed(IntervalKind, self.options)
        return self.jackknife.notes() if were_asked_for or is_in_files or self._can_test else []

    def _with_differences(self, result: Result) -> Result:
        comparison, entries = self._comparison_of_maps(), list(result.entries)
        differences, gains = comparison.differences(), comparison.block_gains()
        scores = Scores.along(Score, DIFFERENCE_STATISTICS, differences, axis=1)
        for number, name in enumerate(comparison.others):
            map = self.data.maps.index(name)
            wins = None if self.data.is_multilabel else comparison.wins(gains[number])
            entries[map] = replace(entries[map], differences=scores.at(number), wins=wins)
        return replace(
            result,
            entries=entries,
            baseline=comparison.base,
            method=self.jackknife.method,
            scope=None if self.runs else SCOPE_OF_MAPS,
        ).with_notes(self.jackknife.notes())

    def _with_units(self, result: Result, by: By | None, *, compared: bool) -> Result:
        if by is None:
            return result.with_notes(self._notes_on_intervals())
        units, block = self.data.layout.units(by), self.options["block"]
        has_blocks = by in SUBSETS and self.options["prevalence"] is None
        subsets = Subsets.of(self.jackknife, by) if has_blocks else None
        gaps = self._comparison_of_maps().by_unit(units, subsets) if compared else {}
        entries = []
        for map, entry in enumerate(result.entries):
            own = self._unit_entries(entry, map, units, subsets, gaps.get(entry.name))
            if by == "image" and result.kind != "compare":
                overall, per_class = entry.scores.values
                values = MetricValues(overall | over_images(own.scores.values), per_class)
                entry = replace(entry, scores=entry.scores.with_values(values))
            entries.append(replace(entry, units=own))
        notes = [*unit_notes(self.data, units, self.options["prevalence"])]
        if subsets and self._can_test and block != by:
            notes += subsets.notes()
        return replace(result, entries=entries).with_notes(notes + self._notes_on_intervals())

    def _unit_entries(
        self,
        whole: Entry,
        map: int,
        units: Units,
        subsets: Subsets | None,
        differences: Scores[Score] | None,
    ) -> UnitEntries:
        values = self._measured(map, units)
        scores = Scores.of(values)
        if subsets and any(subsets.jackknives):
            found = Scores.along(Score, STATISTICS, subsets.intervals(map, 0), axis=1)
            scores = found.with_values(values)

        entry = partial(self._unit_entry, whole, map, units, subsets, scores, differences)
        return UnitEntries(units, scores, entry)

    def _unit_entry(
        self,
        whole: Entry,
        map: int,
        units: Units,
        subsets: Subsets | None,
        scores: Scores[Score],
        differences: Scores[Score] | None,
        number: int,
    ) -> Entry:
        """A zone or a group has its matrix and, if it has enough blocks, its intervals."""
        jackknife = subsets.jackknives[number] if subsets else None
        matrix = NO_MATRIX
        if units.by in SUBSETS:
            within = jackknife.data if jackknife else self.data.within(units.by, number)
            matrix = _matrix_of(within, map)
        return replace(
            _unit_entry(whole, units, scores if jackknife else Scores.of(scores.values), number),
            matrix=matrix,
            method=jackknife.method if jackknife else Method(),
            differences=differences.at(number) if differences else None,
        )

    def _with_models(self, result: Result, *, compared: bool = False) -> Result:
        """Add each model's mean, spread and interval, and perhaps its lead over the baseline."""
        if not self.runs:
            return result
        differences = {}
        if compared:
            comparison = Comparison.of(self.jackknife, self.runs, self.options["baseline"])
            gaps = Scores.along(Score, DIFFERENCE_STATISTICS, comparison.differences(), axis=1)
            differences = {name: gaps.at(number) for number, name in enumerate(comparison.others)}
            result = replace(result, baseline_model=comparison.base)
        models = [
            Entry(
                name,
                {"model": name},
                result.classes,
                Scores.along(Score, MODEL_STATISTICS, Model.of(self.jackknife, runs).values()),
                differences=differences.get(name),
                runs=[self.data.maps[map] for map in runs],
            )
            for name, runs in self.runs.items()
        ]
        notes = [*self.jackknife.notes(), *model_notes(self.data, self.runs)]
        return replace(result, models=models, method=self.jackknife.method).with_notes(notes)

    def _with_regrouped(self, result: Result, analyse: Callable[[Analysis], Result]) -> Result:
        """Add the same analysis of any unions, and of any levels of the legend."""
        levels = {name: analyse(own) for name, own in self.levels.items()}
        unions = analyse(self._of_unions) if self._of_unions else None
        result = replace(result, unions=unions, levels=levels)
        has_more = self.data.spatial.measures or self.data.scores
        return result.with_notes([_MATRIX_ONLY] if levels and has_more else [])

    def _ranked(self, result: Result) -> Result:
        return replace(result, ranks=self._ranks)

    @cached_property
    def _ranks(self) -> Ranks | None:
        """The leaderboard of the models or else of the maps, if there are several."""
        runs = self.runs or {name: [map] for map, name in enumerate(self.data.maps)}
        if len(runs) < 2:
            return None
        every = _leaderboard_columns(self._pooled)
        by_map = np.array([[entry.value(m) for entry in self._pooled.entries] for m in every])
        values = np.column_stack([by_map[:, own].mean(axis=1) for own in runs.values()])
        shown = [n for n in range(len(every)) if n == 0 or np.isfinite(values[n]).any()]
        columns = [every[n] for n in shown]
        models = [Model.of(self.jackknife, own) for own in runs.values() if self._can_test]
        table, names = standings(columns, values[shown], models), list(runs)
        order = np.argsort(-values[0] * METRICS[columns[0].name].better, kind="stable")
        rows = {names[n]: [column[n] for column in table] for n in order}
        rare = list(compress(self.data.classes, rare_classes(models[0]))) if models else []
        return Ranks(columns, rows, self.jackknife.method, rare)


def ranked_class_metrics(result: Result) -> list[str]:
    """The metrics that have a column for each class in the leaderboard."""
    codes, lead = result.classes.codes, result.lead_metric
    if result.metrics is not None:
        return result.shown_class_metrics(())
    if result.classes.kind == "union":
        return result.shown_class_metrics(("f1", "hd95"))
    if has_foreground(codes) or len(codes) > MOST_CLASSES_UNASKED:
        return []
    return [MEANS.get(lead.name, result.overlap) if lead.position is None else lead.name]


def _leaderboard_columns(result: Result) -> tuple[ChosenMetric, ...]:
    positions = [
        k
        for k, code in enumerate(result.classes.codes)
        if code or not (result.of_volumes or result.of_instances)
    ]
    by_class = (ChosenMetric(name, k) for name in ranked_class_metrics(result) for k in positions)
    if result.classes.kind == "union":
        return distinct([ChosenMetric("mean_f1"), *by_class])
    return distinct([result.lead_metric, *result.shown_metrics(HEADLINES), *by_class])


def curves_result(data: ScoreData, by: By | None = None) -> Result:
    """Precision-recall curves with their areas, and the areas in any units."""
    values, curves, of_curves = pooled_curves(data)
    del values.overall["scored"]  # the account has it
    entry = Entry(
        data.name,
        {"map": data.name},
        Classes.of(data),
        Scores.of(values),
        account=data.pixels,
        curves=[curve.thinned() for curve in curves],
    )
    notes: Iterable[Note | str] = as_texts([*data.all_notes, *of_curves])
    if by is not None:
        units = data.layout.units(by)
        by_unit, of_units = scores_by_unit(data, units)
        scores = Scores.of(by_unit)
        own = UnitEntries(units, scores, partial(_unit_entry, entry, units, scores))
        entry = replace(entry, units=own)
        notes = [*notes, *(n for n in of_units if str(n._replace(scope="")) not in notes)]
    return Result("curves", [entry], as_texts(notes), list(input_paths(data.runs)))


def _unit_entry(whole: Entry, units: Units, scores: Scores[Score], number: int) -> Entry:
    own = scores.at(number)
    scored = own.overall.pop("scored").item()
    return Entry(whole.name, whole.owner, whole.classes, own, units.key(number), scored)


def _matrix_of(data: CountData, map: int) -> Matrix:
    if data.is_multilabel:
        return NO_MATRIX
    return Matrix(data.matrix(map), data.matrix(map, in_hectares=True) if data.has_area else None)


def _matching_of(data: CountData, map: int) -> Matching | None:
    sums = SpatialRows.of(data, map).total()
    by_class = matches_by_threshold(
        {name: own for (measure, name), own in sums.items() if measure == "objects"}
    )
    totals = [own.sum(axis=1) for own in by_class]
    return Matching(THRESHOLDS, *totals) if totals[0].dtype.kind == "i" else None
