"""Writing a result in each output format."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

from segeval.output.views import layout

if TYPE_CHECKING:
    from segeval.output.blocks import Block
    from segeval.results import Result
    from segeval.results.inspection import Inspection

# For each `--format` that is for people, the module and the function that write blocks.
_OF_BLOCKS = {
    "table": ("terminal", "write"),
    "markdown": ("markup", "write_markdown"),
    "latex": ("markup", "write_latex"),
}


def write(form: str, result: Result | Inspection, stream: TextIO) -> None:
    """Any other format has a module of its own name, with `write(result, stream)`."""
    if form in _OF_BLOCKS:
        write_blocks(form, layout(result), stream)
    else:
        import_module(f"{__name__}.{form}").write(result, stream)


def write_blocks(form: str, blocks: Iterable[Block], stream: TextIO) -> None:
    module, function = _OF_BLOCKS[form]
    getattr(import_module(f"{__name__}.{module}"), function)(blocks, stream)
