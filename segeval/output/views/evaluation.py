"""The results of `segeval evaluate`, `matrix` and `curves`."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.model.markers import NO_CLASS, pixel_account
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, folded, prose, table
from segeval.output.verdicts import explain_accuracy, explain_scores
from segeval.output.views.leaderboard import (
    WHERE_THE_DETAILS_ARE,
    describe_method,
    has_many,
    leaderboard,
    model_tables,
)
from segeval.output.views.parts import (
    amount_cell,
    area_table,
    class_cells,
    class_table,
    describe_ground,
    describe_widths_of,
    matrix_blocks,
    score_cell,
    value_and_interval,
    value_cell,
)
from segeval.output.views.units import all_units, maps_by_subset
from segeval.output.words import in_a_sentence, interval_title, metric_text, phrase, title, titled
from segeval.results import Entry, Result, UnitEntries
from segeval.stats.registry import CRITERIA, METRICS, metric_names
from segeval.stats.scores import HEADLINES
from segeval.stats.spatial import MEASURE
from segeval.text import distinct, percent, plural

_AUPRC_COLUMNS = ("auprc", "baseline", "auprc_efficacy", "precision_ice", "recall_ice")
_CONFUSIONS_LISTED = 8


def layout(result: Result) -> Iterator[Block]:
    if result.ranks or result.models:
        yield from _of_several(result)
        return
    for entry in result.entries:
        yield Heading(_title(entry, result), [explain_accuracy(entry, result, _scope(result))])
        yield from headlines([entry], result)
        yield from class_tables(entry, result, fold=True)
        yield from folded("Objects at each threshold", _matching(entry, result), if_room=True)
        yield from all_units(entry, result)
        yield prose(*_footer(entry, result), *describe_widths_of(result))


def _of_several(result: Result) -> Iterator[Block]:
    """The ranking stands for the tables of each map."""
    in_models, units, is_brief = result.model_of, result.first.units, has_many(result)
    yield from leaderboard(result)
    is_by_subset = result.ranks and isinstance(units, UnitEntries) and units.units.by in SUBSETS
    if is_by_subset:
        yield maps_by_subset(result)
    for entry in result.entries:
        heading = Heading(_title(entry, result))
        if entry.units and not is_by_subset:
            yield from (heading, *all_units(entry, result))
        is_summed_up = entry.name in in_models or (is_brief and not in_models)
        if not is_summed_up:
            own = [
                heading,
                *headlines([entry], result),
                *class_tables(entry, result),
                *_matching(entry, result),
                *(all_units(entry, result) if is_by_subset else ()),
                prose(*_footer(entry, result)),
            ]
            yield from folded("Each map's own tables", own)
    if in_models and not is_brief:
        runs = model_tables(result)
        yield from folded("Each model's runs", runs, if_room=True) if result.ranks else runs
    method = [describe_method(result)] if in_models else []
    rest = [WHERE_THE_DETAILS_ARE] if is_brief else []
    yield prose(*describe_ground(result.first), *describe_widths_of(result), *method, *rest)


def _matching(entry: Entry, result: Result) -> Iterable[Block]:
    return matching_table(entry) if result.of_instances and not result.metrics else ()


def _title(entry: Entry, result: Result) -> str:
    scored = plural(entry.account["scored"], f"scored {'voxel' if result.of_volumes else 'pixel'}")
    return f"{entry.name}: {scored}{', weighted by ground area' * (result.weight == 'area')}"


def _scope(result: Result) -> str:
    """Scans and overlapping classes are not judged by their share of right pixels."""
    if result.of_volumes or result.is_multilabel:
        return ""
    return "the area" if result.weight == "area" else "the pixels"


def matrix_layout(result: Result) -> Iterator[Block]:
    (entry,) = result.entries
    classes = plural(len(entry.classes.codes), "class")
    heading = f"{entry.name}: {classes}, {entry.account['scored']:,.12g} in all"
    yield Heading(heading, [explain_accuracy(entry, result, "that total")])
    yield from headlines([entry], result)
    yield from class_tables(entry, result)
    # It shows how the table was read, so it comes before the rarer metrics.
    cells = entry.matrix.counts[:, :-1]
    matrix = matrix_blocks("Matrix", entry.classes, cells, "{:,.12g}".format)
    yield from folded("The matrix as it was read", matrix, if_room=True)
    if result.metrics is None:
        rest = (name for name in metric_names(per_class=False) if name not in HEADLINES)
        rows: list[Row] = [{"": title(m), "Value": value_cell(m, entry.value(m))} for m in rest]
        others = table(rows, show_headers=False, caption=f"Further scores of {entry.name}.")
        yield from folded("Kappa and other metrics", [others], if_room=True)
        groups = distinct(METRICS[name].group for name in metric_names(per_class=True))[1:]
        by_class = (class_table(entry, metric_names(per_class=True, group=own)) for own in groups)
        yield from folded("More metrics of each class", by_class)


def headlines(
    entries: Sequence[Entry], result: Result, more: Sequence[str] = ()
) -> Iterator[Block]:
    """The leading metrics of one map beside their intervals, or of several maps side by side."""
    first, baseline = entries[0], ["majority_baseline"] if len(entries) > 1 else []
    over_images = (f"{name}_over_images" for name in HEADLINES if result.average != "images")
    metrics = result.shown_metrics((*HEADLINES, *over_images, *more, *baseline))
    coverage = percent(1 - first.uncovered)
    if metrics and len(entries) > 1:
        cells = [
            [
                Cell(titled(result, metric)),
                *(score_cell(metric.name, own.scores[metric], own.method) for own in entries),
            ]
            for metric in metrics
        ]
        if first.uncovered:
            cells.append([Cell("Coverage"), *(Cell(coverage) for _ in entries)])
        yield DisplayTable(["", *(entry.name for entry in entries)], cells)
    elif metrics:
        over = f"over {plural(int(first.value('mean_iou_classes')), 'class')}"
        majority = metric_text("accuracy", first.value("majority_baseline"))
        remarks = {
            "accuracy": f"majority baseline {majority}",
            "mean_iou": over if result.average == "images" else f"pooled, {over}",
        }
        rows = []
        for metric in metrics:
            value, span = value_and_interval(metric.name, first.scores[metric], first.method)
            row: dict[str, Cell | str] = {"": titled(result, metric), "Value": value}
            if first.has_intervals:
                has_one = first.scores.has_interval(metric.name)
                row[interval_title(first.method)] = span if has_one else ""
            rows.append(row | {" ": remarks.get(metric.name, "")})
        if first.uncovered:
            row = {"": "Coverage", "Value": coverage, " ": "of the labelled pixels"}
            rows.append({column: row.get(column, "") for column in rows[0]})
        if not (has_remarks := any(row[" "] for row in rows)):
            rows = [{column: row[column] for column in row if column != " "} for row in rows]
        yield table(
            rows,
            words=(0, len(rows[0]) - 1) if has_remarks else (0,),
            show_headers=first.has_intervals,
            caption=f"Overall scores of {_title(first, result)}.",
        )


def class_tables(entry: Entry, result: Result, *, fold: bool = False) -> Iterator[Block]:
    """With `fold`, only the tables that the user's options ask for stand in the open."""
    for summary, blocks in _class_tables(entry, result):
        yield from folded(summary, blocks, if_room=True) if fold and summary else blocks
    if result.unions:
        own = result.of_unions(entry)
        yield from (block for _, blocks in _class_tables(own, result.unions) for block in blocks)
        dice = in_a_sentence("mean_f1", own.value("mean_f1"))
        yield prose(f"Over the unions, the mean Dice is {dice}.")


