"""`segeval.evaluate` and `segeval.leaderboard`, whose results print as the command's do."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api.counts_of import as_if_scanned, scanned, with_scores
from segeval.api.files import write_layer, write_report
from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts, data_of
from segeval.model.unions import of_unions
from segeval.notes import Note, warn, without_notes
from segeval.options import filled, takes
from segeval.options.analysis import (
    EvaluateOptions,
    LeaderboardOptions,
    ScoringOptions,
    check_rescaling,
)
from segeval.options.reading import has_rasters
from segeval.options.text import ScoreText, TextOptions, check_style
from segeval.output.blocks import Paragraph
from segeval.output.files import write_output
from segeval.output.gate import check_metrics, failures, with_gate
from segeval.output.views import layout
from segeval.output.views import leaderboard as board
from segeval.output.writers import write, write_blocks
from segeval.output.writers.sheets import write_tables
from segeval.paths import StrPath
from segeval.results import Entry, Ranks, Result, UnitEntries
from segeval.results.of_counts import Analysis
from segeval.stats.comparison import Standing
from segeval.stats.datasets import (
    class_coords,
    scores_dataset,
    to_dataset,
    to_unit_dataset,
    with_levels,
    with_unions,
    with_whole,
)
from segeval.stats.jackknife.models import MODEL_STATISTICS
from segeval.stats.proportions import STATISTICS
from segeval.stats.registry import METRICS, MetricValues
from segeval.stats.scores import Score, Scores
from segeval.text import and_listing, listing, printable

if TYPE_CHECKING:
    import xarray as xr

_TEXT_FORMATS = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
_OTHER_SUFFIXES = (".html", ".xlsx", ".gpkg")


@takes(EvaluateOptions)
def evaluate(
    counts: Counts | None = None, *, predicted: Any = None, **options: Unpack[EvaluateOptions]
) -> Evaluation:
    """Score maps against a reference, as ``segeval evaluate`` does.

    Args:
        counts: Counts that are already made, in place of `reference` and `predicted`. They take
            the options that a saved run takes.
        predicted: As in `count`.
    """
    own = filled(ScoringOptions, options)
    check_rescaling(own)
    check_metrics(own)
    notes: list[Note] = []
    with without_notes():  # they are in the result, and are warned of once
        if counts is None:
            if options["pairs"] is None and (options["reference"] is None or predicted is None):
                raise InputError("evaluate takes counts, or reference= and predicted=, or pairs=.")
            counts = scanned(predicted, own)
        elif predicted is not None or has_rasters(options) or not isinstance(counts, Counts):
            raise InputError(
                "evaluate takes either Counts, or reference= and predicted= by name, since "
                "swapping those two changes ICE. segeval.load opens a saved run as Counts."
            )
        else:
            counts, notes = as_if_scanned([("This run", counts)], own)
        counts = with_scores(counts, own)
    analysis = Analysis.of(data_of(counts), own)
    result = with_gate(analysis.evaluation(own["by"]), own, analysis.data).with_notes(notes)
    warn(result.notes)
    return Evaluation(counts, analysis, result)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found. It prints as the command's tables, and a notebook shows them as HTML.

    Attributes:
        counts: What it was made from, for `compare`, `reproducibility`, `save` and the plots.
    """

    counts: Counts
    _analysis: Analysis
    _result: Result

    @property
    def notes(self) -> tuple[str, ...]:
        """What deserves a look."""
        return tuple(self._result.notes)

    @property
    def failures(self) -> tuple[str, ...]:
        """A sentence for each rule of `fail_if` that holds."""
        return tuple(failures(self._result))

    def score(self, metric: str, map: str | None = None) -> Score:
        """One number with its interval, such as ``score("mice")`` or ``score("iou:Car")``.

        Args:
            map: The name of a map or a model. It is needed if there are several.
        """
        result = self._result.with_metric(metric)
        if map is None:
            entry, *others = result.models_and_other_maps
            if others:
                names = listing(each.name for each in (entry, *others))
                raise InputError(
                    f"There are several maps or models. Name one of {names} with map=."
                )
        else:
            models = {model.name: model for model in result.models}
            entry = models.get(map) or result.entries[self._analysis.data.map_position(map)]
        return entry.scores[result.single_metric(metric)]

    def at_level(self, column: str) -> Evaluation:
        """The results at one of the levels that `legend_level` asked for."""
        if column not in self._result.levels:
            asked = listing(self._result.levels) or "none"
            raise InputError(f"'{column}' is no level that legend_level asked for: {asked}.")
        analysis = self._analysis.levels[column]
        return Evaluation(Counts(analysis.data), analysis, self._result.levels[column])

    def to_dataset(self) -> xr.Dataset:
        """Every metric along ``statistic``: value, se, low and high, as `intervals` gives them.

        Several maps add ``map``. With `by`, the variables are those of the units, and the whole
        map's stand beside them, as in ``mice_whole``. Tiles and images have values alone. With
        `models`, variables such as ``mice_of_model`` lie along ``model`` and ``model_statistic``.
        With `objects`, ``matching_found`` and its like lie along ``threshold``. With
        `legend_level`, each level has variables such as ``iou_at_level1``.
        """
        import xarray as xr

        result, data = self._result, self._analysis.data
        coords = class_coords(data.classes, data.legend)

        def with_amounts(scores: Scores[Score], labels: dict[str, Any], *dims: str) -> xr.Dataset:
            """Pixels, areas and numbers of classes are no metrics, and have no statistics."""
            metrics, amounts = (
                MetricValues(
                    *(
                        {k: v for k, v in own.items() if (k in METRICS) == is_metric}
                        for own in scores.values
                    )
                )
                for is_metric in (True, False)
            )
            dataset = scores_dataset(scores.with_values(metrics), STATISTICS, labels, *dims)
            return dataset.assign(to_dataset(amounts, labels, *dims).data_vars)

        def of_map(entry: Entry) -> xr.Dataset:
            whole = with_amounts(entry.scores, coords)
            if matching := entry.matching:
                named = zip(matching._fields[1:], matching[1:], strict=True)
                whole = whole.assign(
                    {f"matching_{name}": ("threshold", own) for name, own in named}
                )
                whole = whole.assign_coords(threshold=list(matching.thresholds))
            if not isinstance(entry.units, UnitEntries):
                return whole
            units, scores = entry.units.units, entry.units.scores
            if units.by in ("tile", "image"):
                return with_whole(to_unit_dataset(scores.values, coords, units), whole)
            labels = coords | {units.by: list(units.labels)}
            return with_whole(with_amounts(scores, labels, units.by), whole)

        def along(dim: str, entries: Sequence[Entry], parts: list[xr.Dataset]) -> xr.Dataset:
            names = [entry.name for entry in entries]
            return xr.concat(parts, dim, data_vars="all").assign_coords({dim: names})

        by_map = list(map(of_map, result.entries))
        dataset = along("map", result.entries, by_map) if len(by_map) > 1 else by_map[0]
        if result.models:
            by_model = [scores_dataset(m.scores, MODEL_STATISTICS, coords) for m in result.models]
            models = along("model", result.models, by_model).rename(statistic="model_statistic")
            dataset = dataset.assign({f"{name}_of_model": own for name, own in models.items()})
        if result.unions and (unions := of_unions(data)):
            own = Evaluation(self.counts, replace(self._analysis, data=unions), result.unions)
            dataset = with_unions(dataset, own.to_dataset())
        levels = {name: self.at_level(name).to_dataset() for name in result.levels}
        dataset = with_levels(dataset, levels)
        settings = {**result.settings, **result.first.method.facts}
        return dataset.assign_attrs(settings, notes=list(result.notes))

    @takes(TextOptions)
    def to_text(self, format: str = "table", **options: Unpack[TextOptions]) -> str:
        """What the command prints with this ``--format``: table, markdown, latex, json or csv."""
        check_choice("format", format, "table", *_TEXT_FORMATS.values())
        check_style(format, options)
        text = io.StringIO()
        write(self._result, text, {"format": format, **options})
        return text.getvalue()

    @takes(TextOptions)
    def write(self, path: StrPath, **options: Unpack[TextOptions]) -> None:
        """Write a file of the kind that its suffix says, whole or not at all.

        ``.json``, ``.csv``, ``.md`` and ``.tex`` hold what ``--format`` prints. ``.xlsx`` is
        ``--tables``, ``.html`` is ``--report`` and ``.gpkg`` is ``--layer``. No input is replaced.
        """
        suffix = Path(path).suffix.lower()
        check_style(_TEXT_FORMATS.get(suffix, suffix.lstrip(".")), options)
        if suffix in _TEXT_FORMATS:
            text = self.to_text(_TEXT_FORMATS[suffix], **options)
            with write_output(path, "text", self._result.sources) as draft:
                draft.write_text(text, "utf-8", newline="\n")
        elif suffix == ".xlsx":
            write_tables(self._result, path)
        elif suffix in _OTHER_SUFFIXES:
            analysis = self._analysis.as_counted()
            if analysis is not self._analysis:
                warn([f"prevalence= does not apply to {Path(path).name}, which is as counted."])
            if suffix == ".html":
                write_report(analysis, path)
            else:
                warn(write_layer(analysis, path))
        else:
            suffixes = and_listing([*_OTHER_SUFFIXES, *_TEXT_FORMATS])
            raise InputError(f"The suffix of {path} is none of {suffixes}.")

    def __repr__(self) -> str:
        remarks = [*(f"Note: {note}" for note in self.notes), *self.failures]
        return "\n".join([self.to_text(), *map(printable, remarks)]).rstrip()

    def _repr_html_(self) -> str:
        from segeval.output.writers.html import fragment

        notes = (Paragraph([text], "note") for text in (*self.notes, *self.failures))
        return fragment([*layout(self._result), *notes], self._result.classes.colours)


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Maps or models, ranked. It prints as the command's table, and a notebook renders it."""

    _result: Result
    _ranks: Ranks

    @property
    def names(self) -> tuple[str, ...]:
        """The maps or the models, with the best first."""
        return tuple(self._ranks.rows)

    @takes(ScoreText)
    def to_markdown(self, **options: Unpack[ScoreText]) -> str:
        """The verdict and the table, as GitHub-flavoured Markdown."""
        return self._written("markdown", options)

    @takes(ScoreText)
    def to_latex(self, **options: Unpack[ScoreText]) -> str:
        """The table with a caption, as LaTeX to paste. The verdict is in a comment."""
        return self._written("latex", options)

    def to_dataset(self) -> xr.Dataset:
        """The table, along ``map`` or ``model``, and ``metric``, whose first is what ranks them.

        It has ``value``, ``difference`` from the best, ``p``, ``thin`` and ``standing``, which is
        "best", "tied", "behind" or "untested".
        """
        import xarray as xr

        result, ranks = self._result, self._ranks
        dims = "model" if result.models else "map", "metric"
        variables = {
            key: (dims, [[getattr(score, key) for score in row] for row in ranks.rows.values()])
            for key in Standing._fields
        }
        labels = [metric.label(result.classes.codes) for metric in ranks.metrics]
        attrs = {
            "metric": labels[0],
            **ranks.method.facts,
            "rare_classes": ranks.rare_classes,
            "notes": list(result.notes),
        }
        return xr.Dataset(variables, {dims[0]: list(self.names), "metric": labels}, attrs)

    def __repr__(self) -> str:
        return self._written("table", {}).rstrip()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _written(self, form: str, options: ScoreText) -> str:
        check_style(form, options)
        text = io.StringIO()
        write_blocks(board.leaderboard(self._result), text, {"format": form, **options})
        return text.getvalue()


@takes(LeaderboardOptions)
def leaderboard(counts: Counts, **options: Unpack[LeaderboardOptions]) -> Leaderboard:
    """Rank maps or models, and test each of their scores against the best.

    The best is picked from these same scores, so the p-values are adjusted for every pair.

    Args:
        counts: Counts of two or more maps.
    """
    result = Analysis.of(data_of(counts), options).ranking()
    if result.ranks is None:
        raise InputError(
            f"A leaderboard needs two or more {'models' if result.models else 'maps'}."
        )
    return Leaderboard(result, result.ranks)
