"""The result of `segeval compare`."""

import math
from collections.abc import Iterator

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.output.blocks import Block, Cell, Folded, Heading, Row, prose, table
from segeval.output.choice import (
    difference_of,
    lead_metric,
    named,
    shown_class_metrics,
    shown_metrics,
    statistics_of,
    titled,
    value_of,
)
from segeval.output.documents import Document, tested_metrics
from segeval.output.sample_documents import is_only_a_range
from segeval.output.verdicts import baseline_entry, baseline_of, challengers, explain_difference
from segeval.output.views.leaderboard import WHERE_THE_DETAILS_ARE, has_many, leaderboard
from segeval.output.views.models import describe_method, model_tables
from segeval.output.views.parts import (
    class_cells,
    describe_ground,
    describe_widths_of,
    metric_cell,
    on_two_lines,
    value_and_interval,
)
from segeval.output.views.units import MOST_LISTED, WHERE_THE_REST_IS, unit_metrics
from segeval.output.words import describe_place, interval_title, number, p_value, title
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import HEADLINES, MAIN_OVERALL, METRICS
from segeval.text import plural


def layout(document: Document) -> Iterator[Block]:
    yield from leaderboard(document)
    if is_brief := has_many(document):
        yield _all_against_baseline(document)
    elif "models" in document:
        yield from model_tables(document)
    for entry in challengers(document):
        if not is_brief:
            yield from against_baseline(entry, document)
        elif "units" in entry:
            yield Heading(f"{entry['name']} against the baseline, {baseline_of(document)}")
            yield from _by_unit(entry, document)
    first = document["maps"][0]  # all maps have the same pixels and reference
    majority = number(first["overall"]["majority_baseline"])
    baseline = f"The majority baseline for accuracy is {majority}."
    rest = [WHERE_THE_DETAILS_ARE] * is_brief
    yield prose(
        *describe_ground(first),
        *describe_widths_of(document),
        baseline,
        *describe_tests(document),
        *rest,
    )
    for entry in () if is_brief else challengers(document):
        yield prose(*explain_difference(entry, document))


def describe_tests(document: Document) -> list[str]:
    kind = "models" if "models" in document else "maps"
    adjustment = f"The p-values are Holm-adjusted across the {kind}, and the intervals are not."
    scope = describe_method(document) if "models" in document else document["scope"]
    gaps = (gap for entry in challengers(document) for gap in entry["difference"].values())
    untested = "A thin difference has no p. For a thin mean, quote the test of the ranking."
    has_untested = any(gap["thin"] and math.isnan(gap["p"]) for gap in gaps)
    return [*[adjustment] * (len(challengers(document)) > 1), *[untested] * has_untested, scope]


def against_baseline(entry: Document, document: Document) -> Iterator[Block]:
    kind, base = "model" if "runs" in entry else "map", baseline_entry(document)

    def cells(metric: ChosenMetric) -> Row:
        theirs, ours = (_score_cell(side, metric) for side in (base, entry))
        gap = _gap_cells(difference_of(entry, base, metric), document)
        return {"Baseline": theirs, f"This {kind}": ours, **gap}

    def by_class(name: str) -> Block:
        labels = enumerate(class_cells(document["maps"][0]))
        rows = ({title(name): label, **cells(ChosenMetric(name, k))} for k, label in labels)
        return table(rows, sortable=True)

    yield Heading(f"{entry['name']} against the baseline, {base['name']}")
    if main := shown_metrics(document, tested_metrics(MAIN_OVERALL)):
        yield table({"": titled(document, metric), **cells(metric)} for metric in main)
    yield from map(
        by_class, shown_class_metrics(document, ["iou", "boundary_iou", "panoptic_quality"])
    )
    if "metrics" not in document:
        yield Folded("Class ICE", [by_class("recall_ice"), by_class("precision_ice")])
    if "units" in entry:
        yield from _by_unit(entry, document)
    if "where" in entry and (
        places := entry["where"]["largest_wins"] + entry["where"]["largest_losses"]
    ):
        gains = ((place["unit"], metric_cell(place["accuracy"], sign="+")) for place in places)
        yield table({"Largest wins and losses": unit, "Accuracy": gain} for unit, gain in gains)


def _score_cell(entry: Document, metric: ChosenMetric) -> Cell:
    value = value_of(entry, metric)
    if is_only_a_range(entry, metric.name):
        return value_and_interval(value, statistics_of(entry["intervals"], metric))[1]
    return metric_cell(value)


def _all_against_baseline(document: Document) -> Block:
    base, lead = baseline_entry(document), lead_metric(document)
    header = f"{titled(document, lead)}\nagainst {base['name']}"
    return table(
        {header: entry["name"], **_gap_cells(difference_of(entry, base, lead), document)}
        for entry in challengers(document)
    )


def _by_unit(entry: Document, document: Document) -> Iterator[Block]:
    """A table for each leading metric if the units have tests, and otherwise the worst of them."""
    if next(iter(entry["units"])).keys().isdisjoint(SUBSETS):
        yield from _largest_losses(entry, document)
        return
    both = zip(entry["units"], baseline_entry(document)["units"], strict=True)
    pairs = [(ours, theirs) for ours, theirs in both if ours["scored"]]
    for metric in unit_metrics(document, ("mice", "mean_iou")):
        gaps = [(describe_place(a), difference_of(a, b, metric)) for a, b in pairs]
        if "metric" in document:
            gains = [gap["value"] * METRICS[metric.name].better for _, gap in gaps]
            gaps = [gaps[number] for number in np.argsort(gains, kind="stable")]
        header = f"{titled(document, metric)} in"
        yield table(({header: at, **_gap_cells(gap, document)} for at, gap in gaps), sortable=True)


def _largest_losses(entry: Document, document: Document) -> Iterator[Block]:
    units, theirs = entry["units"].units, baseline_entry(document)["units"]
    ours, base = (own.values.overall | own.values.per_class for own in (entry["units"], theirs))
    lead, pixels = lead_metric(document), ours["scored"]
    gaps = {name: ours[name] - base[name] for name in ours if name in METRICS}
    order = lead.worst_first(gaps | {"prevalence": ours["prevalence"]}, pixels)
    order = order[pixels[order] > 0]
    columns = {titled(document, m): m.values(gaps) for m in unit_metrics(document, HEADLINES)}
    rows = (
        {"Difference in": units.name(number)}
        | {on_two_lines(name): metric_cell(own[number], sign="+") for name, own in columns.items()}
        for number in order[:MOST_LISTED]
    )
    yield table(rows, sortable=True)
    said = f"The largest losses in {named(document, lead)} come first."
    if (rest := len(order) - MOST_LISTED) > 0:
        said += f" Not shown: {plural(rest, f'more {units.by}')}. {WHERE_THE_REST_IS}"
    yield prose(said)


def _gap_cells(gap: Document, document: Document) -> Row:
    difference, span = value_and_interval(gap["value"], gap, "+")
    return {
        "Difference": difference,
        interval_title(document): span,
        "p": Cell(p_value(gap["p"]), gap["p"]),
    }
