"""Models, each of which is several training runs."""

from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, Heading, Row, table
from segeval.output.views.parts import class_cells, on_two_lines, value_and_interval, value_cell
from segeval.output.views.units import unit_metrics
from segeval.output.words import interval_title, title, titled
from segeval.results import Result
from segeval.stats.registry import WITH_INTERVALS, metric_names
from segeval.stats.scores import HEADLINES, MAIN_OVERALL, Score
from segeval.text import plural


def model_tables(result: Result) -> Iterator[Block]:
    """Each model's mean over its runs, and then the runs themselves."""
    maps = {entry.name: entry for entry in result.entries}
    of_runs = unit_metrics(result, metric_names(HEADLINES, WITH_INTERVALS))

    def cells(score: Score) -> dict[str, Cell]:
        mean, span = value_and_interval(score)
        deviation = value_cell(score.sd)
        return {"Mean": mean, "SD between runs": deviation, interval_title(result.method): span}

    def row_of_run(run: str) -> Row:
        scores = {on_two_lines(titled(result, m)): value_cell(maps[run].value(m)) for m in of_runs}
        return {"Run": run, **scores}

    for model in result.models:
        yield Heading(f"{model.name}: {plural(len(model.runs), 'run')}")
        if shown := [m for m in result.shown_metrics(MAIN_OVERALL) if m.name in model.scores]:
            yield table({"": titled(result, m), **cells(model.scores[m])} for m in shown)
        for name in metric_names(result.shown_class_metrics(["iou"]), WITH_INTERVALS):
            by_class = zip(class_cells(result.classes), model.scores.of_classes(name), strict=True)
            yield table(({title(name): k, **cells(own)} for k, own in by_class), sortable=True)
        yield table(map(row_of_run, model.runs))


def describe_method(result: Result) -> str:
    blocks = result.method.describe_blocks()
    if all(len(model.runs) == 1 for model in result.models):
        return f"Intervals are from a jackknife over {blocks}."
    return f"Intervals and tests allow both for the choice of runs and for that of the {blocks}."
