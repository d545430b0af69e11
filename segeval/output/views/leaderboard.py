"""Several maps or models: ranked in one table under a verdict, and each model's runs."""

import math
from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, aside, table
from segeval.output.views.parts import (
    class_cells,
    marked,
    on_two_lines,
    value_and_interval,
    value_cell,
)
from segeval.output.views.units import unit_metrics
from segeval.output.words import (
    in_a_sentence,
    interval_title,
    metric_text,
    named,
    p_in_a_sentence,
    phrase_in,
    title,
    titled,
)
from segeval.results import Ranks, Result
from segeval.results.of_counts import MOST_CLASSES_UNASKED, ranked_class_metrics
from segeval.stats.comparison import Standing
from segeval.stats.jackknife import FEWEST_BLOCKS
from segeval.stats.proportions import MEANS
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.scores import HEADLINES, MAIN_OVERALL, ChosenMetric, Score
from segeval.text import and_listing, listing, percent, plural

MOST_SHOWN_IN_FULL = 3  # maps or models; with more, the leaderboard stands for their own tables
WHERE_THE_DETAILS_ARE = "Every other score and interval is in --report, --tables or --format csv."


def leaderboard(result: Result) -> Iterator[Block]:
    """Nothing, if the result has one map or model."""
    if ranks := result.ranks:
        ranked, lead = plural(len(ranks.rows), _kind(result)), named(result, ranks.metrics[0])
        yield Heading(f"{ranked}, ranked by {lead}", [" ".join(explain_ranking(ranks, result))])
        yield from leaderboard_table(ranks, result)


def leaderboard_table(ranks: Ranks, result: Result) -> Iterator[Block]:
    lead, by_class, classes = ranks.metrics[0], ranked_class_metrics(result), result.classes

    def is_one_of_many(metric: ChosenMetric) -> bool:
        return metric.name in by_class and metric != lead

    def header(metric: ChosenMetric) -> str:
        if metric.position is not None and is_one_of_many(metric) and len(by_class) == 1:
            name = classes.names[metric.position]
            return f"Class\n{name}" if name == str(classes.codes[metric.position]) else name
        return on_two_lines(titled(result, metric))

    def cell(metric: ChosenMetric, score: Standing) -> Cell:
        text = metric_text(metric.name, score.value, 3 if is_one_of_many(metric) else 4)
        plain = Cell(text, score.value)
        if score.standing in ("best", "tied"):
            plain = plain._replace(standing=score.standing)
        # A mean is tested without its rare classes, and those have marks of their own.
        return marked(plain, score.thin and metric.name not in MEANS)

    headers = [_kind(result).capitalize(), *map(header, ranks.metrics)]
    rows = {name: [Cell(name), *map(cell, ranks.metrics, own)] for name, own in ranks.rows.items()}
    if result.models:
        headers.insert(2, "SD over\nruns")
        for model in result.models:
            deviation = model.scores[lead].sd
            rows[model.name].insert(2, Cell(metric_text(lead.name, deviation), deviation))
    if (coverage := 1 - result.first.uncovered) < 1:
        headers.append("Coverage")
        for row in rows.values():
            row.append(Cell(percent(coverage), coverage))
    caption = f"{plural(len(rows), _kind(result))}, ranked by {named(result, lead)}."
    remarks = " ".join(_remarks(ranks, result, by_class))
    caption += f" {remarks}"
    yield DisplayTable(headers, list(rows.values()), sortable=True, caption=caption)
    if result.unions and result.unions.ranks:
        yield Heading("Unions of classes")
        yield next(leaderboard_table(result.unions.ranks, result.unions))
    yield aside(remarks)
    if not by_class and len(classes.codes) > MOST_CLASSES_UNASKED and result.metrics is None:
        each = f"each of the {len(classes.codes):,} classes"
        yield aside(f"--metrics mice,mean_iou,iou adds a column for {each}.")


def has_many(result: Result) -> bool:
    return len(result.contenders) > MOST_SHOWN_IN_FULL


def explain_ranking(ranks: Ranks, result: Result) -> list[str]:
    """Which is best, whether its lead is real, and whether the other metrics agree."""
    metric, scores = ranks.metrics[0], {name: row[0] for name, row in ranks.rows.items()}
    (best, top), (second, gap), *_ = scores.items()
    if math.isnan(top.value):
        return [f"No {_kind(result)} has a value of {named(result, metric)} to rank it by."]
    value = in_a_sentence(metric.name, top.value)
    lead = in_a_sentence(metric.name, abs(gap.difference), sign="+").replace("+", "")
    opening = f"{best} has the best {named(result, metric)}, {value}"
    is_partial = ranks.rare_classes and _is_thin_mean(ranks, metric, gap)
    scope = f", leaving out {_rare_names(ranks, result)}" if is_partial else ""
    test = f" ({p_in_a_sentence(gap.p)}{scope})" if math.isfinite(gap.p) else ""
    ahead = f"it is {lead} ahead of {second}{test}"
    equal, tied, untested = (
        listing([name for name, own in scores.items() if own.standing == word and name != best])
        for word in ("best", "tied", "untested")
    )
    if equal:
        sentences = [f"{opening}, which it shares with {equal}."]
        if tied:
            sentences.append(f"It cannot be told from {tied} either.")
    elif tied == second:
        sentences = [f"{opening}, but cannot be told from {tied}: it is only {lead} ahead{test}."]
    elif tied:
        sentences = [f"{opening}, but cannot be told from {tied}: {ahead}."]
    elif gap.standing == "behind":
        caveat = ", rare classes aside," if scope else ""
        sentences = [f"{opening}, and{caveat} its lead is real: {ahead}."]
        if untested:
            sentences.append(f"It is not tested against {untested}.")
    elif math.isnan(gap.value):
        sentences = [f"{opening}. The others have none."]
    elif ranks.method.blocks < FEWEST_BLOCKS:
        sentences = [f"{opening}: {ahead}, which {ranks.method.describe_blocks()} cannot test."]
    else:
        reason = ", as too few places show it" if gap.thin else ""
        sentences = [f"{opening}: {ahead}. That is not tested{reason}."]
    return sentences + _disagreement(result, best)


