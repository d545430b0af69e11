"""The report of counts: which sections it has, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segeval.formats.gdal.access import gdal_settings
from segeval.measures.pictures import Thumbnails
from segeval.model.layout import SUBSETS
from segeval.notes import as_texts
from segeval.options import changed
from segeval.options.analysis import ReportOptions
from segeval.output.blocks import Block, Folded, Paragraph, Sections, aside, prose
from segeval.output.plots.matching import matching_chart
from segeval.output.plots.matrix import matrix_chart
from segeval.output.plots.rows import differences_chart
from segeval.output.plots.style import colours_of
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
from segeval.output.report.of_others import curve_blocks
from segeval.output.report.places import (
    MOST_UNITS_LISTED,
    confusion_blocks,
    model_blocks,
    spread_blocks,
    subset_blocks,
    tile_map_blocks,
    worst_first,
)
from segeval.output.report.provenance import reproduce_counts
from segeval.output.report.worst_units import Photos, worst_units
from segeval.output.verdicts import explain_accuracy, explain_difference, explain_scores
from segeval.output.views.comparison import against_baseline, describe_tests
from segeval.output.views.evaluation import (
    class_tables,
    headlines,
    largest_confusions,
    matching_table,
)
from segeval.output.views.leaderboard import (
    MOST_SHOWN_IN_FULL,
    explain_ranking,
    has_many,
    leaderboard_table,
)
from segeval.output.views.parts import describe_widths_of
from segeval.output.views.reproducibility import explain_places, explain_runs, side_by_side
from segeval.output.views.units import all_units
from segeval.output.words import interval_title
from segeval.results import Entry, Result
from segeval.results.of_counts import Analysis, curves_result
from segeval.stats.registry import METRICS
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.spatial import background_classes
from segeval.text import listing, plural


def counts_report(analysis: Analysis) -> Report:
    data, options = analysis.data, analysis.options
    settings = changed(ReportOptions, options)
    if options["baseline"] is not None and options["baseline"] not in analysis.runs:
        settings["baseline"] = data.maps[data.map_position(options["baseline"])]
    photos = None if options["photos"] is None else Photos(options["photos"], data.layout)
    if photos:
        with gdal_settings():
            photos.check()
    by_unit = {
        by: analysis.evaluation(by)
        for by, units in zip(SUBSETS, (data.layout.zones, data.layout.groups), strict=True)
        if 0 < len(units) <= MOST_UNITS_LISTED
    }
    evaluation = next(iter(by_unit.values()), None) or analysis.evaluation()
    spread, (first_view, levels, *_) = analysis.spread(), analysis.reproducibility
    comparison = analysis.comparison() if evaluation.ranks else None
    entries, colours = evaluation.entries, colours_of(evaluation.classes)
    places = data.layout.units("image") if len(data.layout.images) > 1 else levels[0]
    charted = _best_maps(evaluation)

    def each_map(blocks_of: Callable[[MapView], Iterable[Block]]) -> list[Block]:
        views = {name: replace(first_view, map=map) for map, name in enumerate(data.maps)}
        return each_of(entries, lambda entry: blocks_of(views[entry.name]))

    def classes(entry: Entry) -> Iterator[Block]:
        yield from class_tables(entry, evaluation)
        if entry.name in charted:
            yield from class_figures(entry)

    def matrix(view: MapView) -> Iterator[Block]:
        entry = entries[view.map]
        cells, hectares, _ = entry.matrix
        if len(places) > 1:
            yield from confusion_blocks(data, view.map, places, colours)
        if entry.name in charted:
            chart = figure("The confusion matrix", matrix_chart, cells, entry.classes, entry.name)
            yield Folded("The whole matrix as a picture", [chart]) if len(places) > 1 else chart
        for summary, own in (
            ("The exact counts" if data.runs else "The exact numbers", cells),
            ("In hectares", hectares),
            ("With the tolerance", entry.tolerant_matrix.counts),
        ):
            if own is not None and len(own):
                yield exact_matrix(summary, entry.classes, own, len(entries))
        yield from largest_confusions(entry)

    def curves(entry: Entry) -> Iterator[Block]:
        if scores := data.scores.get(entry.name):
            by_code = dict(zip(data.classes, colours, strict=True))
            own = curves_result(scores).first
            yield prose(explain_scores(own))
            yield from curve_blocks(replace(own, classes=own.classes._replace(colours=by_code)))

    ranks = evaluation.ranks
    sections: Sections = {
        "Verdict": [
            *_verdicts(evaluation, spread, comparison, _scope(analysis)),
            *note_blocks(evaluation.notes),
        ],
        "Leaderboard": list(leaderboard_table(ranks, comparison)) if ranks and comparison else [],
        "Models": list(model_blocks(spread, first_view, analysis.runs)) if analysis.runs else [],
        "Headline metrics": [
            *headlines(entries, evaluation, more=["mean_f1", "kappa"]),
            _on_intervals(analysis, evaluation.first),
            *map(aside, describe_widths_of(evaluation)),
        ],
        "Objects": list(_objects(entries, charted)),
        "Classes": each_of(entries, classes),
        "Confusion matrix": [] if data.is_multilabel else each_map(matrix),
    }
    sections |= level_sections(evaluation, partial(_level_blocks, charted=charted))
    if (
        data.runs
        and len(data.layout.images) == 1
        and not (data.layout.has_volumes or data.is_multilabel)
    ):
        sections["Tile map"] = each_map(
            partial(tile_map_blocks, extent=levels[0].extent, lead=evaluation.given_metric)
        )
    for units in levels:
        if units.by in by_unit:
            sections[f"By {units.by}"] = each_map(partial(subset_blocks, result=by_unit[units.by]))
        elif units.by in SUBSETS or (units.by == "image" and len(units) > 1):
            listed = partial(worst_first, units=units, result=evaluation)
            sections[f"By {units.by}"] = each_map(listed)
    sections["Reproducibility"] = [prose("A matrix alone cannot say where its errors lie.")]
    sections["Comparison"] = list(_comparison(comparison)) if comparison else []
    sections["Precision-recall"] = each_of(entries, curves)
    if data.runs:
        sections["Reproducibility"] = [
            *side_by_side(spread.entries, spread),
            *each_map(
                lambda view: spread_blocks(view, levels, spread, with_charts=view.name in charted)
            ),
        ]
        thumbnails = Thumbnails(data, background_classes(data))
        sections[f"Worst {levels[0].by}s"] = each_map(
            lambda view: worst_units(
                Level(view, levels[0]), evaluation, colours, thumbnails, photos
            )
        )
        sections["Pixel account"] = [
            account_table(data.pixels, "Pixels" if data.grains[0] == 1 else "Blocks")
        ]
    if len(charted) < len(entries):
        sections["Classes"].append(aside(f"Only the best maps have charts: {listing(charted)}."))
    sections["Reproduce"] = list(reproduce_counts(data, settings))
    return Report(f"Evaluation of {listing(data.maps, 3)}", sections, evaluation.classes)


def _level_blocks(level: Result, charted: Sequence[str]) -> list[Block]:
    def of_map(entry: Entry) -> Iterator[Block]:
        yield from class_tables(entry, level)
        if entry.name in charted:
            cells = entry.matrix.counts
            yield figure("The confusion matrix", matrix_chart, cells, entry.classes, entry.name)
        yield exact_matrix(
            "The exact counts", entry.classes, entry.matrix.counts, len(level.entries)
        )
        yield from all_units(entry, level)

    blocks = [*headlines(level.entries, level, more=["mean_f1", "kappa"])]
    return [*blocks, *each_of(level.entries, of_map)]


def _objects(entries: Sequence[Entry], charted: Sequence[str]) -> Iterator[Block]:
    if shown := [entry for entry in entries if entry.matching and entry.name in charted]:
        yield figure("Object accuracy against the threshold", matching_chart, shown)
        yield aside("The objects of all classes are counted together.")
        yield from each_of(entries, matching_table)


def _verdicts(
    evaluation: Result, spread: Result, comparison: Result | None, scope: str
) -> list[Block]:
    """The ranking first, and then what is said of each model's runs or else of each map."""
    of_each = [explain_runs(model, spread) for model in spread.models if len(model.runs) > 1]
    if not of_each:
        for entry, by_place in zip(evaluation.entries, spread.entries, strict=True):
            of_each.append([explain_accuracy(entry, evaluation, scope)])
            of_each.append(list(explain_places(by_place, spread)))
    verdicts: list[Block] = [prose(*sentences) for sentences in of_each if sentences]
    if not (comparison and comparison.ranks):
        return verdicts
    verdicts += [prose(*explain_difference(entry, comparison)) for entry in comparison.challengers]
    if has_many(comparison):
        verdicts = [Folded("Of each in turn", verdicts)]
    return [prose(*explain_ranking(comparison.ranks, comparison)), *verdicts]


