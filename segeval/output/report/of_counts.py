"""The report of counts: which sections it has, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.photos import Photos
from segeval.measures.thumbnails import Thumbnails
from segeval.model.counts import Counts
from segeval.model.data import CountData
from segeval.model.layout import SUBSETS
from segeval.notes import as_texts
from segeval.output import documents
from segeval.output.blocks import Block, Folded, Paragraph, Sections, aside, prose
from segeval.output.choice import given_metric, lead_metric, value_of, with_choice
from segeval.output.documents import Document
from segeval.output.leaderboard import with_leaderboard
from segeval.output.model_documents import comparison_of, with_deviations, with_models
from segeval.output.plots.curves import curves_document
from segeval.output.plots.differences import differences_chart
from segeval.output.plots.matrix import matrix_chart
from segeval.output.plots.style import class_colours
from segeval.output.report.by_unit import MOST_UNITS_LISTED, subset_blocks, worst_first
from segeval.output.report.confusions import confusion_blocks
from segeval.output.report.of_scores import curve_blocks
from segeval.output.report.parts import (
    Report,
    account_table,
    class_figures,
    each_of,
    exact_matrix,
    figure,
    note_blocks,
)
from segeval.output.report.provenance import reproduce_counts
from segeval.output.report.spread import model_blocks, spread_blocks
from segeval.output.report.tile_map import tile_map_blocks
from segeval.output.report.worst_units import worst_units
from segeval.output.spread_verdicts import explain_places, explain_runs
from segeval.output.verdicts import (
    challengers,
    explain_accuracy,
    explain_difference,
    explain_scores,
)
from segeval.output.views.comparison import against_baseline, describe_tests
from segeval.output.views.evaluation import class_tables, headlines, largest_confusions
from segeval.output.views.leaderboard import (
    MOST_SHOWN_IN_FULL,
    explain_ranking,
    has_many,
    leaderboard_table,
)
from segeval.output.views.parts import describe_widths_of
from segeval.output.views.reproducibility import side_by_side
from segeval.output.words import interval_title
from segeval.stats.evaluation import evaluate
from segeval.stats.jackknife import Blocks, describe_blocks
from segeval.stats.models import find_runs, model_notes
from segeval.stats.registry import METRICS
from segeval.stats.reproducibility.analysis import analyse, seed_notes
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.text import listing, plural


def counts_report(data: CountData, settings: Mapping[str, Any]) -> Report:
    """`settings` are the keyword arguments of `segeval.report` that differ from their defaults."""

    def given(*names: str) -> dict[str, Any]:
        return {name: settings[name] for name in names if name in settings}

    testing = given("block", "confidence", "weight", "interval")
    judging = given("weight", "min_gini", "min_scored", "confidence", "seed", "interval")
    choice, counts, models = given("metric", "metrics"), Counts(data), settings.get("models")
    photos = Photos(settings["photos"], data.layout) if "photos" in settings else None
    if photos:
        with gdal_settings():
            photos.check()
    by_unit = {
        by: with_choice(documents.evaluation(evaluate(data, by, **testing)), **choice)
        for by, units in zip(SUBSETS, (data.layout.zones, data.layout.groups), strict=True)
        if 0 < len(units) <= MOST_UNITS_LISTED
    }
    evaluation = next(iter(by_unit.values()), None)
    evaluation = evaluation or with_choice(
        documents.evaluation(evaluate(data, **testing)), **choice
    )
    analysis = analyse(data, **given("extents", "models"), **judging, **choice)
    spread = with_choice(documents.spread(analysis, data.grains), **choice)
    entries = evaluation["maps"]
    levels = list(analysis.levels)
    colours = class_colours(data.classes, data.legend.colours)
    places = data.layout.units("image") if len(data.layout.images) > 1 else levels[0]
    charted = _best_maps(evaluation)
    by_code = dict(zip(data.classes, colours, strict=True))

    def each_map(blocks_of: Callable[[MapView], Iterable[Block]]) -> list[Block]:
        return each_of(
            entries, lambda own: blocks_of(MapView(data, data.maps.index(own["name"]), **judging))
        )

    def classes(view: MapView) -> Iterator[Block]:
        yield from class_tables(entries[view.map], evaluation)
        if view.name in charted:
            yield from class_figures(entries[view.map], colours)

    def matrix(view: MapView) -> Iterator[Block]:
        cells = data.matrix(view.map)
        if len(places) > 1:
            yield from confusion_blocks(data, view.map, places, colours)
        if view.name in charted:
            chart = figure(
                "The confusion matrix", matrix_chart, cells, data.names, colours, view.name
            )
            yield Folded("The whole matrix as a picture", [chart]) if len(places) > 1 else chart
        summary = "The exact counts" if data.runs else "The exact numbers"
        yield exact_matrix(summary, entries[view.map], cells, len(entries))
        if data.has_area:
            hectares = data.matrix(view.map, in_hectares=True)
            yield exact_matrix("In hectares", entries[view.map], hectares, len(entries))
        if data.spatial.tolerance is not None:
            tolerant = data.as_tolerant().matrix(view.map)
            yield exact_matrix("With the tolerance", entries[view.map], tolerant, len(entries))
        yield from largest_confusions(entries[view.map], cells)

    def curves(view: MapView) -> Iterator[Block]:
        if scores := data.scores.get(view.name):
            (entry,) = curves_document(scores)["maps"]
            yield prose(explain_scores(entry))
            yield from curve_blocks(entry, class_colours(scores.classes, by_code))

    scope = _scope(data, evaluation["weight"])
    verdicts: list[Block] = [
        prose(*sentences)
        for entry, by_place in zip(entries, spread["maps"], strict=True)
        for sentences in (
            [explain_accuracy(entry, evaluation, scope)],
            list(explain_places(by_place, spread)),
        )
        if sentences
    ]
    of_models: list[Block] = []
    notes = [*evaluation["notes"], *as_texts(seed_notes(**given("seed", "interval")))]
    if models is not None:
        spread = with_deviations(
            with_models(spread, counts, models, testing), analysis.to_dataset()
        )
        view, runs = MapView(data, 0, **judging), find_runs(data, models)
        of_models += model_blocks(spread, view, runs)
        verdicts = [
            prose(*explain_runs(model, spread))
            for model in spread["models"]
            if len(model["runs"]) > 1
        ] or verdicts
        notes += as_texts(model_notes(data, runs))
    comparison: list[Block] = []
    ranking: list[Block] = []
    if len(models or data.maps) > 1:
        compared = comparison_of(counts, settings.get("baseline"), models, testing)
        compared = with_leaderboard(with_choice(compared, **choice), data, testing)
        verdicts += [prose(*explain_difference(entry, compared)) for entry in challengers(compared)]
        if has_many(compared):
            verdicts = [Folded("Of each in turn", verdicts)]
        verdicts.insert(0, prose(*explain_ranking(compared)))
        ranking += leaderboard_table(compared)
        comparison += _comparison(compared, colours)
    sections: Sections = {
        "Verdict": [*verdicts, *note_blocks({"notes": notes})],
        "Leaderboard": ranking,
        "Models": of_models,
        "Headline metrics": [
            *headlines(entries, evaluation, more=["mean_f1", "kappa"]),
            _on_intervals(data, entries[0]["intervals"], settings.get("block")),
            *map(aside, describe_widths_of(evaluation)),
        ],
        "Classes": each_map(classes),
        "Confusion matrix": each_map(matrix),
    }
    if data.runs and len(data.layout.images) == 1:
        sections["Tile map"] = each_map(
            partial(tile_map_blocks, extent=levels[0].extent, lead=given_metric(evaluation))
        )
    for units in levels:
        if units.by in SUBSETS or (units.by == "image" and len(units) > 1):
            listed = partial(worst_first, units=units, document=evaluation)
            sections[f"By {units.by}"] = each_map(listed)
    for by, document in by_unit.items():
        sections[f"By {by}"] = each_map(partial(subset_blocks, document=document))
    sections["Reproducibility"] = [prose("A matrix alone cannot say where its errors lie.")]
    sections |= {"Comparison": comparison, "Precision-recall": each_map(curves)}
    if data.runs:
        sections["Reproducibility"] = [
            *side_by_side(spread["maps"], spread),
            *each_map(
                lambda view: spread_blocks(view, levels, spread, with_charts=view.name in charted)
            ),
        ]
        thumbnails = Thumbnails(data)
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
    return Report(f"Evaluation of {listing(data.maps, 3)}", sections, by_code)


def _best_maps(document: Document) -> list[str]:
    """Charts of every one of many maps would make the file too large to send."""
    lead = lead_metric(document)
    scores = [value_of(entry, lead) * METRICS[lead.name].better for entry in document["maps"]]
    best = np.argsort(np.negative(scores), kind="stable")[:MOST_SHOWN_IN_FULL]
    return [document["maps"][number]["name"] for number in best]


def _scope(data: CountData, weight: str) -> str:
    if not data.runs:
        return f"the matrix's total of {data.pixels['scored']:,.10g}"
    scored = plural(data.pixels["scored"], f"scored {'pixel' if data.grains[0] == 1 else 'block'}")
    return f"the ground area of {scored}" if weight == "area" else scored


def _on_intervals(data: CountData, intervals: Document | None, block: Any) -> Block:
    if not data.runs:
        return aside("A matrix alone gives no intervals.")
    if not intervals:
        why = as_texts(Blocks.choose(data, block).notes())
        return Paragraph(["There are no intervals.", *why], "aside")
    return aside(
        f"Values are pooled over all scored pixels. The {interval_title(intervals)} of each is "
        f"from a jackknife over {describe_blocks(intervals)}. It says how far the value would "
        "move on other blocks from the same landscape. It does not predict another scene."
    )


def _comparison(document: Document, colours: Sequence[str]) -> Iterator[Block]:
    yield figure("Differences between maps", differences_chart, document, colours)
    for entry in challengers(document):
        blocks = list(against_baseline(entry, document))
        yield from [Folded(entry["name"], blocks)] if has_many(document) else blocks
    yield Paragraph(
        ["Differences are of the same blocks and pixels.", *describe_tests(document)], "aside"
    )
