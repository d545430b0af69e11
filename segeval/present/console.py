"""Putting text and tables on a terminal, where names must stay text."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from segeval.text import printable

Block = Text | Table


def show(blocks: Iterable[Block]) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 80)
    console.width = min(console.width, 100)
    for index, block in enumerate(blocks):
        if index:
            console.line()
        console.print(block)


def heading(text: str, *more: str) -> Text:
    return Text("\n").join(
        [Text(printable(text), "bold"), *(Text(printable(line)) for line in more)]
    )


def prose(*lines: str) -> Text:
    return Text("\n".join(map(printable, lines)))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, names: int = 1) -> Table:
    """The first `names` columns hold words, and give way so that no number is ever cut."""
    titles = [prose(*header.split("\n")) for header in headers]
    columns = [Column(title, overflow="fold") for title in titles[:names]]
    columns += [Column(title, justify="right", no_wrap=True) for title in titles[names:]]
    result = Table(
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
        show_header=any(headers),
    )
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result
