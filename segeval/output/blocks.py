"""What a result is laid out as. Views make these blocks, and writers write them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple


class Cell(NamedTuple):
    """A table cell that is more than plain text.

    Attributes:
        order: The number that it sorts by.
        lines: What a page shows in place of the text: a main line, and a small one beneath.
        code: The class whose colour goes beside it, unless it has a `colour` of its own.
        is_rough: Whether it has the mark of a rough score, which then needs explaining.
        standing: Whether it is the best of its column, or cannot be told from the best.
    """

    text: str
    order: float | None = None
    lines: tuple[str, str] | None = None
    code: int | None = None
    is_rough: bool = False
    standing: Literal["", "best", "tied"] = ""
    colour: str = ""


Row = Mapping[str, Cell | str]  # cells by their column's header


class Heading(NamedTuple):
    """A title, and lines that go right beneath it. A `major` one has others under it."""

    text: str
    lines: Sequence[str] = ()
    major: bool = False


class Paragraph(NamedTuple):
    """Sentences. A page shows an "aside" in small type, and makes a "note" stand out."""

    lines: Sequence[str]
    style: Literal["", "aside", "note"] = ""


class DisplayTable(NamedTuple):
    """Rows of cells. The columns at `words` hold text, and the rest hold numbers.

    Attributes:
        caption: What Markdown and LaTeX say of it, as a paper would.
        may_be_cut: Whether its first rows will do on one screen.
        has_scores: False if it has only areas, counts or facts, which are never in percent.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: Sequence[int] = (0,)
    show_headers: bool = True
    sortable: bool = False
    caption: str = ""
    may_be_cut: bool = False
    has_scores: bool = True


class Folded(NamedTuple):
    """Details that a page shows when its reader asks, and that only `--full` prints.

    Attributes:
        if_room: Whether they are printed anyway, unless a terminal's screen would overflow.
        instead: What is printed if they are not.
    """

    summary: str
    blocks: Sequence[Block]
    if_room: bool = False
    instead: Sequence[Block] = ()


class Widget(NamedTuple):
    """What only a page can show. The template has a macro of each name, to which `content` goes."""

    macro: Literal["figure", "tile_map", "thumbnails", "confusions", "command"]
    content: Mapping[str, Any]


Block = Heading | Paragraph | DisplayTable | Folded | Widget
Sections = dict[str, list[Block]]


def prose(*lines: str) -> Paragraph:
    return Paragraph(lines)


def aside(text: str) -> Paragraph:
    return Paragraph([text], "aside")


def table(rows: Iterable[Row], **settings: Any) -> DisplayTable:
    listed = list(rows)
    cells = [[Cell(c) if isinstance(c, str) else c for c in row.values()] for row in listed]
    return DisplayTable(list(listed[0]) if listed else [], cells, **settings)


def folded(summary: str, blocks: Iterable[Block], *, if_room: bool = False) -> list[Block]:
    """One fold, or none if there is nothing to put in it."""
    return [Folded(summary, listed, if_room)] if (listed := list(blocks)) else []


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from unfolded(block.blocks) if isinstance(block, Folded) else [block]


def without_repeated_captions(blocks: Iterable[Block]) -> Iterator[Block]:
    """For a format that shows captions: a remark on a table goes if its caption says the same."""
    caption = ""
    for block in blocks:
        if isinstance(block, DisplayTable):
            caption = block.caption
        if not (isinstance(block, Paragraph) and " ".join(block.lines) in caption):
            yield block


def cells_in(blocks: Iterable[Block]) -> Iterator[Cell]:
    tables = (block for block in unfolded(blocks) if isinstance(block, DisplayTable))
    return (cell for each in tables for row in each.rows for cell in row)


def in_own_colours(blocks: Iterable[Block], colours: Mapping[int, str]) -> Iterator[Block]:
    """Blocks whose codes are of other classes than the page's."""

    def recoloured(cell: Cell) -> Cell:
        return (
            cell
            if cell.code is None
            else cell._replace(code=None, colour=colours.get(cell.code, ""))
        )

    for block in blocks:
        if isinstance(block, Folded):
            yield block._replace(blocks=list(in_own_colours(block.blocks, colours)))
        elif isinstance(block, DisplayTable):
            yield block._replace(rows=[list(map(recoloured, row)) for row in block.rows])
        else:
            yield block
