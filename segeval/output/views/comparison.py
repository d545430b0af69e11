"""The result of `segeval compare`."""

from collections.abc import Iterator

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, folded, prose, table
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
from segeval.output.views.units import (
    MOST_LISTED,
    WHERE_THE_REST_IS,
    tile_positions,
    unit_metrics,
    units_of,
)
from segeval.output.words import (
    capitalised,
    in_a_sentence,
    interval_title,
    named,
    p_value,
    phrase_in,
    titled,
    with_position,
    with_unit,
)
from segeval.results import Entry, Result
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.scores import COMPARED_PER_CLASS, HEADLINES, MAIN_OVERALL, ChosenMetric, Score
from segeval.stats.spatial import MEASURE
from segeval.text import distinct, plural


def layout(result: Result) -> Iterator[Block]:
    yield from leaderboard(result)
    if is_brief := has_many(result):
        yield all_against_baseline(result)
    for entry in result.challengers:
        heading = Heading(f"{entry.name} against the baseline, {result.base.name}")
        if not is_brief:
            yield heading._replace(lines=[" ".join(explain_difference(entry, result))])
            yield from differences(entry, result, fold=True, if_room=len(result.challengers) > 1)
        elif entry.units:
            yield from (heading, *_by_unit(entry, result))
    if result.models and not is_brief:
        yield from folded("Each model's runs", model_tables(result))
    majority = in_a_sentence("accuracy", result.first.value("majority_baseline"))
    has_majority = not (result.of_volumes or result.of_instances or result.is_multilabel)
    yield prose(
        *describe_ground(result.first),
        *describe_widths_of(result),
        *([f"The majority baseline for accuracy is {majority}."] if has_majority else []),
        *describe_tests(result),
        *([WHERE_THE_DETAILS_ARE] if is_brief else []),
    )


def describe_tests(result: Result) -> Iterator[str]:
    if len(result.challengers) > 1:
        kind = "models" if result.models else "maps"
        yield f"The p-values allow for the number of {kind} (Holm), and the intervals do not."
    yield result.scope or describe_method(result)


def against_baseline(entry: Entry, result: Result) -> Iterator[Block]:
    yield Heading(f"{entry.name} against the baseline, {result.base.name}")
    yield from differences(entry, result)


def differences(
    entry: Entry, result: Result, *, fold: bool = False, if_room: bool = False
) -> Iterator[Block]:
    """The tables of one map against the baseline. Those of metrics that the user chose never fold.

    Args:
        fold: Whether to fold all but the overall differences.
        if_room: Whether even those give way to other tables.
    """
    overall = _overall_differences(entry, result)
    is_spared = if_room and result.metrics is None
    yield from folded("The differences", overall, if_room=True) if is_spared else overall
    compared = distinct(result.overlap if name == "iou" else name for name in COMPARED_PER_CLASS)
    by_class = [_by_class(entry, result, name) for name in result.shown_class_metrics(compared)]
    if fold and result.metrics is None:
        yield from folded("The differences by class", by_class, if_room=not is_spared)
    else:
        yield from by_class
    if unions := result.unions:
        for name in unions.shown_class_metrics(compared):
            yield _by_class(result.of_unions(entry), unions, name)
    if result.metrics is None and not result.of_volumes:
        efficacies = (_by_class(entry, result, name) for name in ("recall_ice", "precision_ice"))
        yield from folded("The differences in each class's ICE", efficacies)
    if entry.units:
        first, *others = _by_unit(entry, result)
        yield first
        are_tables = fold and isinstance(others[0] if others else None, DisplayTable)
        yield from folded("Other metrics by place", others, if_room=True) if are_tables else others
    if (
        entry.wins
        and not result.of_volumes
        and (places := [*entry.wins.largest_wins, *entry.wins.largest_losses])
    ):
        rows: Iterator[Row] = (
            {
                "Largest wins and losses": with_position(own.unit, own.lat, own.lon),
                "Accuracy": value_cell("accuracy", own.accuracy, "+"),
            }
            for own in places
        )
        wins = table(rows, caption=f"Where {entry.name} differs most from {result.base.name}.")
        yield from folded("The largest wins and losses", [wins]) if fold else [wins]