def _class_tables(entry: Entry, result: Result) -> Iterator[tuple[str, Iterable[Block]]]:
    """Each with a summary, if the answer could do without it."""
    per_class = entry.scores.per_class
    measured = [] if result.metrics is not None else list(_measure_tables(entry, result))
    if metrics := result.shown_class_metrics(metric_names(per_class=True, group="main")):
        # Scans are mostly background, which enters no mean and has no distances.
        has_background = result.of_volumes and entry.classes.kind != "union"
        shown = np.flatnonzero(entry.classes.codes) if has_background else None
        of_pixels = class_table(entry, metrics, shown, result.distance_unit)
        is_second = measured and result.of_instances
        yield "The pixels of each class" if is_second else "", [of_pixels]
    if result.metrics is not None:
        return
    if len(with_scores := np.flatnonzero(np.isfinite(per_class.get("baseline", np.nan)))):
        yield "", [class_table(entry, _AUPRC_COLUMNS, with_scores)]
    yield from measured
    yield "Each class's size", area_table(entry)


def _measure_tables(entry: Entry, result: Result) -> Iterator[tuple[str, Iterable[Block]]]:
    per_class = entry.scores.per_class
    for name, measure in MEASURE.items():
        names = metric_names(measure.metrics, name, per_class=True)
        names = [own for own in names if own not in measure.apart]
        if not (names and all(map(per_class.__contains__, names))):
            continue
        shown = None
        if name == "objects" and result.of_instances:
            shown = np.flatnonzero(entry.classes.codes)
        elif measure.of_whole_images:
            shown = np.flatnonzero(np.isfinite([per_class[own] for own in names[:-1]]).any(axis=0))
        over_images = filter(per_class.__contains__, (f"{own}_over_images" for own in names))
        yield "", [class_table(entry, [*names, *over_images], shown, result.distance_unit)]
        if measure.apart:
            yield "Split and merged objects", [class_table(entry, measure.apart, shown)]


