"""What `segeval curves` prints."""

from __future__ import annotations

import math
from collections.abc import Iterator

from segeval.present.documents import Document
from segeval.present.terminal.console import Block, heading, prose, table
from segeval.present.terminal.parts import class_table, labels, unit_table
from segeval.present.words import number, title
from segeval.stats.curves import AREAS, CRITERIA
from segeval.text import account, plural


def layout(document: Document) -> Iterator[Block]:
    (entry,) = document["maps"]

    def best(criterion: str, k: int) -> str:
        value, threshold = (
            entry["per_class"][f"best_{criterion}{end}"][k] for end in ("", "_threshold")
        )
        return "-" if math.isnan(value) else f"{number(value)} at {threshold:.6g}"

    yield heading(f"{entry['name']}: {plural(entry['pixels']['scored'], 'scored pixel')}")
    yield class_table(entry, AREAS)
    yield table(
        {"Best, at threshold": label} | {title(name): best(name, k) for name in CRITERIA}
        for k, label in enumerate(labels(entry))
    )
    if "units" in entry:
        yield from unit_table(entry["units"])
    yield prose(account(entry["pixels"]))
