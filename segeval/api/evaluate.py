"""`segeval.evaluate`: one call that gives what the command gives."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api.counts_of import as_if_scanned, scanned, with_scores
from segeval.api.files import write_layer, write_report, write_tables
from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.notes import Note, warn, without_notes
from segeval.options import filled, takes
from segeval.options.analysis import EvaluateOptions, ScoringOptions, check_rescaling
from segeval.options.reading import has_rasters
from segeval.output.blocks import Paragraph
from segeval.output.files import write_output
from segeval.output.gate import check_metrics, failures, with_gate
from segeval.output.views import layout
from segeval.output.writers import write
from segeval.paths import StrPath
from segeval.results import Entry, Result, UnitEntries
from segeval.results.of_counts import Analysis
from segeval.stats.block_intervals import MODEL_STATISTICS
from segeval.stats.datasets import class_coords, scores_dataset, to_unit_dataset, with_whole
from segeval.stats.proportions import STATISTICS
from segeval.stats.scores import Score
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
                "swapping those two changes ICE."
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
        models = {model.name: model for model in self._result.models}
        if map is None and len(self._result.contenders) > 1:
            names = listing(entry.name for entry in self._result.contenders)
            raise InputError(f"There are several maps or models. Name one of {names} with map=.")
        if map is None:
            entry = self._result.contenders[0]
        else:
            entry = models.get(map) or self._result.entries[self._analysis.data.map_position(map)]
        return entry.scores[self._result.single_metric(metric)]

    def to_dataset(self) -> xr.Dataset:
        """Every metric along ``statistic``: value, se, low and high, as `intervals` gives them.

        Several maps add ``map``. With `by`, the variables are those of the units, and the whole
        map's stand beside them, as in ``mice_whole``. Tiles and images have values alone. With
        `models`, variables such as ``mice_of_model`` lie along ``model`` and ``model_statistic``.
        """
        import xarray as xr

        result, data = self._result, self._analysis.data
        coords = class_coords(data.classes, data.legend)

        def of_map(entry: Entry) -> xr.Dataset:
            whole = scores_dataset(entry.scores, STATISTICS, coords)
            if not isinstance(entry.units, UnitEntries):
                return whole
            units, scores = entry.units.units, entry.units.scores
            if units.by in ("tile", "image"):
                return with_whole(to_unit_dataset(scores.values, coords, units), whole)
            labels = coords | {units.by: list(units.labels)}
            return with_whole(scores_dataset(scores, STATISTICS, labels, units.by), whole)

        def along(dim: str, entries: Sequence[Entry], parts: list[xr.Dataset]) -> xr.Dataset:
            names = [entry.name for entry in entries]
            return xr.concat(parts, dim, data_vars="all").assign_coords({dim: names})

        by_map = list(map(of_map, result.entries))
        dataset = along("map", result.entries, by_map) if len(by_map) > 1 else by_map[0]
        if result.models:
            by_model = [scores_dataset(m.scores, MODEL_STATISTICS, coords) for m in result.models]
            models = along("model", result.models, by_model).rename(statistic="model_statistic")
            dataset = dataset.assign({f"{name}_of_model": own for name, own in models.items()})
        settings = {**result.settings, **result.first.method.facts}
        return dataset.assign_attrs(settings, notes=list(result.notes))

    def write(self, path: StrPath) -> None:
        """Write a file of the kind that its suffix says, whole or not at all.

        ``.json``, ``.csv``, ``.md`` and ``.tex`` hold what ``--format`` prints. ``.xlsx`` is
        ``--tables``, ``.html`` is ``--report`` and ``.gpkg`` is ``--layer``. No input is replaced.
        """
        suffix = Path(path).suffix.lower()
        if suffix in _TEXT_FORMATS:
            with write_output(path, "text", self._result.sources) as draft:
                draft.write_text(self._as_text(_TEXT_FORMATS[suffix]), "utf-8", newline="\n")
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
        return "\n".join([self._as_text("table"), *map(printable, remarks)]).rstrip()

    def _repr_html_(self) -> str:
        from segeval.output.writers.html import fragment

        notes = (Paragraph([text], "note") for text in (*self.notes, *self.failures))
        return fragment([*layout(self._result), *notes], self._result.classes.colours)

    def _as_text(self, form: str) -> str:
        text = io.StringIO()
        write(form, self._result, text)
        return text.getvalue()
