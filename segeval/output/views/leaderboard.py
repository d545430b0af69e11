"""Several maps or models in one table, under a verdict on which is best."""

import math
from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, DisplayTable, Heading, aside
from segeval.output.choice import named, parse, statistics_of, titled, value_of
from segeval.output.documents import Document
from segeval.output.leaderboard import MOST_CLASSES_UNASKED, class_metrics
from segeval.output.views.parts import marked, on_two_lines
from segeval.output.words import metric_text, number, p_value, phrase
from segeval.stats.chosen import ChosenMetric
from segeval.stats.jackknife import FEWEST_BLOCKS, describe_blocks
from segeval.stats.proportions import MEANS
from segeval.stats.registry import HEADLINES
from segeval.text import and_listing, listing, percent, plural

MOST_SHOWN_IN_FULL = 3  # maps or models; with more, the leaderboard stands for their own tables
WHERE_THE_DETAILS_ARE = "Every other score and interval is in --report, --tables or --format csv."


def leaderboard(document: Document) -> Iterator[Block]:
    """Nothing, if the result has one map or model."""
    if board := document.get("leaderboard"):
        lead = named(document, parse(document, board["metric"]))
        ranked = plural(len(board["rows"]), _kind(document))
        yield Heading(f"{ranked}, ranked by {lead}", [" ".join(explain_ranking(document))])
        yield from leaderboard_table(document)


def leaderboard_table(document: Document) -> Iterator[Block]:
    rows, first = document["leaderboard"]["rows"], document["maps"][0]
    columns = [parse(document, label) for label in rows[0]["scores"]]
    by_class = class_metrics(document)

    def is_one_of_many(metric: ChosenMetric) -> bool:
        return metric.name in by_class and metric != columns[0]

    def header(metric: ChosenMetric) -> str:
        if metric.position is not None and is_one_of_many(metric) and len(by_class) == 1:
            name = str(first["names"][metric.position])
            return f"Class\n{name}" if name == str(first["classes"][metric.position]) else name
        return on_two_lines(titled(document, metric))

    cells = [
        [
            Cell(row["name"]),
            *(
                _cell(metric, score, 3 if is_one_of_many(metric) else 4)
                for metric, score in zip(columns, row["scores"].values(), strict=True)
            ),
        ]
        for row in rows
    ]
    headers = [_kind(document).capitalize(), *map(header, columns)]
    if models := {model["name"]: model for model in document.get("models", ())}:
        headers.insert(2, "SD over\nruns")
        for row, own in zip(rows, cells, strict=True):
            deviation = statistics_of(models[row["name"]], columns[0]).get("sd", math.nan)
            own.insert(2, Cell(number(deviation), deviation))
    if (coverage := first.get("coverage", 1)) < 1:  # all maps are scored on the same pixels
        headers.append("Coverage")
        cells = [[*own, Cell(percent(coverage), coverage)] for own in cells]
    yield DisplayTable(headers, cells, sortable=True)
    yield aside(" ".join(_remarks(document, by_class)))


def has_many(document: Document) -> bool:
    return len(document.get("models") or document["maps"]) > MOST_SHOWN_IN_FULL


