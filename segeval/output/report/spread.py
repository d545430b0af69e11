"""How scores spread across places, and across training runs."""

from collections.abc import Iterator, Sequence

from segeval.model.layout import Units
from segeval.output.blocks import Block, aside, prose
from segeval.output.plots.prevalence import scatter_chart, split_chart
from segeval.output.plots.runs import runs_chart
from segeval.output.plots.spread import extent_chart, grain_chart
from segeval.output.plots.subject import main_metrics
from segeval.output.report.parts import (
    figure,
)
from segeval.output.spread_verdicts import explain_spread, leading_level
from segeval.output.views.models import describe_method, model_tables
from segeval.output.views.reproducibility import deviation_tables, other_levels, spread_tables
from segeval.output.words import titled
from segeval.results import Result
from segeval.stats.block_intervals import RunsByModel
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import ChosenMetric


def model_blocks(result: Result, view: MapView, runs: RunsByModel) -> Iterator[Block]:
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
    yield prose(*explain_spread(entry, result))
    if all(level.scores["accuracy"].used < 2 for level in entry.spreads):
        return
    yield from spread_tables(entry, result)
    yield aside(
        "Pooled values are of all scored pixels. The prevalence share is the part of the variance "
        "that is associated with class prevalence, which need not be its cause. For every metric "
        "it is of the places that MICE uses, which have a mix of classes."
    )
    yield from other_levels(entry, result)
    if not with_charts:
        return
    first, metrics = Level(view, levels[0]), main_metrics(view.data)
    if first.units.by == "tile":
        yield figure("Spread by extent", extent_chart, view, levels, metrics)
    if len(view.data.grains) > 1:
        yield figure("Spread by grain", grain_chart, first, metrics)
    lead = _plotted(result)
    yield figure(f"{titled(result, lead)} against prevalence", scatter_chart, first, lead)
    yield figure("The split of variance", split_chart, first, metrics, levels)
