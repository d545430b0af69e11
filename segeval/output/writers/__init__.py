"""Writing a result in each output format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TextIO

from segeval.output.printout import Printout
from segeval.output.views import layout
from segeval.output.words import ScoreStyle, written_as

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


def write(result: Result | Inspection, stream: TextIO, options: Mapping[str, Any]) -> None:
    """Any other format has a module of its own name, with `write(result, stream)`.

    Args:
        options: The `format`, and any of `TextOptions`.
    """
    if options["format"] in _OF_BLOCKS:
        write_blocks(layout(result), stream, options, result.notes)
    else:
        import_module(f"{__name__}.{options['format']}").write(result, stream)


def write_blocks(
    blocks: Iterable[Block], stream: TextIO, options: Mapping[str, Any], notes: Iterable[str] = ()
) -> None:
    """The blocks must still be to make, since their scores take the style of the options."""
    style = ScoreStyle(options.get("percent", False), options.get("digits"))
    with written_as(style):
        page = Printout(list(blocks), options.get("full", False), style.percent, list(notes))
    module, function = _OF_BLOCKS[options["format"]]
    getattr(import_module(f"{__name__}.{module}"), function)(page, stream)