def _best_maps(result: Result) -> list[str]:
    """Charts of every one of many maps would make the file too large to send."""
    lead = result.lead_metric
    scores = [entry.value(lead) * METRICS[lead.name].better for entry in result.entries]
    best = np.argsort(np.negative(scores), kind="stable")[:MOST_SHOWN_IN_FULL]
    return [result.entries[number].name for number in best]


def _scope(analysis: Analysis) -> str:
    data = analysis.data
    if not data.runs:
        return f"the matrix's total of {data.pixels['scored']:,.10g}"
    if data.layout.has_volumes:
        return plural(len(data.layout.images), "case")
    scored = plural(data.pixels["scored"], f"scored {'pixel' if data.grains[0] == 1 else 'block'}")
    return f"the ground area of {scored}" if analysis.weight == "area" else scored


def _on_intervals(analysis: Analysis, entry: Entry) -> Block:
    if not analysis.data.runs:
        return aside("A matrix alone gives no intervals.")
    if not entry.has_intervals:
        why = as_texts(analysis.jackknife.blocks.notes())
        return Paragraph(["There are no intervals.", *why], "aside")
    if analysis.data.is_averaged:
        return aside(
            f"The {interval_title(entry.method)} of each value is from a jackknife over "
            f"{entry.method.describe_blocks()}. It says how far the value would move on others "
            "like them."
        )
    return aside(
        f"Values are pooled over all scored pixels. The {interval_title(entry.method)} of each is "
        f"from a jackknife over {entry.method.describe_blocks()}. It says how far the value would "
        "move on other blocks from the same landscape. It does not predict another scene."
    )


def _comparison(result: Result) -> Iterator[Block]:
    yield figure("Differences between maps", differences_chart, result)
    for entry in result.challengers:
        blocks = list(against_baseline(entry, result))
        yield from [Folded(entry.name, blocks)] if has_many(result) else blocks
    yield Paragraph(
        ["Differences are of the same blocks and pixels.", *describe_tests(result)], "aside"
    )
