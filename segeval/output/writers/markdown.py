"""Blocks as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from tabulate import tabulate

from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Paragraph, unfolded
from segeval.output.views.parts import with_footnotes
from segeval.output.words import TIE_MARK
from segeval.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]|~#$]")
_LIST_ITEM = re.compile(r"^(\d*)([-+.)])(?= |$)")


def write(blocks: Iterable[Block], stream: TextIO) -> None:
    print("\n\n".join(_parts(with_footnotes(blocks))), file=stream)


def _parts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in unfolded(blocks):
        match block:
            case Heading(text, lines):
                yield f"### {_escaped(text)}"
                yield from [_escaped(" ".join(lines))] * bool(lines)
            case Paragraph(lines):
                yield _LIST_ITEM.sub(r"\1\\\2", _escaped(" ".join(lines)))
            case DisplayTable(headers, rows, words) if rows:
                yield tabulate(
                    [list(map(_cell, row)) for row in rows],
                    [
                        _escaped(header.replace("\n", " ")) * block.show_headers
                        for header in headers
                    ],
                    tablefmt="pipe",
                    colalign=["left" if n in words else "right" for n in range(len(headers))],
                    disable_numparse=True,
                )


def _cell(cell: Cell) -> str:
    text = _escaped(cell.text)
    return {"best": f"**{text}**", "tied": text + TIE_MARK, "": text}[cell.standing]


def _escaped(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", printable(text).strip()), quote=False)