def _disagreement(result: Result, best: str) -> list[str]:
    """It asks every headline metric, whether or not the table shows it."""
    rivals: dict[str, list[str]] = {}
    for name in result.headlines:
        values = {own.name: own.value(name) * METRICS[name].better for own in result.contenders}
        ahead = {rival: value for rival, value in values.items() if value > values[best] + 1e-12}
        if ahead:
            rivals.setdefault(max(ahead, key=ahead.__getitem__), []).append(phrase_in(result, name))
    others = (f"by {and_listing(names)} the best is {rival}" for rival, names in rivals.items())
    return [f"The metrics disagree: {'; '.join(others)}."] if rivals else []


def _remarks(ranks: Ranks, result: Result, by_class: list[str]) -> Iterator[str]:
    if len(by_class) == 1:
        yield f"A class's column has its {phrase_in(result, by_class[0])}."
    scores = (each for row in ranks.rows.values() for each in zip(ranks.metrics, row, strict=True))
    if not (tested := [(metric, own) for metric, own in scores if math.isfinite(own.p)]):
        yield "No score is tested against the best."
        return
    level, runs = (1 - ranks.method.confidence) * 100, " and over the runs" if result.models else ""
    yield (
        f"Each score is tested against the best at the {level:g}% level, "
        f"on the same {ranks.method.describe_blocks()}{runs}."
    )
    if len(ranks.rows) > 2:
        yield "The p-values allow for the number of pairs that could have been compared."
    if ranks.rare_classes and any(_is_thin_mean(ranks, *each) for each in tested):
        yield (
            f"Means over classes are tested without {_rare_names(ranks, result)}, which too few "
            "places have."
        )
    if not (result.models or result.scope):
        yield "The tests compare these maps as they are, and not the methods that made them."


def _rare_names(ranks: Ranks, result: Result) -> str:
    names = dict(zip(result.classes.codes, result.classes.names, strict=True))
    return listing(names[code] for code in ranks.rare_classes)


def _is_thin_mean(ranks: Ranks, metric: ChosenMetric, score: Standing) -> bool:
    return metric.name in MEANS and score.thin and ranks.method.interval != "wald"


def _kind(result: Result) -> str:
    return "model" if result.models else "map"


def model_tables(result: Result) -> Iterator[Block]:
    """Each model's mean over its runs, and then the runs themselves."""
    maps = {entry.name: entry for entry in result.entries}
    of_runs = unit_metrics(result, metric_names(HEADLINES, WITH_INTERVALS))

    def cells(metric: str, score: Score) -> dict[str, Cell]:
        mean, span = value_and_interval(metric, score, result.method)
        deviation = value_cell(metric, score.sd)
        return {"Mean": mean, "SD between runs": deviation, interval_title(result.method): span}

    def row_of_run(run: str) -> Row:
        scores = {
            on_two_lines(titled(result, metric)): value_cell(metric.name, maps[run].value(metric))
            for metric in of_runs
        }
        return {"Run": run, **scores}

    for model in result.models:
        runs = plural(len(model.runs), "run")
        yield Heading(f"{model.name}: {runs}")
        if shown := [m for m in result.shown_metrics(MAIN_OVERALL) if m.name in model.scores]:
            yield table(
                ({"": titled(result, m), **cells(m.name, model.scores[m])} for m in shown),
                caption=f"Scores of {model.name}, as means over {runs}.",
            )
        for name in metric_names(
            result.shown_class_metrics([result.overlap, "hd95"]), WITH_INTERVALS
        ):
            by_class = zip(class_cells(result.classes), model.scores.of_classes(name), strict=True)
            yield table(
                ({title(name): k, **cells(name, own)} for k, own in by_class),
                sortable=True,
                caption=f"{title(name)} of {model.name} by class, as means over {runs}.",
            )
        yield table(map(row_of_run, model.runs), caption=f"Scores of each run of {model.name}.")


def describe_method(result: Result) -> str:
    blocks = result.method.describe_blocks()
    if all(len(model.runs) == 1 for model in result.models):
        return f"Intervals are from a jackknife over {blocks}."
    return f"Intervals and tests allow both for the choice of runs and for that of the {blocks}."
