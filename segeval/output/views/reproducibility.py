"""The result of `segeval reproducibility`."""

import math
from collections.abc import Iterator, Sequence

from segeval.output.blocks import Block, Folded, Heading, Row, prose, table
from segeval.output.spread_verdicts import (
    explain_runs,
    explain_spread,
    explain_steadiest,
    has_share,
    leading_level,
    main_levels,
    spread_metrics,
)
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL, WHERE_THE_DETAILS_ARE
from segeval.output.views.parts import (
    class_cells,
    describe_widths_of,
    marked,
    on_two_lines,
    value_cell,
)
from segeval.output.words import (
    describe_left_out,
    describe_level,
    metric_text,
    named,
    number,
    rounded,
    title,
    titled,
)
from segeval.results import Entry, Result
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility.analysis import LevelDeviations, LevelSpread, WorstUnit
from segeval.stats.reproducibility.levels import Spread
from segeval.stats.scores import ChosenMetric
from segeval.text import and_listing, plural

_COLUMNS = ("Pooled", "Min", "Q1", "Median", "Q3", "SD")
_DEVIATIONS = ("SD between\nruns", "SD between runs,\nin one unit", "SD between\nplaces")


def layout(result: Result) -> Iterator[Block]:
    in_models = {run for model in result.models for run in model.runs if len(model.runs) > 1}
    entries = [entry for entry in result.entries if entry.name not in in_models]
    yield from side_by_side(entries, result)
    for entry in entries:
        yield Heading(f"What the numbers say of {entry.name}", explain_spread(entry, result))
    for model in result.models:
        heading = f"What the numbers say of the runs of {model.name}"
        yield Heading(heading, explain_runs(model, result))
    if len(entries) <= MOST_SHOWN_IN_FULL:
        for entry in entries:
            yield from spread_tables(entry, result)
    for model in result.models:
        yield from deviation_tables(model, result)
    yield prose(*describe_widths_of(result), WHERE_THE_DETAILS_ARE)


def side_by_side(entries: Sequence[Entry], result: Result) -> Iterator[Block]:
    """The leading metric's spread for each of several maps, or nothing for one."""
    if len(entries) < 2:
        return
    metric = spread_metrics(result)[0]
    yield Heading(f"{len(entries):,} maps, side by side", [explain_steadiest(entries, result)])
    for levels in zip(*map(main_levels, entries), strict=True):
        header = f"{titled(result, metric)} across\n{describe_level(levels[0])}"
        yield table(
            {header: entry.name, **_cells(metric.name, level.scores[metric])}
            for entry, level in zip(entries, levels, strict=True)
        )


def spread_tables(entry: Entry, result: Result) -> Iterator[Block]:
    """Every metric at the main levels, and the leading one at the others."""
    levels = main_levels(entry)
    for level in levels:
        yield from _level(entry, level, result)
        yield from _worst(level, result)
    if len(levels) < len(entry.spreads):
        yield _lead_across_levels(entry, result)
    yield from _shares_by_extent(entry, result)
    yield Folded("By class", list(_classes(levels[0], result)))


def other_levels(entry: Entry, result: Result) -> Iterator[Block]:
    main = [level.place for level in main_levels(entry)]
    rest = (level for level in entry.spreads if level.place not in main)
    if blocks := [block for level in rest for block in _level(entry, level, result)]:
        yield Folded("Each metric at the other levels", blocks)


def deviation_tables(model: Entry, result: Result) -> Iterator[Block]:
    """The spread between runs beside the spread between places, at each level."""

    def row(metric: ChosenMetric, level: LevelDeviations) -> Row:
        mean = marked(value_cell(model.value(metric)), thin=model.scores[metric].thin)
        deviations = zip(_DEVIATIONS, map(value_cell, level.scores[metric]), strict=True)
        return {"": titled(result, metric), "Mean": mean, **dict(deviations)}

    def at(level: LevelDeviations) -> Iterator[Block]:
        runs = plural(len(model.runs), "run")
        yield Heading(f"{model.name}: {runs}, across {level.used:,} {describe_level(level)}")
        yield table(row(m, level) for m in spread_metrics(result) if m.name in level.scores)

    lead = leading_level(model.deviations)
    yield from at(lead)
    if others := [block for level in model.deviations if level is not lead for block in at(level)]:
        yield Folded("At the other levels", others)


