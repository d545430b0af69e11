"""The scores of each tile, image, zone or group."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, Row, prose, table
from segeval.output.choice import lead_metric, named, shown_metrics, statistics_of, titled, value_of
from segeval.output.documents import Document
from segeval.output.views.parts import amount_cell, area_cell, marked, metric_cell, on_two_lines
from segeval.output.words import describe_place, interval_title, rounded, title
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import HEADLINES
from segeval.text import distinct, plural

MOST_LISTED = 20
WHERE_THE_REST_IS = "--format csv or --tables gives them all."


def unit_table(
    by: str,
    names: Iterable[Cell],
    scored: Column,
    metrics: Mapping[str, Column],
    hectares: Column | None = None,
) -> Block:
    """`metrics` go by their titles."""
    rows = (
        {title(by): name, "Scored": amount_cell(scored[at])}
        | ({} if hectares is None else {"Area,\nha": area_cell(hectares[at], hectares.max())})
        | {on_two_lines(metric): metric_cell(values[at]) for metric, values in metrics.items()}
        for at, name in enumerate(names)
    )
    return table(rows, sortable=True)


def unit_metrics(document: Document, usual: Iterable[str]) -> Sequence[ChosenMetric]:
    return distinct([lead_metric(document), *shown_metrics(document, usual)])


def all_units(entry: Document, document: Document) -> Iterator[Block]:
    """The entry's worst tiles or images, or all its zones or groups."""
    if "units" not in entry:
        return
    units, (overall, per_class) = entry["units"].units, entry["units"].values
    values, lead, pixels = overall | per_class, lead_metric(document), overall["scored"]
    is_subset = units.by in SUBSETS
    is_sorted = "metric" in document or not is_subset
    order = lead.worst_first(values, pixels) if is_sorted else np.arange(len(units))
    order = order[(pixels[order] > 0) | (units.by != "tile")]
    shown = order if is_subset else order[:MOST_LISTED]
    yield unit_table(
        units.by,
        (Cell(units.name(number)) for number in shown),
        pixels[shown],
        {titled(document, m): m.values(values)[shown] for m in unit_metrics(document, HEADLINES)},
        values["reference_area_ha"][shown].sum(axis=1) if "reference_area_ha" in values else None,
    )
    lines = [f"The worst by {named(document, lead)} come first."] * is_sorted
    if len(shown) < len(order):
        undefined = int(np.isnan(lead.values(values)[order[len(shown) :]]).sum())
        lacking = f", {undefined:,} of them with no {named(document, lead)}" * bool(undefined)
        more = plural(len(order) - len(shown), f"more {units.by}")
        lines += [f"Not shown: {more}{lacking}.", WHERE_THE_REST_IS]
    if len(order) < len(units):
        lines += [f"{plural(len(units) - len(order), 'tile')} had no scored pixel."]
    yield from [prose(" ".join(lines))] * bool(lines)
    if is_subset:
        yield from unit_intervals(map(entry["units"].entry, shown), document)


def maps_by_subset(document: Document) -> Iterator[Block]:
    """The leading metric of each map, or each model's mean of it, in each zone or group."""
    lead, entries = lead_metric(document), {entry["name"]: entry for entry in document["maps"]}
    runs = {model["name"]: model["runs"] for model in document.get("models", ())}
    units = document["maps"][0]["units"].units

    def row(name: str) -> Row:
        by_run = (entries[run]["units"].values for run in runs.get(name, [name]))
        means = np.mean([lead.values(own.overall | own.per_class) for own in by_run], axis=0)
        cells = {
            str(label): metric_cell(mean) for label, mean in zip(units.labels, means, strict=True)
        }
        return {f"{titled(document, lead)} by {units.by}": name, **cells}

    yield table((row(own["name"]) for own in document["leaderboard"]["rows"]), sortable=True)


def unit_intervals(units: Iterable[Document], document: Document) -> Iterator[Block]:
    """The leading intervals of the zones or groups that have any."""
    metrics = unit_metrics(document, ("mice", "accuracy", "mean_iou"))

    def row(unit: Document) -> Row:
        cells = {
            titled(document, m): marked(
                Cell(rounded(value_of(unit, m), ends, 3).span(), ends["low"]), ends
            )
            for m in metrics
            if (ends := statistics_of(unit["intervals"], m))
        }
        return {f"{interval_title(unit['intervals'])}s": describe_place(unit), **cells}

    if rows := [row(unit) for unit in units if unit.get("intervals")]:
        yield table(rows, sortable=True)
