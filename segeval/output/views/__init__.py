"""Each kind of result, laid out as headings, paragraphs and tables."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from segeval.output.blocks import Block, Heading, in_own_colours

if TYPE_CHECKING:
    from segeval.results import Result
    from segeval.results.inspection import Inspection

# For each kind of result, the module and the function that lay it out. Only that one is imported.
_VIEWS = {
    "evaluate": ("evaluation", "layout"),
    "matrix": ("evaluation", "matrix_layout"),
    "curves": ("evaluation", "curves_layout"),
    "compare": ("comparison", "layout"),
    "reproducibility": ("reproducibility", "layout"),
    "estimate": ("samples", "layout"),
    "sample": ("samples", "plan_layout"),
    "change": ("change", "layout"),
    "inspect": ("inspection", "layout"),
}


def layout(result: Result | Inspection) -> Iterator[Block]:
    module, function = _VIEWS[result.kind]
    lay_out = getattr(import_module(f"{__name__}.{module}"), function)
    yield from lay_out(result)
    for name, level in getattr(result, "levels", {}).items():
        yield Heading(level_title(name), major=True)
        yield from in_own_colours(lay_out(level), level.classes.colours)


def level_title(column: str) -> str:
    return f"Classes grouped by {column}"