def _shares_by_extent(entry: Entry, result: Result) -> Iterator[Block]:
    """The share changes so much with the tile that one of them alone would mislead."""
    grain = entry.spreads[0].grain
    metrics = [m for m in spread_metrics(result) if metric_names([m.name])]

    def row(level: LevelSpread) -> Row:
        shares = {titled(result, m): level.scores[m].prevalence_share for m in metrics}
        cells = {on_two_lines(name): number(share, 2) for name, share in shares.items()}
        return {"Across": describe_level(level), **cells}

    levels = [level for level in entry.spreads if level.grain == grain and has_share(level)]
    if len(levels) > 1:
        yield Heading("The prevalence share at each extent")
        yield table(map(row, levels))


def _lead_across_levels(entry: Entry, result: Result) -> Block:
    """Every kind of unit at the first grain, and the first kind at every grain."""
    first, metric = entry.spreads[0], spread_metrics(result)[0]
    header = f"{titled(result, metric)} across"
    return table(
        {header: describe_level(level), "Used": f"{level.scores[metric].used:,}"}
        | _cells(metric.name, level.scores[metric], ("Pooled", "Min", "Median", "SD"))
        for level in entry.spreads
        if level.grain == first.grain
        or (level.across, level.extent) == (first.across, first.extent)
    )


def _level(entry: Entry, level: LevelSpread, result: Result) -> Iterator[Block]:
    titles: dict[int, list[str]] = {}
    for metric in spread_metrics(result):
        titles.setdefault(level.scores[metric].used, []).append(named(result, metric))
    titles.pop(level.used, None)
    used = [f"The spread of {and_listing(own)} is over {n:,}." for n, own in titles.items()]
    yield Heading(f"{entry.name} across {describe_level(level)}", [describe_left_out(level), *used])
    yield table(
        {"": titled(result, m), **_cells(m.name, level.scores[m])} for m in spread_metrics(result)
    )


def _cells(metric: str, spread: Spread, headers: Sequence[str] = _COLUMNS) -> dict[str, str]:
    cells = {header: metric_text(metric, getattr(spread, header.lower()), 3) for header in headers}
    return cells | {"Prevalence\nshare": rounded(spread.share, 2).with_ends("-")}


def _classes(level: LevelSpread, result: Result) -> Iterator[Block]:
    for metric in result.shown_class_metrics(("recall_ice", "precision_ice", "auprc")):
        labels = enumerate(class_cells(result.classes))
        spreads = ((label, level.scores[ChosenMetric(metric, k)]) for k, label in labels)
        rows: list[Row] = [
            {"Class": label, "Used": str(spread.used), **_cells(metric, spread)}
            for label, spread in spreads
            if not math.isnan(spread.pooled)
        ]
        if rows:
            yield Heading(f"{title(metric)} by class, across {describe_level(level)}")
            yield table(rows)


def _worst(level: LevelSpread, result: Result) -> Iterator[Block]:
    if not level.worst:
        return
    metric = result.given_metric
    have_mice = not any(math.isnan(unit.expected_mice) for unit in level.worst)

    def scores(unit: WorstUnit) -> dict[str, float | None]:
        if metric:
            return {titled(result, metric): unit.value}
        if have_mice:
            return {"MICE": unit.mice, "Expected": unit.expected_mice}
        return {"Accuracy": unit.accuracy, "Expected": unit.expected_accuracy}

    heading = "Furthest below what their prevalence predicts"
    if metric:
        heading = f"The worst by {named(result, metric)}"
    yield Heading(f"{heading}, among {describe_level(level)}")
    rows = [
        {level.across.capitalize(): unit.unit}
        | ({"x": f"{unit.x:.9g}", "y": f"{unit.y:.9g}"} if level.extent else {})
        | {header: number(value, 3) for header, value in scores(unit).items()}
        | {"Largest error": unit.largest_confusion}
        for unit in level.worst
    ]
    yield table(rows, words=(0, len(rows[0]) - 1))
