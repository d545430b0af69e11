"""Each kind of result, laid out as headings, paragraphs and tables."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from segeval.output.blocks import Block
    from segeval.results import Result
    from segeval.results.inspection import Inspection

# For each kind of result, the module that has its `layout`. Only that one is imported.
_VIEWS = {
    "evaluate": "evaluation",
    "matrix": "evaluation",
    "compare": "comparison",
    "reproducibility": "reproducibility",
    "curves": "curves",
    "estimate": "estimate",
    "sample": "sample",
    "change": "change",
    "inspect": "inspection",
}


def layout(result: Result | Inspection) -> Iterator[Block]:
    yield from import_module(f"{__name__}.{_VIEWS[result.kind]}").layout(result)
