"""The reports of an estimate, of change, and of precision-recall curves."""

from collections.abc import Iterator

from segeval.model.scores import ScoreData
from segeval.output.blocks import Block, Folded, Sections, aside, prose
from segeval.output.plots.curves import curves_chart
from segeval.output.plots.dates import estimates_chart, mapped_areas_chart
from segeval.output.plots.matrix import matrix_chart
from segeval.output.plots.rows import areas_chart, change_chart
from segeval.output.report import (
    Report,
    account_table,
    class_figures,
    each_of,
    exact_matrix,
    figure,
    level_sections,
    note_blocks,
)
from segeval.output.report.provenance import reproduce_recorded, reproduce_scores
from segeval.output.verdicts import explain_accuracy, explain_difference, explain_scores
from segeval.output.views import change, dates, samples, series
from segeval.output.views.comparison import against_baseline
from segeval.output.views.evaluation import score_tables
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.views.parts import class_table
from segeval.results import Entry, Result
from segeval.results.of_counts import curves_result
from segeval.results.series import Series
from segeval.stats.registry import metric_names
from segeval.text import listing

_AREAS = ("proportion", "mapped_area_ha", "area_ha")
_MOST_DISPUTED_LISTED = 1000
_METHODS = {
    "adjusted": "Intervals follow the sampling design, and allow for errors that no point met.",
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
        for name, cells in (
            ("Sample matrix, in points", entry.matrix.counts),
            ("Population matrix, in proportions", entry.matrix.shares),
        ):
            if has_charts:
                yield figure(name, matrix_chart, cells, entry.classes, name)
            yield exact_matrix(
                "As numbers" if has_charts else name, entry.classes, cells, len(entries)
            )
        if entry.matrix.hectares is not None:
            yield exact_matrix("In hectares", entry.classes, entry.matrix.hectares, len(entries))

    def of_level(level: Result) -> Iterator[Block]:
        return _by_date(level) if level.dates else samples.level_layout(level)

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
        "Classes": each_of(entries, classes),
        "Confusion matrix": each_of(entries, matrices),
        "By zone": [
            block
            for entry in entries
            if not result.dates
            for block in samples.zone_estimates(entry)
        ],
        "Comparison": [block for entry in compared for block in against_baseline(entry, result)],
        "Interpreters": list(samples.interpreters(result, _MOST_DISPUTED_LISTED)),
        "Sample": [samples.strata_table(result), account_table(result.first.account, "Points")],
        "Reproduce": list(reproduce_recorded(result)),
    }
    title = f"Estimates for {listing((entry.name for entry in entries), 3)}"
    return Report(title, sections, result.classes)


def _by_date(result: Result) -> Iterator[Block]:
    yield from dates.main_table(result, result.entries)
    yield figure("Accuracy and area by date", estimates_chart, result, result.entries)
    yield from dates.class_tables(result)
    yield from dates.by_zone(result)


def change_report(result: Result) -> Report:
    steps = result.entries

    # The charts of every step of a long series would make the file too large to send.
    charted = steps if len(steps) <= MOST_SHOWN_IN_FULL else steps[-1:]

    def components(step: Entry) -> Iterator[Block]:
        if any(step is own for own in charted):
            yield figure("Gain and loss", change_chart, step)
        yield change.components(step)

    def transitions(step: Entry) -> Iterator[Block]:
        (shown, unit), axes = change.amounts(step), ("Earlier", "Later")
        title = f"{step.name}, in {unit}"
        if any(step is own for own in charted):
            yield figure("Transitions", matrix_chart, shown, step.classes, title, axes)
        pixels, hectares, _ = step.matrix
        for summary, cells in (("In hectares", hectares), ("In pixels", pixels)):
            if cells is not None:
                yield exact_matrix(summary, step.classes, cells, len(steps), "Before \\ After")

    def of_level(level: Result) -> Iterator[Block]:
        if level.series:
            yield figure("Area by date", mapped_areas_chart, level, level.series)
        yield from change.layout(level)

    verdicts = [prose(f"{step.name}: {change.describe_change(step)}") for step in steps]
    of_series: Sections = {}
    if own := result.series:
        verdicts = [prose(*series.describe_series(result, own)), verdicts[-1]]
        of_series = _series_sections(result, own) if own.totals["total_pixels"] else {}
    sections: Sections = {
        "Verdict": [*verdicts, aside(change.CAVEAT), *note_blocks(result.notes)],
        **of_series,
        **level_sections(result, of_level),
        "Gain and loss": [
            *each_of(steps, components),
            aside("Net is gain less loss. Swap is twice the lesser of the two: what only moved."),
        ],
        "Transitions": each_of(steps, transitions),
        "By zone": each_of(steps, change.by_zone),
        "Pixel account": each_of(steps, lambda step: [prose(change.account(step))]),
        "Reproduce": list(reproduce_recorded(result)),
    }
    return Report(f"Change from {steps[-1].name}", sections, result.classes)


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
        "Series by zone": list(series.by_zone(result, own)),
        "Steps": [change.steps_table(result)],
    }


def scores_report(scores: ScoreData) -> Report:
    result = curves_result(scores)
    sections: Sections = {
        "Verdict": [prose(explain_scores(result.first)), *note_blocks(result.notes)],
        "Precision-recall": list(curve_blocks(result.first)),
        "Pixel account": [account_table(scores.pixels, "Pixels")],
        "Reproduce": list(reproduce_scores(scores)),
    }
    return Report(f"Precision and recall of {scores.name}", sections, result.classes)


def curve_blocks(entry: Entry) -> Iterator[Block]:
    yield figure("Precision-recall curves", curves_chart, entry)
    yield from score_tables(entry)
    yield aside(
        "AUPRC is average precision. Its low and high are the bounds that binning the scores "
        "leaves, and no confidence interval."
    )
