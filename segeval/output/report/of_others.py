"""The reports of an estimate, of change, and of precision-recall curves."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from segeval.model.provenance import IN_MEMORY
from segeval.model.scores import ScoreData
from segeval.output.blocks import Block, Folded, Heading, Sections, aside, prose
from segeval.output.plots.curves import curves_chart
from segeval.output.plots.dates import estimates_chart, mapped_areas_chart
from segeval.output.plots.rows import areas_chart, change_chart
from segeval.output.report import (
    Report,
    account_table,
    against,
    class_figures,
    describe_crs,
    each_of,
    exact_matrix,
    explain_class_metrics,
    figure,
    level_sections,
    note_blocks,
    short_name,
)
from segeval.output.report.confusions import shaded_matrix
from segeval.output.report.maps import Layer, zone_map
from segeval.output.report.provenance import reproduce_recorded, reproduce_scores
from segeval.output.verdicts import explain_accuracy, explain_difference, explain_scores
from segeval.output.views import change, dates, samples, series
from segeval.output.views.comparison import against_baseline
from segeval.output.views.evaluation import score_tables
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.views.parts import class_table
from segeval.output.words import area_text, number, phrase
from segeval.results import Entry, Result
from segeval.results.of_counts import curves_result
from segeval.results.series import Series
from segeval.stats.registry import metric_names
from segeval.text import listing

_AREAS = ("proportion", "mapped_area_ha", "area_ha")
_MOST_DISPUTED_LISTED = 1000
_METHODS = {
    "adjusted": "The intervals follow the design of the sample. They allow for errors that no "
    "point happened to fall on.",
    "wald": "Each interval is the estimate ± z standard errors under the sampling design.",
}


def estimate_report(result: Result) -> Report:
    entries, sample, compared = result.entries, samples.describe_sample(result), result.challengers

    def overall(entry: Entry) -> list[Block]:
        return samples.overall_estimates(entry, result, ["mean_f1", "kappa"])

    # The charts of every date of a long series would make the file too large to send.
    has_charts = not result.dates or len(entries) <= MOST_SHOWN_IN_FULL

    def areas(entry: Entry) -> Iterator[Block]:
        if has_charts:
            yield figure("Estimated areas", areas_chart, entry)
        yield class_table(entry, [name for name in _AREAS if name in entry.scores])
        yield Folded("With standard errors", samples.area_estimates(entry))

    def classes(entry: Entry) -> Iterator[Block]:
        if metrics := result.shown_class_metrics(metric_names(per_class=True, group="main")):
            yield class_table(entry, metrics)
            yield Folded("With standard errors", samples.accuracy_estimates(entry, result))
        yield from class_figures(entry) if has_charts else ()

    def matrices(entry: Entry) -> Iterator[Block]:
        counts, hectares, _ = entry.matrix
        yield Heading("Sample points")
        yield shaded_matrix(entry.classes, counts, "{:,.10g}".format)
        yield Heading("Estimated shares of the whole area")
        yield shaded_matrix(entry.classes, entry.matrix.shares, number)
        for summary, cells in (
            ("The sample points, with totals", counts),
            ("The estimated shares, with totals", entry.matrix.shares),
            ("The estimated hectares, with totals", hectares),
        ):
            if cells is not None:
                yield exact_matrix(summary, entry.classes, cells, len(entries))

    def of_level(level: Result) -> Iterator[Block]:
        if level.dates:
            return chain(_by_date(level), dates.by_zone(level))
        return samples.level_layout(level)

    judged = entries if has_charts else [entries[0], entries[-1]]
    accuracies = (explain_accuracy(entry, result, "the area") for entry in judged)
    sections: Sections = {
        "Verdict": [
            *(prose(f"As estimated from {sample}, {sentences}") for sentences in accuracies),
            *(prose(*explain_difference(entry, result)) for entry in compared),
            *note_blocks(result.notes),
        ],
        "By date": list(_by_date(result)) if result.dates else [],
        "Headline metrics": [
            *each_of(entries, overall),
            aside(_METHODS[result.method.interval]),
            *map(aside, samples.describe_tolerance(result)),
        ],
        "Tables to publish": each_of(entries, samples.olofsson_tables),
        **level_sections(result, of_level),
        "Change": each_of(entries, samples.change_estimates),
        "Areas": each_of(entries, areas),
        "Classes": [explain_class_metrics(), *each_of(entries, classes)],
        "Confusion matrix": each_of(entries, matrices),
        "By zone": [
            *_zone_map(result, _accuracy_layers(result)),
            *(dates.by_zone(result) if result.dates else ()),
            *(
                block
                for own in entries
                if not result.dates
                for block in samples.zone_estimates(own)
            ),
        ],
        "Comparison": [block for entry in compared for block in against_baseline(entry, result)],
        "Interpreters": list(samples.interpreters(result, _MOST_DISPUTED_LISTED)),
        "Sample": [samples.strata_table(result), account_table(result.first.account, "Points")],
        "Reproduce": list(reproduce_recorded(result)),
    }
    title = f"Estimates for {listing((entry.name for entry in entries), 3)}"
    options = result.record.options if result.record else {}
    if points := short_name(str(options.get("samples", IN_MEMORY))):
        title += f" from {points}"
    return Report(
        title, sections, result.classes, describe_crs("The points are", [result.sample.crs])
    )


def _by_date(result: Result) -> Iterator[Block]:
    yield from dates.main_table(result, result.entries)
    yield figure("Accuracy and area by date", estimates_chart, result, result.entries)
    yield from dates.class_tables(result)


def _zone_map(result: Result, layers: Sequence[Layer]) -> Iterator[Block]:
    zones = [zone.place["zone"] for zone in result.first.units]
    return zone_map(result.zones, zones, layers) if zones else iter(())


def _accuracy_layers(result: Result) -> list[Layer]:
    return [
        Layer(
            f"Estimated {phrase(metric)} of {entry.name}",
            np.array([zone.value(metric) if zone.scored else np.nan for zone in entry.units]),
        )
        for entry in result.entries
        for metric in ("accuracy", "mice")
    ]


def _change_layers(result: Result) -> Iterator[Layer]:
    """The share of each zone that changed: at any date, from first to last, and in each step."""

    def layer(title: str, amounts: Sequence[tuple[float, float]]) -> Layer:
        shares = [changed / total if total else np.nan for changed, total in amounts]
        return Layer(title, np.array(shares), -1, is_change=True)

    if own := result.series:
        yield layer(
            "Change at any date", [(z.total("ever_changed"), z.total("total")) for z in own.units]
        )
    for step in (result.entries[-1], *result.entries[:-1]):
        unit = change.amounts(step)[1]
        amounts = [(z.value(f"changed_{unit}"), z.value(f"total_{unit}")) for z in step.units]
        yield layer(f"Change from {step.name}", amounts)


def change_report(result: Result) -> Report:
    steps, whole = result.entries, result.entries[-1].name

    # The charts of every step of a long series would make the file too large to send.
    charted = steps if len(steps) <= MOST_SHOWN_IN_FULL else steps[-1:]

    def components(step: Entry) -> Iterator[Block]:
        if result.series:
            yield prose(change.describe_change(step))
        if any(step is own for own in charted):
            yield figure("Gain and loss", change_chart, step)
        yield change.components(step)

    def transitions(step: Entry) -> Iterator[Block]:
        shown, unit = change.amounts(step)
        form = partial(area_text, total=shown.sum() if unit == "ha" else np.inf)
        yield aside(
            f"Each row is a class at the earlier date. Its cells say how many "
            f"{'hectares' if unit == 'ha' else unit} of it had each class at the later date."
        )
        yield shaded_matrix(step.classes, shown, form, ("Before", "After"))
        pixels, hectares, _ = step.matrix
        for summary, cells in (
            ("Hectares, with totals", hectares),
            ("Pixels, with totals", pixels),
        ):
            if cells is not None:
                yield exact_matrix(summary, step.classes, cells, len(steps), "Before \\ After")

    def of_level(level: Result) -> Iterator[Block]:
        if level.series:
            yield figure("Area by date", mapped_areas_chart, level, level.series)
        yield from change.layout(level)

    verdicts = [prose(f"{step.name}: {change.describe_change(step)}") for step in steps]
    of_series: Sections = {}
    if own := result.series:
        verdicts = [prose(*series.describe_series(result, own))]
        of_series = _series_sections(result, own) if own.totals["total_pixels"] else {}
    sections: Sections = {
        "Verdict": [*verdicts, aside(change.CAVEAT), *note_blocks(result.notes)],
        **of_series,
        **level_sections(result, of_level),
        "Gain and loss": [
            *each_of(steps, components, whole),
            aside(
                "Net is the gain less the loss. Swap is the change that cancels out, because the "
                "class was lost in one place and gained in another. It is twice the smaller of "
                "the gain and the loss."
            ),
        ],
        "Transitions": each_of(steps, transitions, whole),
        "By zone": [
            *_zone_map(result, list(_change_layers(result))),
            *(series.by_zone(result, own) if own else ()),
            *each_of(steps, change.by_zone, whole),
        ],
        "What was counted": each_of(steps, lambda step: [prose(change.account(step))], whole),
        "Reproduce": list(reproduce_recorded(result)),
    }
    return Report(f"Change from {whole}", sections, result.classes)


def _series_sections(result: Result, own: Series) -> Sections:
    return {
        "Area by date": [
            series.area_table(result, own),
            figure("Area by date", mapped_areas_chart, result, own),
        ],
        "Trajectories": [
            series.kinds_table(own),
            series.trajectories_table(own, len(own.trajectories)),
        ],
        "Steps": [change.steps_table(result)],
    }


def scores_report(scores: ScoreData) -> Report:
    result = curves_result(scores)
    sections: Sections = {
        "Verdict": [prose(explain_scores(result.first)), *note_blocks(result.notes)],
        "Precision-recall": list(curve_blocks(result.first)),
        "What was scored": [account_table(scores.pixels, "Pixels")],
        "Reproduce": list(reproduce_scores(scores)),
    }
    return Report(
        f"Precision and recall of {scores.name}{against(scores.runs)}", sections, result.classes
    )


def curve_blocks(entry: Entry) -> Iterator[Block]:
    yield figure("Precision-recall curves", curves_chart, entry)
    yield from score_tables(entry)
    yield aside(
        "AUPRC is the area under a curve, also called average precision. The scores were counted "
        "in bins, so it is known only to lie between its low and its high. Those two are not a "
        "confidence interval."
    )
