"""The result of `segeval reproducibility`, as tables under their verdicts."""

import math
from collections.abc import Iterable, Iterator, Sequence

from segeval.output.blocks import Block, Heading, Row, folded, prose, table
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL, WHERE_THE_DETAILS_ARE
from segeval.output.views.parts import (
    class_cells,
    describe_widths_of,
    on_two_lines,
    score_cell,
    value_cell,
)
from segeval.output.views.spread_verdicts import (
    explain_prevalence,
    explain_runs,
    explain_steadiest,
    explain_steadiness,
    has_share,
    leading_level,
    main_levels,
)
from segeval.output.views.units import position_cells
from segeval.output.words import (
    capitalised,
    describe_left_out,
    describe_level,
    metric_text,
    named,
    rounded_score,
    title,
    titled,
)
from segeval.results import Entry, Result
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility import LevelDeviations, LevelSpread, WorstUnit
from segeval.stats.reproducibility.levels import Spread
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import and_listing, distinct, plural

_COLUMNS = ("Pooled", "Min", "Q1", "Median", "Q3", "SD")
_DEVIATIONS = ("SD between\nruns", "SD between runs,\nin one unit", "SD between\nplaces")


def layout(result: Result) -> Iterator[Block]:
    in_models = {run for model in result.models for run in model.runs if len(model.runs) > 1}
    entries = [entry for entry in result.entries if entry.name not in in_models]
    yield from side_by_side(entries, result)
    for entry in entries:
        verdict, more = explain_steadiness(entry, result), explain_prevalence(entry, result)
        yield Heading(f"{entry.name}, from place to place", [" ".join(verdict)])
        if len(entries) == 1:
            yield from map(prose, [" ".join(more)] if more else [])
            yield from spread_tables(entry, result, fold=True)
        elif len(entries) <= MOST_SHOWN_IN_FULL:
            own = [prose(" ".join(more)), *spread_tables(entry, result, fold=bool(result.metrics))]
            yield from own if result.metrics else folded("Each map's own tables", own)
    for model in result.models:
        heading = f"{model.name}, from run to run"
        yield Heading(heading, [" ".join(explain_runs(model, result))])
        yield from deviation_tables(model, result)
    pooled = ["The column Pooled has means over all images."] if result.average == "images" else []
    many = [WHERE_THE_DETAILS_ARE] if len(entries) > MOST_SHOWN_IN_FULL else []
    if remarks := [*describe_widths_of(result), *pooled, *many]:
        yield prose(*remarks)


def side_by_side(entries: Sequence[Entry], result: Result) -> Iterator[Block]:
    """The leading metric's spread for each of several maps, or nothing for one."""
    if len(entries) < 2:
        return
    metric = spread_metrics(result)[0]
    yield Heading(f"{len(entries):,} maps, side by side", [explain_steadiest(entries, result)])
    for levels in zip(*map(main_levels, entries), strict=True):
        header = f"{titled(result, metric)} across\n{describe_level(levels[0])}"
        yield table(
            (
                {header: entry.name, **_cells(metric.name, level.scores[metric])}
                for entry, level in zip(entries, levels, strict=True)
            ),
            caption=f"{titled(result, metric)} of each map across {describe_level(levels[0])}.",
        )


def spread_tables(entry: Entry, result: Result, *, fold: bool = False) -> Iterator[Block]:
    """Every metric at the main levels, and the leading one at the others."""

    def second(summary: str, blocks: Iterable[Block]) -> Iterable[Block]:
        return folded(summary, blocks, if_room=True) if fold else blocks

    first, *subsets = levels = main_levels(entry)
    yield from _level(entry, first, result)
    yield from second("The worst places", _worst(first, result))
    for level in subsets:
        yield from second(
            f"The {level.across}s", [*_level(entry, level, result), *_worst(level, result)]
        )
    if len(levels) < len(entry.spreads):
        yield from second("Other extents and grains", [_lead_across_levels(entry, result)])
    shares = _shares_by_extent(entry, result)
    yield from folded("Other extents and grains", shares) if fold else shares
    by_class = _classes(first, result)
    yield from by_class if fold and result.metrics else folded("Each class's spread", by_class)


def other_levels(entry: Entry, result: Result) -> Iterator[Block]:
    main = [level.place for level in main_levels(entry)]
    rest = (level for level in entry.spreads if level.place not in main)
    blocks = (block for level in rest for block in _level(entry, level, result))
    yield from folded("Each metric at the other extents and grains", blocks)


def deviation_tables(model: Entry, result: Result) -> Iterator[Block]:
    """The spread between runs beside the spread between places, at each level."""

    def row(metric: ChosenMetric, level: LevelDeviations) -> Row:
        mean = score_cell(metric.name, model.scores[metric], result.method)
        cells = (value_cell(metric.name, own) for own in level.scores[metric])
        deviations = zip(_DEVIATIONS, cells, strict=True)
        return {"": titled(result, metric), "Mean": mean, **dict(deviations)}

    def at(level: LevelDeviations) -> Iterator[Block]:
        runs = plural(len(model.runs), "run")
        about = f"{model.name}: {runs}, across {level.used:,} {describe_level(level)}"
        rows = (row(m, level) for m in spread_metrics(result) if m.name in level.scores)
        yield from (Heading(about), table(rows, caption=f"{about}."))

    lead = leading_level(model.deviations)
    yield from at(lead)
    others = (block for level in model.deviations if level is not lead for block in at(level))
    yield from folded("Other extents and grains", others)


