"""Models, each of which is several training runs."""

from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, Folded, Heading, Row, table
from segeval.output.choice import (
    shown_class_metrics,
    shown_metrics,
    statistics_of,
    titled,
    value_of,
)
from segeval.output.documents import Document, tested_metrics
from segeval.output.spread_verdicts import leading_level, spread_metrics, spread_of
from segeval.output.views.parts import (
    class_cells,
    marked,
    metric_cell,
    on_two_lines,
    value_and_interval,
)
from segeval.output.views.units import unit_metrics
from segeval.output.words import describe_level, interval_title, title
from segeval.stats.chosen import ChosenMetric
from segeval.stats.jackknife import describe_blocks
from segeval.stats.registry import HEADLINES, MAIN_OVERALL
from segeval.text import plural

_DEVIATIONS = {
    "SD between\nruns": "sd_between_runs",
    "SD between runs,\nin one unit": "sd_between_runs_in_a_unit",
    "SD between\nplaces": "sd_between_places",
}


def model_tables(document: Document) -> Iterator[Block]:
    """Each model's mean over its runs, and then the runs themselves."""
    maps = {entry["name"]: entry for entry in document["maps"]}

    def cells(statistics: Document) -> dict[str, Cell]:
        mean, span = value_and_interval(statistics["value"], statistics)
        return {
            "Mean": mean,
            "SD between runs": metric_cell(statistics["sd"]),
            interval_title(document): span,
        }

    def row_of_run(run: str) -> Row:
        metrics = unit_metrics(document, tested_metrics(HEADLINES))
        scores = {titled(document, m): value_of(maps[run], m) for m in metrics}
        return {"Run": run, **{on_two_lines(k): metric_cell(v) for k, v in scores.items()}}

    for model in document["models"]:
        yield Heading(f"{model['name']}: {plural(len(model['runs']), 'run')}")
        overall = ((m, statistics_of(model, m)) for m in shown_metrics(document, MAIN_OVERALL))
        rows: list[Row] = [{"": titled(document, m), **cells(own)} for m, own in overall if own]
        yield from [table(rows)] * bool(rows)
        for name in tested_metrics(shown_class_metrics(document, ["iou"])):
            by_class = zip(class_cells(document["maps"][0]), model["per_class"][name], strict=True)
            yield table(({title(name): k, **cells(own)} for k, own in by_class), sortable=True)
        yield table(map(row_of_run, model["runs"]))


def describe_method(document: Document) -> str:
    blocks = describe_blocks(document)
    if all(len(model["runs"]) == 1 for model in document["models"]):
        return f"Intervals are from a jackknife over {blocks}."
    return f"Intervals and tests allow both for the choice of runs and for that of the {blocks}."


def deviation_tables(model: Document, document: Document) -> Iterator[Block]:
    """The spread between runs beside the spread between places, at each level."""

    def row(metric: ChosenMetric, deviations: Document) -> Row:
        mean = statistics_of(model, metric)
        cells = {header: metric_cell(deviations[key]) for header, key in _DEVIATIONS.items()}
        return {
            "": titled(document, metric),
            "Mean": marked(metric_cell(mean["value"]), mean),
            **cells,
        }

    def at(level: Document) -> Iterator[Block]:
        runs = plural(len(model["runs"]), "run")
        yield Heading(f"{model['name']}: {runs}, across {level['used']:,} {describe_level(level)}")
        found = ((m, spread_of(level, m)) for m in spread_metrics(document))
        yield table(row(metric, own) for metric, own in found if own)

    lead = leading_level(model["levels"])
    yield from at(lead)
    if others := [block for level in model["levels"] if level is not lead for block in at(level)]:
        yield Folded("At the other levels", others)
