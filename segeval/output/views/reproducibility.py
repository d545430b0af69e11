"""The result of `segeval reproducibility`."""

import math
from collections.abc import Iterator, Sequence

from segeval.output.blocks import Block, Folded, Heading, Row, prose, table
from segeval.output.choice import given_metric, named, shown_class_metrics, titled
from segeval.output.documents import Document
from segeval.output.spread_verdicts import (
    explain_runs,
    explain_spread,
    explain_steadiest,
    has_share,
    leading_level,
    named_levels,
    spread_metrics,
    spread_of,
)
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL, WHERE_THE_DETAILS_ARE
from segeval.output.views.models import deviation_tables
from segeval.output.views.parts import class_cells, describe_widths_of, on_two_lines
from segeval.output.words import (
    describe_left_out,
    describe_level,
    metric_text,
    number,
    rounded,
    title,
)
from segeval.stats.registry import metric_names
from segeval.text import and_listing

_COLUMNS = ("Pooled", "Min", "Q1", "Median", "Q3", "SD")


def layout(document: Document) -> Iterator[Block]:
    models = document.get("models", ())
    in_models = {run for model in models for run in model["runs"] if len(model["runs"]) > 1}
    entries = [entry for entry in document["maps"] if entry["name"] not in in_models]
    yield from side_by_side(entries, document)
    for entry in entries:
        yield Heading(f"What the numbers say of {entry['name']}", explain_spread(entry, document))
    for model in models:
        yield Heading(
            f"What the numbers say of the runs of {model['name']}", explain_runs(model, document)
        )
    for entry in () if len(entries) > MOST_SHOWN_IN_FULL else entries:
        yield from spread_tables(entry, document)
    for model in models:
        yield from deviation_tables(model, document)
    yield prose(*describe_widths_of(document), WHERE_THE_DETAILS_ARE)


def side_by_side(entries: Sequence[Document], document: Document) -> Iterator[Block]:
    """The leading metric's spread for each of several maps, or nothing for one."""
    if len(entries) < 2:
        return
    metric = spread_metrics(document)[0]
    yield Heading(f"{len(entries):,} maps, side by side", [explain_steadiest(entries, document)])
    for levels in zip(*(_main_levels(entry) for entry in entries), strict=True):
        header = f"{titled(document, metric)} across\n{describe_level(levels[0])}"
        both = zip(entries, levels, strict=True)
        yield table(
            {header: own["name"], **_spread(metric.name, spread_of(at, metric))} for own, at in both
        )


def _main_levels(entry: Document) -> list[Document]:
    lead = leading_level(entry["levels"])
    return [lead, *(level for level in named_levels(entry["levels"]) if level is not lead)]


def spread_tables(entry: Document, document: Document) -> Iterator[Block]:
    """Every metric at the main levels, and the leading one at the others."""
    levels = _main_levels(entry)
    for level in levels:
        yield from _level(entry, level, document)
        yield from _worst(level, document)
    if len(levels) < len(entry["levels"]):
        yield _lead_across_levels(entry, document)
    yield from _shares_by_extent(entry, document)
    yield Folded("By class", list(_classes(entry, levels[0], document)))


def other_levels(entry: Document, document: Document) -> Iterator[Block]:
    rest = (own for own in entry["levels"] if not any(own is main for main in _main_levels(entry)))
    if blocks := [block for level in rest for block in _level(entry, level, document)]:
        yield Folded("Each metric at the other levels", blocks)


def _shares_by_extent(entry: Document, document: Document) -> Iterator[Block]:
    """The share changes so much with the tile that one of them alone would mislead."""
    grain = entry["levels"][0]["grain"]
    metrics = [m for m in spread_metrics(document) if metric_names([m.name])]

    def row(level: Document) -> Row:
        shares = {titled(document, m): spread_of(level, m)["prevalence_share"] for m in metrics}
        cells = {on_two_lines(name): number(share, 2) for name, share in shares.items()}
        return {"Across": describe_level(level), **cells}

    levels = [level for level in entry["levels"] if level["grain"] == grain and has_share(level)]
    if len(levels) > 1:
        yield Heading("The prevalence share at each extent")
        yield table(map(row, levels))


def _lead_across_levels(entry: Document, document: Document) -> Block:
    """Every kind of unit at the first grain, and the first kind at every grain."""
    first, metric = entry["levels"][0], spread_metrics(document)[0]
    header = f"{titled(document, metric)} across"
    return table(
        {header: describe_level(level), "Used": f"{spread_of(level, metric)['used']:,}"}
        | _spread(metric.name, spread_of(level, metric), ("Pooled", "Min", "Median", "SD"))
        for level in entry["levels"]
        if level["grain"] == first["grain"]
        or all(level[k] == first[k] for k in ("across", "extent"))
    )


def _level(entry: Document, level: Document, document: Document) -> Iterator[Block]:
    titles: dict[int, list[str]] = {}
    for metric in spread_metrics(document):
        titles.setdefault(spread_of(level, metric)["used"], []).append(named(document, metric))
    titles.pop(level["used"], None)
    used = [f"The spread of {and_listing(own)} is over {n:,}." for n, own in titles.items()]
    yield Heading(
        f"{entry['name']} across {describe_level(level)}", [describe_left_out(level), *used]
    )
    yield table(
        {"": titled(document, m), **_spread(m.name, spread_of(level, m))}
        for m in spread_metrics(document)
    )


def _spread(metric: str, statistics: Document, headers: Sequence[str] = _COLUMNS) -> dict[str, str]:
    share, low, high = (statistics[f"prevalence_share{end}"] for end in ("", "_low", "_high"))
    return {header: metric_text(metric, statistics[header.lower()], 3) for header in headers} | {
        "Prevalence\nshare": rounded(share, {"low": low, "high": high}, 2).with_ends("-")
    }


def _classes(entry: Document, level: Document, document: Document) -> Iterator[Block]:
    for metric in shown_class_metrics(document, ("recall_ice", "precision_ice", "auprc")):
        spreads = zip(class_cells(entry), level["per_class"].get(metric, ()), strict=False)
        rows: list[Row] = [
            {"Class": label, "Used": str(spread["used"]), **_spread(metric, spread)}
            for label, spread in spreads
            if not math.isnan(spread["pooled"])
        ]
        if rows:
            yield Heading(f"{title(metric)} by class, across {describe_level(level)}")
            yield table(rows)


def _worst(level: Document, document: Document) -> Iterator[Block]:
    if not level["worst"]:
        return
    heading = "Furthest below what their prevalence predicts"
    columns = {"MICE": "mice", "Expected": "expected_mice"}
    if any(math.isnan(unit["expected_mice"]) for unit in level["worst"]):
        columns = {"Accuracy": "accuracy", "Expected": "expected_accuracy"}
    if metric := given_metric(document):
        heading, columns = (
            f"The worst by {named(document, metric)}",
            {titled(document, metric): "value"},
        )
    yield Heading(f"{heading}, among {describe_level(level)}")
    rows = [
        {level["across"].capitalize(): unit["unit"]}
        | {axis: f"{unit[axis]:.9g}" for axis in ("x", "y") if level["extent"]}
        | {header: number(unit[key], 3) for header, key in columns.items()}
        | {"Largest error": unit["largest_confusion"]}
        for unit in level["worst"]
    ]
    yield table(rows, words=(0, len(rows[0]) - 1))