def _shares_by_extent(entry: Entry, result: Result) -> Iterator[Block]:
    """The share changes so much with the tile that one of them alone would mislead."""
    grain = entry.spreads[0].grain
    metrics = [m for m in spread_metrics(result) if metric_names([m.name])]

    def row(level: LevelSpread) -> Row:
        shares = {titled(result, m): level.scores[m].prevalence_share for m in metrics}
        cells = {
            on_two_lines(name): metric_text("share", share, 2) for name, share in shares.items()
        }
        return {"Across": describe_level(level), **cells}

    levels = [level for level in entry.spreads if level.grain == grain and has_share(level)]
    if len(levels) > 1:
        yield Heading("The prevalence share at each extent")
        yield table(map(row, levels), caption="The prevalence share at each extent.")


def _lead_across_levels(entry: Entry, result: Result) -> Block:
    """Every kind of unit at the first grain, and the first kind at every grain."""
    first, metric = entry.spreads[0], spread_metrics(result)[0]
    header = f"{titled(result, metric)} across"
    rows = (
        {header: describe_level(level), "Used": f"{level.scores[metric].used:,}"}
        | _cells(metric.name, level.scores[metric], ("Pooled", "Min", "Median", "SD"))
        for level in entry.spreads
        if level.grain == first.grain
        or (level.across, level.extent) == (first.across, first.extent)
    )
    return table(
        rows, caption=f"{titled(result, metric)} of {entry.name} at each extent and grain."
    )


def _level(entry: Entry, level: LevelSpread, result: Result) -> Iterator[Block]:
    titles: dict[int, list[str]] = {}
    for metric in spread_metrics(result):
        titles.setdefault(level.scores[metric].used, []).append(named(result, metric))
    titles.pop(level.used, None)
    used = [
        f"{capitalised(and_listing(own))} use{'s' * (len(own) == 1)} {n:,}."
        for n, own in titles.items()
    ]
    left_out = [] if result.is_multilabel else [describe_left_out(level)]
    about = f"{entry.name} across {describe_level(level)}"
    yield Heading(about, [" ".join(said)] if (said := [*left_out, *used]) else [])
    rows = (
        {"": titled(result, m), **_cells(m.name, level.scores[m])} for m in spread_metrics(result)
    )
    yield table(rows, caption=f"The spread of the scores of {about}.")


def _cells(metric: str, spread: Spread, headers: Sequence[str] = _COLUMNS) -> dict[str, str]:
    cells = {header: metric_text(metric, getattr(spread, header.lower()), 3) for header in headers}
    return cells | {"Prevalence\nshare": rounded_score("share", spread.share, 2).with_ends("-")}


def _classes(level: LevelSpread, result: Result) -> Iterator[Block]:
    usual = ("f1", "hd95") if result.goes_by_dice else ("recall_ice", "precision_ice")
    for metric in result.shown_class_metrics((*usual, "auprc")):
        labels = enumerate(class_cells(result.classes))
        spreads = ((label, level.scores[ChosenMetric(metric, k)]) for k, label in labels)
        rows: list[Row] = [
            {"Class": label, "Used": str(spread.used), **_cells(metric, spread)}
            for label, spread in spreads
            if not math.isnan(spread.pooled)
        ]
        if rows:
            about = f"{title(metric)} by class, across {describe_level(level)}"
            yield from (Heading(about), table(rows, caption=f"{about}."))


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

    measure = f"by {named(result, metric)}" if metric else "for their mix of classes"
    heading = f"The worst {level.across}s {measure}"
    yield Heading(heading)
    rows = [
        {level.across.capitalize(): unit.unit}
        | _centre(unit, level)
        | {
            header: metric_text(metric.name if metric else "mice", value, 3)
            for header, value in scores(unit).items()
        }
        | ({} if result.is_multilabel else {"Largest error": unit.largest_confusion})
        for unit in level.worst
    ]
    words = (0,) if result.is_multilabel else (0, len(rows[0]) - 1)
    yield table(rows, words=words, caption=f"{heading}.")


def _centre(unit: WorstUnit, level: LevelSpread) -> dict[str, str]:
    if all(math.isfinite(own.lat) for own in level.worst):
        return position_cells(unit.lat, unit.lon)
    return {"x": f"{unit.x:.9g}", "y": f"{unit.y:.9g}"} if level.extent else {}


def spread_metrics(result: Result) -> list[ChosenMetric]:
    """The metrics whose spread is shown. The first is the one that the verdict is about."""
    mice = ChosenMetric("mice")
    if result.metrics is not None:
        return result.shown_metrics(()) or [mice]
    usual = map(ChosenMetric, result.suited(MAIN_OVERALL))
    return list(distinct([result.given_metric or mice, *usual]))
