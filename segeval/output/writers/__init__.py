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

# For each `--format` that is for people, the module that has its `write(blocks, stream)`.
_OF_BLOCKS = {"table": "terminal", "markdown": "markdown", "latex": "latex"}


def write(form: str, result: Result | Inspection, stream: TextIO) -> None:
    """Any other format has a module of its own name, with `write(result, stream)`."""
    if form in _OF_BLOCKS:
        write_blocks(form, layout(result), stream)
    else:
        import_module(f"{__name__}.{form}").write(result, stream)


def write_blocks(form: str, blocks: Iterable[Block], stream: TextIO) -> None:
    import_module(f"{__name__}.{_OF_BLOCKS[form]}").write(blocks, stream)