def explain_ranking(document: Document) -> list[str]:
    """Which is best, whether its lead is real, and whether the other metrics agree."""
    board = document["leaderboard"]
    metric, scores = parse(document, board["metric"]), _scores(board, board["metric"])
    (best, top), (second, gap), *_ = scores.items()
    if math.isnan(top["value"]):
        return [f"No {_kind(document)} has a value of {named(document, metric)} to rank it by."]
    value, lead = (metric_text(metric.name, own) for own in (top["value"], abs(gap["difference"])))
    opening = f"{best} has the best {named(document, metric)}, {value}"
    is_partial = board["rare_classes"] and _is_thin_mean(board, board["metric"], gap)
    scope = f", leaving out {_rare_names(document)}" if is_partial else ""
    test = f" (p {p_value(gap['p'])}{scope})" * math.isfinite(gap["p"])
    ahead = f"it is {lead} ahead of {second}{test}"
    equal, tied, untested = (
        listing([name for name, own in scores.items() if own["standing"] == word and name != best])
        for word in ("best", "tied", "untested")
    )
    if equal:
        sentences = [f"{opening}, and {equal} the same."]
        sentences += [f"It cannot be told from {tied} either."] * bool(tied)
    elif tied:
        sentences = [f"{opening}, but cannot be told from {tied}: {ahead}."]
    elif gap["standing"] == "behind":
        caveat = ", rare classes aside," * bool(scope)
        sentences = [f"{opening}, and{caveat} its lead is real: {ahead}."]
        sentences += [f"It is not tested against {untested}."] * bool(untested)
    elif math.isnan(gap["value"]):
        sentences = [f"{opening}. The others have none."]
    elif board["blocks"] < FEWEST_BLOCKS:
        sentences = [f"{opening}: {ahead}, which {describe_blocks(board)} cannot test."]
    else:
        sentences = [f"{opening}: {ahead}. That is not tested{', as it is thin' * gap['thin']}."]
    return sentences + _disagreement(document, best)


def _disagreement(document: Document, best: str) -> list[str]:
    """It asks every headline metric, whether or not the table shows it."""
    entries = document.get("models") or document["maps"]
    rivals: dict[str, list[str]] = {}
    for name in HEADLINES:
        values = {own["name"]: value_of(own, ChosenMetric(name)) for own in entries}
        ahead = {rival: value for rival, value in values.items() if value > values[best] + 1e-12}
        if ahead:
            rivals.setdefault(max(ahead, key=ahead.__getitem__), []).append(phrase(name))
    others = (f"by {and_listing(names)} the best is {rival}" for rival, names in rivals.items())
    return [f"The metrics disagree: {'; '.join(others)}."] * bool(rivals)


def _remarks(document: Document, by_class: list[str]) -> Iterator[str]:
    board, classes = document["leaderboard"], document["maps"][0]["classes"]
    if len(by_class) == 1:
        yield f"A class's column has its {phrase(by_class[0])}."
    elif len(classes) > MOST_CLASSES_UNASKED and "metrics" not in document:
        yield f"--metrics mice,mean_iou,iou adds a column for each of the {len(classes):,} classes."
    scores = [item for row in board["rows"] for item in row["scores"].items()]
    if not (tested := [(label, own) for label, own in scores if math.isfinite(own["p"])]):
        yield "No score is tested against the best."
        return
    yield (
        f"Each score is tested against the best at the {(1 - board['confidence']) * 100:g}% level, "
        f"on the same {describe_blocks(board)}{' and over the runs' * ('models' in document)}."
    )
    if len(board["rows"]) > 2:
        yield "The best was picked from these same scores, so the tests allow for every pair."
    if any(_is_thin_mean(board, *each) for each in tested):
        without = f", without the rare classes ({_rare_names(document)})"
        yield f"Only here is a thin mean tested{without * bool(board['rare_classes'])}."
    if "models" not in document and "scope" not in document:
        yield "The tests are of these very maps, and not of the recipes that trained them."


def _rare_names(document: Document) -> str:
    names = dict(zip(document["maps"][0]["classes"], document["maps"][0]["names"], strict=True))
    return listing(names[code] for code in document["leaderboard"]["rare_classes"])


def _is_thin_mean(board: Document, label: str, score: Document) -> bool:
    return bool(label in MEANS and score["thin"] and board["interval"] != "wald")


def _scores(board: Document, label: str) -> dict[str, Document]:
    return {row["name"]: row["scores"][label] for row in board["rows"]}


def _kind(document: Document) -> str:
    return "model" if "models" in document else "map"


def _cell(metric: ChosenMetric, score: Document, places: int) -> Cell:
    standing = score["standing"] if score["standing"] in ("best", "tied") else ""
    text = metric_text(metric.name, score["value"], places)
    return marked(Cell(text, score["value"], standing=standing), score)  # type: ignore[arg-type]
