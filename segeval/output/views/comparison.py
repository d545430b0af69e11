"""The result of `segeval compare`."""

import math
from collections.abc import Iterator

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.output.blocks import Block, Cell, Folded, Heading, Row, prose, table
from segeval.output.verdicts import explain_difference
from segeval.output.views.leaderboard import (
    WHERE_THE_DETAILS_ARE,
    describe_method,
    has_many,
    leaderboard,
    model_tables,
)
from segeval.output.views.parts import (
    class_cells,
    describe_ground,
    describe_widths_of,
    on_two_lines,
    value_and_interval,
    value_cell,
)
from segeval.output.views.units import MOST_LISTED, WHERE_THE_REST_IS, unit_metrics, units_of
from segeval.output.words import (
    capitalised,
    interval_title,
    named,
    number,
    p_value,
    phrase_in,
    titled,
)
from segeval.results import Entry, Result
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.scores import COMPARED_PER_CLASS, HEADLINES, MAIN_OVERALL, ChosenMetric, Score
from segeval.stats.spatial import MEASURE
from segeval.text import distinct, plural


def layout(result: Result) -> Iterator[Block]:
    yield from leaderboard(result)
    if is_brief := has_many(result):
        yield _all_against_baseline(result)
    elif result.models:
        yield from model_tables(result)
    for entry in result.challengers:
        if not is_brief:
            yield from against_baseline(entry, result)
        elif entry.units:
            yield Heading(f"{entry.name} against the baseline, {result.base.name}")
            yield from _by_unit(entry, result)
    majority = (
        f"The majority baseline for accuracy is {number(result.first.value('majority_baseline'))}."
    )
    yield prose(
        *describe_ground(result.first),
        *describe_widths_of(result),
        *([] if result.of_volumes or result.is_multilabel else [majority]),
        *describe_tests(result),
        *([WHERE_THE_DETAILS_ARE] if is_brief else []),
    )
    if not is_brief:
        for entry in result.challengers:
            yield prose(*explain_difference(entry, result))


def describe_tests(result: Result) -> Iterator[str]:
    if len(result.challengers) > 1:
        kind = "models" if result.models else "maps"
        yield f"The p-values are Holm-adjusted across the {kind}, and the intervals are not."
    differences = (entry.differences for entry in result.contenders if entry.differences)
    gaps = (own[name] for own in differences for name in own.overall)
    if any(gap.thin and math.isnan(gap.p) for gap in gaps):
        yield "A thin difference has no p. For a thin mean, quote the test of the ranking."
    yield result.scope or describe_method(result)


def against_baseline(entry: Entry, result: Result) -> Iterator[Block]:
    yield Heading(f"{entry.name} against the baseline, {result.base.name}")
    if main := result.shown_metrics(metric_names(MAIN_OVERALL, WITH_INTERVALS)):
        yield table(
            {"": titled(result, metric), **_cells(entry, result, metric)} for metric in main
        )
    compared = distinct(result.overlap if name == "iou" else name for name in COMPARED_PER_CLASS)
    yield from (_by_class(entry, result, name) for name in result.shown_class_metrics(compared))
    if unions := result.unions:
        for name in unions.shown_class_metrics(compared):
            yield _by_class(result.of_unions(entry), unions, name)
    if result.metrics is None and not result.of_volumes:
        efficacies = (_by_class(entry, result, name) for name in ("recall_ice", "precision_ice"))
        yield Folded("Class ICE", list(efficacies))
    if entry.units:
        yield from _by_unit(entry, result)
    if (
        entry.wins
        and not result.of_volumes
        and (places := [*entry.wins.largest_wins, *entry.wins.largest_losses])
    ):
        yield table(
            {"Largest wins and losses": unit, "Accuracy": value_cell(gain, sign="+")}
            for unit, gain in places
        )


def _cells(entry: Entry, result: Result, metric: ChosenMetric) -> Row:
    kind, base = "model" if entry.runs else "map", result.base
    theirs, ours = _score_cell(base, metric), _score_cell(entry, metric)
    return {
        "Baseline": theirs,
        f"This {kind}": ours,
        **_gap_cells(entry.less(base, metric), result),
    }


def _by_class(entry: Entry, result: Result, name: str) -> Block:
    labels = enumerate(zip(class_cells(result.classes), result.classes.codes, strict=True))
    header = capitalised(phrase_in(result, name))
    is_of_instances = result.of_instances and name in MEASURE["objects"].metrics
    rows = (
        {header: label, **_cells(entry, result, ChosenMetric(name, k))}
        for k, (label, code) in labels
        if code or not (result.of_volumes or is_of_instances)
    )
    return table(rows, sortable=True)


def _score_cell(entry: Entry, metric: ChosenMetric) -> Cell:
    if entry.is_only_a_range(metric.name):
        _, span = value_and_interval(entry.scores[metric])
        return span
    return value_cell(entry.value(metric))


def _all_against_baseline(result: Result) -> Block:
    base, lead = result.base, result.lead_metric
    header = f"{titled(result, lead)}\nagainst {base.name}"
    return table(
        {header: entry.name, **_gap_cells(entry.less(base, lead), result)}
        for entry in result.challengers
    )


def _by_unit(entry: Entry, result: Result) -> Iterator[Block]:
    """A table for each leading metric if the units have tests, and otherwise the worst of them."""
    if entry.units[0].place.keys().isdisjoint(SUBSETS):
        yield from _largest_losses(entry, result)
        return
    both = zip(entry.units, result.base.units, strict=True)
    pairs = [(ours, theirs) for ours, theirs in both if ours.scored]
    for metric in unit_metrics(result, ("mice", "mean_iou")):
        gaps = [(ours.unit_name, ours.less(theirs, metric)) for ours, theirs in pairs]
        if result.metric is not None:
            gains = [gap.value * METRICS[metric.name].better for _, gap in gaps]
            gaps = [gaps[number] for number in np.argsort(gains, kind="stable")]
        header = f"{titled(result, metric)} in"
        yield table(({header: at, **_gap_cells(gap, result)} for at, gap in gaps), sortable=True)


def _largest_losses(entry: Entry, result: Result) -> Iterator[Block]:
    units, ours, base = units_of(entry).units, units_of(entry).values, units_of(result.base).values
    lead, pixels = result.lead_metric, ours["scored"]
    gaps = {name: ours[name] - base[name] for name in ours if name in METRICS}
    order = lead.worst_first(gaps | {"prevalence": ours["prevalence"]}, pixels)
    order = order[pixels[order] > 0]
    columns = {titled(result, m): m.values(gaps) for m in unit_metrics(result, HEADLINES)}
    rows = (
        {"Difference in": units.name(number)}
        | {on_two_lines(name): value_cell(own[number], sign="+") for name, own in columns.items()}
        for number in order[:MOST_LISTED]
    )
    yield table(rows, sortable=True)
    said = f"The largest losses in {named(result, lead)} come first."
    if (rest := len(order) - MOST_LISTED) > 0:
        said += f" Not shown: {plural(rest, f'more {units.by}')}. {WHERE_THE_REST_IS}"
    yield prose(said)


def _gap_cells(gap: Score, result: Result) -> Row:
    difference, span = value_and_interval(gap, "+")
    p = Cell(p_value(gap.p), gap.p)
    return {"Difference": difference, interval_title(result.method): span, "p": p}
