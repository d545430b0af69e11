"""The result of `segeval evaluate` and `segeval matrix`."""

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.model.markers import NO_CLASS, pixel_account
from segeval.model.spatial import MEASURES
from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, prose, table
from segeval.output.choice import (
    shown_class_metrics,
    shown_metrics,
    statistics_of,
    titled,
    value_of,
)
from segeval.output.documents import Document
from segeval.output.views.leaderboard import WHERE_THE_DETAILS_ARE, has_many, leaderboard
from segeval.output.views.models import describe_method, model_tables
from segeval.output.views.parts import (
    amount_cell,
    area_table,
    class_cells,
    class_table,
    describe_ground,
    describe_widths_of,
    matrix_blocks,
    metric_cell,
    value_and_interval,
)
from segeval.output.views.units import all_units, maps_by_subset
from segeval.output.words import interval_title, number, title
from segeval.stats.chosen import ChosenMetric
from segeval.stats.jackknife import describe_blocks
from segeval.stats.registry import HEADLINES, METRICS, metric_names
from segeval.text import distinct, percent, plural

_AUPRC_COLUMNS = ("auprc", "baseline", "auprc_efficacy", "precision_ice", "recall_ice")
_OVER_IMAGES = ("boundary_f1_over_images",)
_CONFUSIONS_LISTED = 8


def layout(document: Document) -> Iterator[Block]:
    by_area = ", weighted by ground area" if document["weight"] == "area" else ""
    in_models = {run for model in document.get("models", ()) for run in model["runs"]}
    first, is_brief = document["maps"][0], has_many(document)
    yield from leaderboard(document)
    is_by_subset = (
        "leaderboard" in document and "units" in first and first["units"].units.by in SUBSETS
    )
    yield from maps_by_subset(document) if is_by_subset else ()
    for entry in document["maps"]:
        is_summed_up = entry["name"] in in_models or (is_brief and not in_models)
        if is_summed_up and (is_by_subset or "units" not in entry):
            continue
        scored = plural(entry["pixels"]["scored"], "scored pixel")
        yield Heading(f"{entry['name']}: {scored}{by_area}")
        if not is_brief or not is_summed_up:
            yield from headlines([entry], document)
            yield from class_tables(entry, document)
        yield from all_units(entry, document)
        yield prose(*_footer(entry, document["notes"]), *describe_widths_of(document))
    if in_models and not is_brief:
        yield from model_tables(document)
    if in_models or is_brief:
        method = [describe_method(document)] if in_models else []
        yield prose(
            *describe_ground(first),
            *describe_widths_of(document),
            *method,
            *[WHERE_THE_DETAILS_ARE] * is_brief,
        )


def matrix_layout(document: Document) -> Iterator[Block]:
    """Every metric, since a typed matrix has nothing else to show."""
    (entry,) = document["maps"]
    classes = plural(len(entry["classes"]), "class")
    yield Heading(f"{entry['name']}: {classes}, {entry['pixels']['scored']:,.12g} in all")
    yield from headlines([entry], document)
    yield from class_tables(entry, document)
    if "metrics" not in document:
        for group in distinct(METRICS[name].group for name in metric_names(per_class=True))[1:]:
            yield class_table(entry, metric_names(per_class=True, group=group))
        rest = (name for name in metric_names(per_class=False) if name not in HEADLINES)
        rows: list[Row] = [{"": title(m), "Value": metric_cell(entry["overall"][m])} for m in rest]
        yield table(rows, show_headers=False)
    yield from matrix_blocks("Matrix", entry, entry["matrix"]["counts"], "{:,.12g}".format)


def headlines(
    entries: Sequence[Document], document: Document, more: Sequence[str] = ()
) -> Iterator[Block]:
    """The leading metrics of one map beside their intervals, or of several maps side by side."""
    overall, intervals = entries[0]["overall"], entries[0]["intervals"]
    baseline = ["majority_baseline"] * (len(entries) > 1)
    metrics = shown_metrics(
        document,
        (*HEADLINES, "mean_iou_over_images", "mean_boundary_f1_over_images", *more, *baseline),
    )

    def cell(entry: Document, metric: ChosenMetric) -> Cell:
        return metric_cell(value_of(entry, metric), statistics_of(entry["intervals"], metric))

    coverage = entries[0].get("coverage", 1)
    if metrics and len(entries) > 1:
        cells = [[Cell(titled(document, m)), *(cell(e, m) for e in entries)] for m in metrics]
        if coverage < 1:
            cells.append([Cell("Coverage"), *(Cell(percent(coverage)) for _ in entries)])
        yield DisplayTable(["", *(entry["name"] for entry in entries)], cells)
    elif metrics:
        remarks = {
            "accuracy": f"majority baseline {number(overall['majority_baseline'])}",
            "mean_iou": f"pooled, over {plural(int(overall['mean_iou_classes']), 'class')}",
        }
        rows = []
        for metric in metrics:
            ends = statistics_of(intervals, metric)
            value, span = value_and_interval(value_of(entries[0], metric), ends)
            row: dict[str, Cell | str] = {"": titled(document, metric), "Value": value}
            if intervals:
                row[interval_title(intervals)] = span if ends else ""
            rows.append(row | {" ": remarks.get(metric.name, "")})
        if coverage < 1:
            remark = "of the labelled pixels"
            row = {"": "Coverage", "Value": percent(coverage), " ": remark}
            rows.append({column: row.get(column, "") for column in rows[0]})
        yield table(rows, words=(0, len(rows[0]) - 1), show_headers=bool(intervals))


def class_tables(entry: Document, document: Document) -> Iterator[Block]:
    if metrics := shown_class_metrics(document, metric_names(per_class=True, group="main")):
        yield class_table(entry, metrics)
    if "metrics" not in document:
        if (has_scores := np.isfinite(entry["per_class"].get("baseline", np.nan))).any():
            yield class_table(entry, _AUPRC_COLUMNS, has_scores)
        for measure in MEASURES:
            names = [*metric_names(entry["per_class"], measure)]
            names += _OVER_IMAGES * (
                measure == "boundary" and _OVER_IMAGES[0] in entry["per_class"]
            )
            if names:
                yield class_table(entry, names)
        yield from area_table([entry])


def largest_confusions(entry: Document, cells: Column) -> Iterator[Block]:
    """`cells` has a last column for what was predicted as no class."""
    labels = [*class_cells(entry), Cell(NO_CLASS)]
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


def _footer(entry: Document, notes: Sequence[str]) -> Iterator[str]:
    yield pixel_account(entry["pixels"])
    if misses := entry["matrix"]["unclassified"].sum().item():
        yield f"Predicted as no class, and scored as misses: {plural(misses, 'pixel')}."
    if entry["intervals"]:
        yield f"Intervals are from a jackknife over {describe_blocks(entry['intervals'])}."
    elif entry["why_no_intervals"] not in notes:
        yield entry["why_no_intervals"]
