"""The report of counts: which sections it has, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segeval.inputs.vectors import recorded_zones
from segeval.measures.pictures import Thumbnails
from segeval.model.layout import SUBSETS, Units
from segeval.notes import as_texts
from segeval.options import changed
from segeval.options.analysis import ReportOptions
from segeval.output.blocks import (
    Block,
    Folded,
    Paragraph,
    Sections,
    Widget,
    aside,
    prose,
)
from segeval.output.plots import in_use
from segeval.output.plots.colours import colours_of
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
)
from segeval.output.report.confusions import MOST_CLASSES, confusion_blocks, shaded_matrix
from segeval.output.report.maps import Layer, tile_map, zone_map
from segeval.output.report.places import (
    MOST_UNITS_LISTED,
    model_blocks,
    spread_blocks,
    subset_blocks,
    worst_first,
)
from segeval.output.report.provenance import reproduce_counts
from segeval.output.report.worst_units import Photos, Pictures
from segeval.output.verdicts import explain_accuracy, explain_difference, explain_scores
from segeval.output.views.comparison import against_baseline, all_against_baseline, describe_tests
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
from segeval.output.views.reproducibility import side_by_side
from segeval.output.views.spread_verdicts import explain_places, explain_runs
from segeval.output.views.units import all_units, unit_metrics
from segeval.output.words import interval_title, titled
from segeval.results import Entry, Result
from segeval.results.of_counts import Analysis, curves_result
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.reproducibility.levels import Level, MapView, corrects_for_chance
from segeval.stats.scores import MAIN_OVERALL
from segeval.stats.spatial import background_classes
from segeval.text import and_listing, plural

_MOST_MAPS_WITH_CHARTS = 10  # a key of more cannot be read

_ON_HEADLINES = (
    "MICE is accuracy rescaled, so that 1 is perfect and 0 is no better than a random guess. A "
    "class's IoU is the overlap of its reference and its prediction, divided by their union. A "
    "mean gives each class the same weight, however small it is."
)


def counts_report(analysis: Analysis) -> Report:
    """Call within `gdal_settings()`."""
    data, options = analysis.data, analysis.options
    settings = changed(ReportOptions, options)
    if options["baseline"] is not None and options["baseline"] not in analysis.runs:
        settings["baseline"] = data.maps[data.map_position(options["baseline"])]
    photos = None if options["photos"] is None else Photos(options["photos"], data.layout)
    if photos:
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
    pictures = Pictures(Thumbnails(data, background_classes(data)), colours, photos)
    places = data.layout.units("image") if len(data.layout.images) > 1 else levels[0]
    best = _best_maps(evaluation)
    charted = best if len(entries) <= _MOST_MAPS_WITH_CHARTS else []
    is_scene = bool(data.runs) and len(data.layout.images) == 1
    is_mapped = is_scene and not (data.layout.has_volumes or data.is_multilabel)
    tile_maps, worst = list[list[Block]](), list[list[Block]]()
    for number in range(len(data.maps) if data.runs else 0):
        level = Level(replace(first_view, map=number), levels[0])
        worst.append(list(pictures.worst(level, evaluation)))
        if is_mapped:
            tile_maps.append(tile_map(level, evaluation.given_metric))

    def each_map(blocks_of: Callable[[MapView], Iterable[Block]]) -> list[Block]:
        views = {name: replace(first_view, map=map) for map, name in enumerate(data.maps)}
        return each_of(entries, lambda entry: blocks_of(views[entry.name]), best[0])

    def classes(entry: Entry) -> Iterator[Block]:
        yield from class_tables(entry, evaluation)
        if entry.name in charted:
            yield from class_figures(entry)

    def matrix(view: MapView) -> Iterator[Block]:
        entry = entries[view.map]
        cells, hectares, _ = entry.matrix
        if data.runs:
            drawn = tile_maps[view.map][0] if tile_maps and places.by == "tile" else None
            yield from confusion_blocks(
                view,
                places,
                entry.classes,
                pictures if entry.name in best else None,
                drawn.content if isinstance(drawn, Widget) else None,
            )
        else:
            yield shaded_matrix(entry.classes, cells, "{:,.10g}".format)
        if data.runs and entry.name in charted and len(in_use(cells)[0]) > MOST_CLASSES:
            yield Folded(
                "The whole matrix as a picture", [shaded_matrix(entry.classes, cells, str)]
            )
        yield from largest_confusions(entry)
        for summary, own in (
            ("The matrix in pixels" if data.runs else "The matrix with totals", cells),
            ("The matrix in hectares", hectares),
            ("The matrix with the tolerance", entry.tolerant_matrix.counts),
        ):
            if own is not None and len(own):
                yield exact_matrix(summary, entry.classes, own, len(entries))

    def curves(entry: Entry) -> Iterator[Block]:
        if scores := data.scores.get(entry.name):
            from segeval.output.report.of_others import curve_blocks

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
            aside(_ON_HEADLINES),
            _on_intervals(analysis, evaluation.first),
            *map(aside, describe_widths_of(evaluation)),
        ],
        "Objects": list(_objects(entries, best[0])),
        "Classes": [explain_class_metrics(), *each_of(entries, classes, best[0])],
        "Confusion matrix": [] if data.is_multilabel else each_map(matrix),
    }
    if is_mapped:
        sections["Tile map"] = each_map(lambda view: tile_maps[view.map])
    if data.runs:
        kind = "case" if data.layout.has_volumes else levels[0].by
        sections[f"Worst {kind}s"] = each_map(lambda view: worst[view.map])
    sections |= level_sections(evaluation, _level_blocks)
    for units in levels:
        if units.by in by_unit:
            sections[f"By {units.by}"] = each_map(partial(subset_blocks, result=by_unit[units.by]))
        elif units.by in SUBSETS or (units.by == "image" and len(units) > 1):
            listed = partial(worst_first, units=units, result=evaluation)
            sections[f"By {units.by}"] = each_map(listed)
        if units.by == "zone":
            sections["By zone"][:0] = _zone_map(first_view, units, evaluation)
    sections["Comparison"] = list(_comparison(comparison)) if comparison else []
    sections["Precision-recall"] = each_of(entries, curves, best[0])
    sections["From place to place"] = [prose("A matrix alone cannot say where its errors lie.")]
    if data.runs:
        sections["From place to place"] = [
            *side_by_side(spread.entries, spread),
            *each_map(
                lambda view: spread_blocks(view, levels, spread, with_charts=view.name in charted)
            ),
        ]
        sections["What was scored"] = [
            account_table(data.pixels, "Pixels" if data.grains[0] == 1 else "Blocks")
        ]
    if len(best) < len(entries):
        sections["Leaderboard"].append(
            aside(
                "Below, the best map comes first, and the others are folded. For all the charts "
                "and pictures of one map, make a report of it alone."
            )
        )
    sections["Reproduce"] = list(reproduce_counts(data, settings))
    crs = describe_crs("The reference is", (image.grid.crs for image in data.layout.images))
    maps = (
        and_listing(data.maps) if len(data.maps) <= MOST_SHOWN_IN_FULL else f"{len(data.maps)} maps"
    )
    return Report(f"Evaluation of {maps}{against(data.runs)}", sections, evaluation.classes, crs)


def _zone_map(first: MapView, zones: Units, result: Result) -> Iterator[Block]:
    layers, data = [], first.data
    for map, name in enumerate(data.maps):
        level, owner = Level(replace(first, map=map), zones), f" of {name}" * (len(data.maps) > 1)
        for metric in unit_metrics(result, metric_names(MAIN_OVERALL, WITH_INTERVALS)):
            values = np.full(len(zones), np.nan)
            values[level.occupied.numbers] = metric.values(level.in_occupied(metric))
            fair = np.isin(np.arange(len(zones)), level.numbers[level.judged(metric)])
            used = fair if corrects_for_chance(metric.name) else None
            if better := METRICS[metric.name].better:
                layers.append(Layer(titled(result, metric) + owner, values, better, used))
    return zone_map(recorded_zones(data.runs), zones.labels, layers)


def _level_blocks(level: Result) -> list[Block]:
    def of_map(entry: Entry) -> Iterator[Block]:
        yield from class_tables(entry, level)
        yield shaded_matrix(entry.classes, entry.matrix.counts, "{:,.10g}".format)
        yield exact_matrix(
            "The matrix with totals", entry.classes, entry.matrix.counts, len(level.entries)
        )
        yield from all_units(entry, level)

    blocks = [*headlines(level.entries, level, more=["mean_f1", "kappa"])]
    return [*blocks, *each_of(level.entries, of_map)]


def _objects(entries: Sequence[Entry], best: str) -> Iterator[Block]:
    if not (shown := [entry for entry in entries if entry.matching]):
        return
    if len(shown) <= _MOST_MAPS_WITH_CHARTS:
        from segeval.output.plots.matching import matching_chart

        yield figure("Object accuracy against the threshold", matching_chart, shown)
    yield aside("The objects of all classes are counted together.")
    yield from each_of(entries, matching_table, best)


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
        verdicts = [Folded("The verdict on each one", verdicts)]
    return [prose(*explain_ranking(comparison.ranks, comparison)), *verdicts]


def _best_maps(result: Result) -> list[str]:
    """Those that get pictures and charts, with the best first. Of many, that is one."""
    lead = result.lead_metric
    scores = [entry.value(lead) * METRICS[lead.name].better for entry in result.entries]
    order = np.argsort(np.negative(scores), kind="stable")
    best = order[:1] if len(order) > MOST_SHOWN_IN_FULL else order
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
    return aside(
        ("" if analysis.data.is_averaged else "Each score is of all the scored pixels together. ")
        + f"Its {interval_title(entry.method)} says how far it might move on other data of the "
        f"same kind. It comes from leaving out each of {entry.method.describe_blocks()} in turn "
        "(a jackknife). It says nothing of another region or another data set."
    )


def _comparison(result: Result) -> Iterator[Block]:
    if has_many(result):
        yield all_against_baseline(result)
    if len(result.contenders) <= _MOST_MAPS_WITH_CHARTS:
        from segeval.output.plots.rows import differences_chart

        yield figure("Differences between maps", differences_chart, result)
    for entry in result.challengers:
        blocks = list(against_baseline(entry, result))
        yield from [Folded(entry.name, blocks)] if has_many(result) else blocks
    yield Paragraph(
        ["The maps are compared on the very same pixels.", *describe_tests(result)], "aside"
    )