def _overall_differences(entry: Entry, result: Result) -> Iterator[Block]:
    if main := result.shown_metrics(metric_names(MAIN_OVERALL, WITH_INTERVALS)):
        rows = ({"": titled(result, metric), **_cells(entry, result, metric)} for metric in main)
        yield table(rows, caption=f"{entry.name} against the baseline, {result.base.name}.")


def _cells(entry: Entry, result: Result, metric: ChosenMetric) -> Row:
    kind, base = "model" if entry.runs else "map", result.base
    theirs, ours = _score_cell(base, metric), _score_cell(entry, metric)
    return {
        "Baseline": theirs,
        f"This {kind}": ours,
        **_gap_cells(metric, entry.less(base, metric), result),
    }


def _by_class(entry: Entry, result: Result, name: str) -> Block:
    labels = enumerate(zip(class_cells(result.classes), result.classes.codes, strict=True))
    header = with_unit(capitalised(phrase_in(result, name)), name, result.distance_unit)
    is_of_instances = result.of_instances and name in MEASURE["objects"].metrics
    rows = (
        {header: label, **_cells(entry, result, ChosenMetric(name, k))}
        for k, (label, code) in labels
        if code or not (result.of_volumes or is_of_instances)
    )
    caption = f"{header} by class: {entry.name} against the baseline, {result.base.name}."
    return table(rows, sortable=True, caption=caption)


def _score_cell(entry: Entry, metric: ChosenMetric) -> Cell:
    if entry.is_only_a_range(metric.name):
        _, span = value_and_interval(metric.name, entry.scores[metric], entry.method)
        return span
    return value_cell(metric.name, entry.value(metric))


def all_against_baseline(result: Result) -> Block:
    base, lead = result.base, result.lead_metric
    header = f"{titled(result, lead)}\nagainst {base.name}"
    return table(
        (
            {header: entry.name, **_gap_cells(lead, entry.less(base, lead), result)}
            for entry in result.challengers
        ),
        caption=f"Differences in {named(result, lead)} from the baseline, {base.name}.",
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
        if result.metric is not None or len(gaps) > MOST_LISTED:
            gains = [gap.value * METRICS[metric.name].better for _, gap in gaps]
            gaps = [gaps[number] for number in np.argsort(gains, kind="stable")]
        header = f"{titled(result, metric)} in"
        yield table(
            ({header: at, **_gap_cells(metric, gap, result)} for at, gap in gaps),
            sortable=True,
            caption=f"{titled(result, metric)} of {entry.name} less that of {result.base.name}.",
            may_be_cut=True,
        )


def _largest_losses(entry: Entry, result: Result) -> Iterator[Block]:
    units, ours, base = units_of(entry).units, units_of(entry).values, units_of(result.base).values
    lead, pixels = result.lead_metric, ours["scored"]
    gaps = {name: ours[name] - base[name] for name in ours if name in METRICS}
    order = lead.worst_first(gaps | {"prevalence": ours["prevalence"]}, pixels)
    order = order[pixels[order] > 0]
    columns = {m: m.values(gaps) for m in unit_metrics(result, HEADLINES)}
    shown = order[:MOST_LISTED]
    rows = (
        {"Difference in": units.name(number), **position}
        | {
            on_two_lines(titled(result, metric)): value_cell(metric.name, own[number], "+")
            for metric, own in columns.items()
        }
        for number, position in zip(shown, tile_positions(units, shown), strict=True)
    )
    caption = f"Where {entry.name} loses most to {result.base.name}."
    yield table(rows, sortable=True, caption=caption, may_be_cut=True)
    said = f"The largest losses in {named(result, lead)} come first."
    if (rest := len(order) - MOST_LISTED) > 0:
        said += f" Not shown: {plural(rest, f'more {units.by}')}. {WHERE_THE_REST_IS}"
    yield prose(said)


def _gap_cells(metric: ChosenMetric, gap: Score, result: Result) -> Row:
    difference, span = value_and_interval(metric.name, gap, result.method, "+")
    p = Cell(p_value(gap.p), gap.p)
    return {"Difference": difference, interval_title(result.method): span, "p": p}
