"""Each kind of result, laid out as headings, paragraphs and tables."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from segeval.output.blocks import Block, Heading, Paragraph, in_own_colours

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
    "sample": ("plans", "layout"),
    "change": ("change", "layout"),
    "inspect": ("inspection", "layout"),
}


def layout(result: Result | Inspection) -> Iterator[Block]:
    """Everything, with all but the verb's own answer in folds."""
    has_dates = not isinstance(result, tuple) and result.kind == "estimate" and result.dates
    module, function = ("dates", "layout") if has_dates else _VIEWS[result.kind]
    view = import_module(f"{__name__}.{module}")
    yield from (blocks := list(getattr(view, function)(result)))
    # What holds for every level is said once.
    said = [block for block in blocks if isinstance(block, Paragraph)]
    for name, level in getattr(result, "levels", {}).items():
        yield Heading(level_title(name), major=True)
        own = getattr(view, "level_layout", getattr(view, function))(level)
        yield from in_own_colours((each for each in own if each not in said), level.classes.colours)


def level_title(column: str) -> str:
    return f"Classes grouped by {column}"