def matching_table(entry: Entry) -> Iterator[Block]:
    if entry.matching is None:
        return
    thresholds, counts = entry.matching.thresholds, entry.matching[1:]
    rows = [
        [Cell(name), *map(amount_cell, own.tolist())]
        for name, own in zip(("Found", "Missed", "False"), counts, strict=True)
    ]
    caption = f"Objects that {entry.name} finds, misses and adds, by the IoU that a match needs."
    yield DisplayTable(
        ["IoU over", *(f"{own:.2f}" for own in thresholds)], rows, caption=caption, has_scores=False
    )


def largest_confusions(entry: Entry) -> Iterator[Block]:
    cells, labels = entry.matrix.counts, [*class_cells(entry.classes), Cell(NO_CLASS)]
    pairs = np.argwhere(np.triu(cells, 1) + np.tril(cells, -1))
    largest = np.argsort(-cells[pairs[:, 0], pairs[:, 1]], kind="stable")[:_CONFUSIONS_LISTED]
    totals = cells.sum(axis=1)
    rows = [
        [labels[r], labels[p], amount_cell(cells[r, p]), Cell(percent(cells[r, p] / totals[r]))]
        for r, p in pairs[largest]
    ]
    if rows:
        headers = ["Largest confusions", "Predicted as", "Count", "Of the class"]
        yield DisplayTable(headers, rows, words=(0, 1))


def _footer(entry: Entry, result: Result) -> Iterator[str]:
    yield pixel_account(entry.account)
    if misses := entry.matrix.unclassified.sum().item():
        yield f"Predicted as no class, and scored as misses: {plural(misses, 'pixel')}."
    if entry.has_intervals:
        yield f"Intervals are from a jackknife over {entry.method.describe_blocks()}."
    elif result.why_no_intervals and result.why_no_intervals not in result.notes:
        yield result.why_no_intervals


def curves_layout(result: Result) -> Iterator[Block]:
    (entry,) = result.entries
    yield Heading(entry.name, [explain_scores(entry)])
    yield from score_tables(entry)
    yield from all_units(entry, result)
    yield prose(pixel_account(entry.account))


def score_tables(entry: Entry) -> Iterator[Block]:
    def best(criterion: str, k: int) -> dict[str, Cell | str]:
        value = entry.scores.per_class[f"best_{criterion}"][k]
        threshold = entry.scores.per_class[f"best_{criterion}_threshold"][k]
        # No score reaches an infinite threshold, so the class is best never predicted.
        at = "-" if math.isnan(value) else "never" if threshold == math.inf else f"{threshold:.6g}"
        name = phrase(criterion)
        return {f"Best\n{name}": value_cell(criterion, value), f"Threshold for\n{name}": at}

    yield class_table(entry, metric_names(per_class=True, needs="scores"))
    rows = [
        {"Class": label} | {key: own for name in CRITERIA for key, own in best(name, k).items()}
        for k, label in enumerate(class_cells(entry.classes))
    ]
    yield table(rows, caption=f"The thresholds at which {entry.name} scores best.")
    if any("never" in row.values() for row in rows):
        yield prose("A threshold of 'never' means that it is best never to predict the class.")
