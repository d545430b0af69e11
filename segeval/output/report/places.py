"""The report's sections on places: a table of each kind of unit, and the spread of scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.model.layout import Units
from segeval.output.blocks import Block, Cell, aside, prose
from segeval.output.plots import main_metrics
from segeval.output.report import exact_matrix, figure
from segeval.output.views.leaderboard import describe_method, model_tables
from segeval.output.views.reproducibility import (
    deviation_tables,
    other_levels,
    spread_tables,
)
from segeval.output.views.spread_verdicts import (
    explain_prevalence,
    explain_steadiness,
    leading_level,
)
from segeval.output.views.units import unit_intervals, unit_metrics, unit_table, units_of
from segeval.output.words import named, titled
from segeval.results import Result
from segeval.stats.jackknife.models import RunsByModel
from segeval.stats.registry import WITH_INTERVALS, metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import plural

MOST_UNITS_LISTED = 200
_MOST_CELLS_OF_ZONES = 20_000


def subset_blocks(view: MapView, result: Result) -> Iterator[Block]:
    """Each zone or group, with its intervals and, as far as there is room, its matrix."""
    entry = result.entries[view.map]
    units = [unit for unit in entry.units if unit.scored]
    yield from worst_first(view, units_of(entry).units, result)
    yield from unit_intervals(units, result)
    for unit in units:
        cells = unit.matrix.counts
        if len(result.entries) * len(units) * cells.size <= _MOST_CELLS_OF_ZONES:
            yield exact_matrix(f"The matrix of {unit.unit_name}", entry.classes, cells)


def worst_first(view: MapView, units: Units, result: Result) -> Iterator[Block]:
    """Each image's, zone's or group's own metrics, as far as there is room."""
    level = Level(view, units)
    numbers, pixels, _ = level.occupied
    shown = unit_metrics(result, metric_names(MAIN_OVERALL, WITH_INTERVALS))
    listed = shown[0].worst_first(level.in_occupied(shown[0]), pixels)[:MOST_UNITS_LISTED]
    mixed = numbers if result.is_multilabel else level.numbers[level.mixed]
    remarks = (
        filter(None, [at, "" if n in mixed else "no fair MICE"])
        for n, at in zip(numbers[listed], units.describe_positions(numbers[listed]), strict=True)
    )
    names = (
        Cell(name, lines=(name, "; ".join(own)))
        for name, own in zip(map(units.name, numbers[listed]), remarks, strict=True)
    )
    metrics = {m: m.values(level.in_occupied(m))[listed] for m in shown}
    yield unit_table(result, units.by, names, pixels[listed], metrics)
    if not np.isin(numbers[listed], mixed).all():
        yield aside(
            "A place has no fair MICE if it holds nearly one class only, or has few scored pixels. "
            "MICE swings wildly there."
        )
    if len(listed) < len(numbers):
        yield aside(
            f"These are the {len(listed)} worst of {len(numbers):,} by "
            f"{named(result, shown[0])}. For all of them, run segeval evaluate with "
            f"--by {units.by} --format csv."
        )
    if empty := level.left_out["empty"]:
        yield aside(f"The table leaves out {plural(empty, units.by)} with no scored pixel.")


def model_blocks(result: Result, view: MapView, runs: RunsByModel) -> Iterator[Block]:
    from segeval.output.plots.spread import runs_chart

    yield from model_tables(result)
    yield aside(describe_method(result))
    lead = leading_level(result.models[0].deviations)
    level = Level(view, view.data.layout.units(lead.across, lead.extent))
    yield figure("Runs and places", runs_chart, level, runs, _plotted(result))
    for model in result.models:
        yield from deviation_tables(model, result)


def _plotted(result: Result) -> ChosenMetric:
    """Charts set a metric beside what prevalence predicts, which is not known of scores."""
    metric = result.given_metric
    return metric if metric and metric_names([metric.name]) else ChosenMetric("mice")


def spread_blocks(
    view: MapView, levels: Sequence[Units], result: Result, *, with_charts: bool
) -> Iterator[Block]:
    entry = result.entries[view.map]
    yield prose(*explain_steadiness(entry, result))
    if sentences := explain_prevalence(entry, result):
        yield prose(*sentences)
    always = "mean_f1" if result.is_multilabel else "accuracy"
    if all(level.scores[always].used < 2 for level in entry.spreads):
        return
    yield from spread_tables(entry, result)
    yield aside(
        "A pooled score is that of all the pixels together. The prevalence share is how much of a "
        "score's variance from place to place goes with the mix of classes in those places, which "
        "need not be its cause. It is measured only in places that have a mix of classes."
    )
    yield from other_levels(entry, result)
    if not with_charts or result.is_multilabel:
        return
    from segeval.output.plots.spread import extent_chart, grain_chart, scatter_chart, split_chart

    first, metrics = Level(view, levels[0]), main_metrics(view.data)
    if first.units.by == "tile":
        yield figure("Spread by extent", extent_chart, view, levels, metrics)
    if len(view.data.grains) > 1:
        yield figure("Spread by grain", grain_chart, first, metrics)
    lead = _plotted(result)
    yield figure(f"{titled(result, lead)} against prevalence", scatter_chart, first, lead)
    yield figure("What the variance goes with", split_chart, first, metrics, levels)
