"""The result of `segeval curves`."""

import math
from collections.abc import Iterator

from segeval.model.markers import pixel_account
from segeval.output.blocks import Block, Heading, prose, table
from segeval.output.views.parts import class_cells, class_table
from segeval.output.views.units import all_units
from segeval.output.words import number, title
from segeval.results import Entry, Result
from segeval.stats.registry import CRITERIA, metric_names
from segeval.text import plural


def layout(result: Result) -> Iterator[Block]:
    (entry,) = result.entries
    yield Heading(f"{entry.name}: {plural(entry.account['scored'], 'scored pixel')}")
    yield from score_tables(entry)
    yield from all_units(entry, result)
    yield prose(pixel_account(entry.account))


def score_tables(entry: Entry) -> Iterator[Block]:
    def best(criterion: str, k: int) -> str:
        value = entry.scores.per_class[f"best_{criterion}"][k]
        threshold = entry.scores.per_class[f"best_{criterion}_threshold"][k]
        return "-" if math.isnan(value) else f"{number(value)} at {threshold:.6g}"

    yield class_table(entry, metric_names(per_class=True, needs="scores"))
    yield table(
        {"Best, at threshold": label} | {title(name): best(name, k) for name in CRITERIA}
        for k, label in enumerate(class_cells(entry.classes))
    )
