"""The results of `segeval evaluate`, `matrix` and `curves`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.model.markers import NO_CLASS, pixel_account
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, prose, table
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
from segeval.output.words import interval_title, number, title, titled
from segeval.results import Entry, Result, UnitEntries
from segeval.stats.registry import CRITERIA, METRICS, metric_names
from segeval.stats.scores import HEADLINES
from segeval.stats.spatial import MEASURE
from segeval.text import distinct, percent, plural

_AUPRC_COLUMNS = ("auprc", "baseline", "auprc_efficacy", "precision_ice", "recall_ice")
_CONFUSIONS_LISTED = 8


def layout(result: Result) -> Iterator[Block]:
    by_area = ", weighted by ground area" if result.weight == "area" else ""
    in_models = result.model_of
    units, is_brief = result.first.units, has_many(result)
    yield from leaderboard(result)
    is_by_subset = result.ranks and isinstance(units, UnitEntries) and units.units.by in SUBSETS
    if is_by_subset:
        yield maps_by_subset(result)
    for entry in result.entries:
        is_summed_up = entry.name in in_models or (is_brief and not in_models)
        if is_summed_up and (is_by_subset or not entry.units):
            continue
        scored = plural(
            entry.account["scored"], f"scored {'voxel' if result.of_volumes else 'pixel'}"
        )
        yield Heading(f"{entry.name}: {scored}{by_area}")
        if not is_brief or not is_summed_up:
            yield from headlines([entry], result)
            yield from class_tables(entry, result)
            yield from matching_table(entry) if result.of_instances and not result.metrics else ()
        yield from all_units(entry, result)
        yield prose(*_footer(entry, result), *describe_widths_of(result))
    if in_models and not is_brief:
        yield from model_tables(result)
    if in_models or is_brief:
        method = [describe_method(result)] if in_models else []
        rest = [WHERE_THE_DETAILS_ARE] if is_brief else []
        yield prose(*describe_ground(result.first), *describe_widths_of(result), *method, *rest)


def matrix_layout(result: Result) -> Iterator[Block]:
    """Every metric, since a typed matrix has nothing else to show."""
    (entry,) = result.entries
    classes = plural(len(entry.classes.codes), "class")
    yield Heading(f"{entry.name}: {classes}, {entry.account['scored']:,.12g} in all")
    yield from headlines([entry], result)
    yield from class_tables(entry, result)
    if result.metrics is None:
        for group in distinct(METRICS[name].group for name in metric_names(per_class=True))[1:]:
            yield class_table(entry, metric_names(per_class=True, group=group))
        rest = (name for name in metric_names(per_class=False) if name not in HEADLINES)
        rows: list[Row] = [{"": title(m), "Value": value_cell(entry.value(m))} for m in rest]
        yield table(rows, show_headers=False)
    yield from matrix_blocks(
        "Matrix", entry.classes, entry.matrix.counts[:, :-1], "{:,.12g}".format
    )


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
            [Cell(titled(result, metric)), *(score_cell(own.scores[metric]) for own in entries)]
            for metric in metrics
        ]
        if first.uncovered:
            cells.append([Cell("Coverage"), *(Cell(coverage) for _ in entries)])
        yield DisplayTable(["", *(entry.name for entry in entries)], cells)
    elif metrics:
        over = f"over {plural(int(first.value('mean_iou_classes')), 'class')}"
        remarks = {
            "accuracy": f"majority baseline {number(first.value('majority_baseline'))}",
            "mean_iou": over if result.average == "images" else f"pooled, {over}",
        }
        rows = []
        for metric in metrics:
            value, span = value_and_interval(first.scores[metric])
            row: dict[str, Cell | str] = {"": titled(result, metric), "Value": value}
            if first.has_intervals:
                has_one = first.scores.has_interval(metric.name)
                row[interval_title(first.method)] = span if has_one else ""
            rows.append(row | {" ": remarks.get(metric.name, "")})
        if first.uncovered:
            row = {"": "Coverage", "Value": coverage, " ": "of the labelled pixels"}
            rows.append({column: row.get(column, "") for column in rows[0]})
        yield table(rows, words=(0, len(rows[0]) - 1), show_headers=first.has_intervals)


def class_tables(entry: Entry, result: Result) -> Iterator[Block]:
    yield from _class_tables(entry, result)
    if result.unions:
        yield from _class_tables(own := result.of_unions(entry), result.unions)
        yield prose(f"Over the unions, the mean Dice is {number(own.value('mean_f1'))}.")


def _class_tables(entry: Entry, result: Result) -> Iterator[Block]:
    if metrics := result.shown_class_metrics(metric_names(per_class=True, group="main")):
        yield class_table(entry, metrics)
    if result.metrics is not None:
        return
    per_class = entry.scores.per_class
    if len(with_scores := np.flatnonzero(np.isfinite(per_class.get("baseline", np.nan)))):
        yield class_table(entry, _AUPRC_COLUMNS, with_scores)
    for name, measure in MEASURE.items():
        names = metric_names(measure.metrics, name, per_class=True)
        names = [own for own in names if own not in measure.apart]
        if names and all(map(per_class.__contains__, names)):
            over_images = (f"{name}_over_images" for name in names)
            has_any = np.isfinite([per_class[own] for own in names[:-1]]).any(axis=0)
            shown = np.flatnonzero(has_any) if measure.of_whole_images else None
            shown = (
                np.flatnonzero(entry.classes.codes)
                if name == "objects" and result.of_instances
                else shown
            )
            yield class_table(entry, [*names, *filter(per_class.__contains__, over_images)], shown)
            yield from [class_table(entry, measure.apart, shown)] if measure.apart else []
    yield from area_table(entry)


def matching_table(entry: Entry) -> Iterator[Block]:
    if entry.matching is None:
        return
    thresholds, counts = entry.matching.thresholds, entry.matching[1:]
    rows = [
        [Cell(name), *map(amount_cell, own.tolist())]
        for name, own in zip(("Found", "Missed", "False"), counts, strict=True)
    ]
    yield DisplayTable(["IoU over", *(f"{own:.2f}" for own in thresholds)], rows)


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
    yield Heading(f"{entry.name}: {plural(entry.account['scored'], 'scored pixel')}")
    yield from score_tables(entry)
    yield from all_units(entry, result)
    yield prose(pixel_account(entry.account))


def score_tables(entry: Entry) -> Iterator[Block]:
    def best(criterion: str, k: int) -> str:
        value = entry.scores.per_class[f"best_{criterion}"][k]
        threshold = entry.scores.per_class[f"best_{criterion}_threshold"][k]
        return "-" if math.isnan(value) else f"{number(value)} at {threshold:.6g}"

    yield class_table(entry, metric_names(per_class=True, needs="scores"))
    yield table(
        {"Best, at threshold": label} | {title(name): best(name, k) for name in CRITERIA}
        for k, label in enumerate(class_cells(entry.classes))
    )
