"""Blocks as text for a terminal, where names must stay text and a row must stay on one line."""

import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count, pairwise, takewhile, zip_longest
from typing import Any, NamedTuple, TextIO

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Span, Text

from segeval.output.blocks import Block, DisplayTable, Heading, Paragraph, prose
from segeval.output.printout import IN_PERCENT, Printout
from segeval.output.views.parts import with_footnotes
from segeval.output.words import TIE_MARK
from segeval.text import plural, printable

_BEST_MARK = "*"  # bold does not reach a pipe or a log
_RULE = "─"
_SCREEN = 60  # lines
_MOST_ROWS_AT_FIRST, _FEWEST_ROWS = 20, 5  # of a table that may be cut
_LEAST_NAME, _NAME_IN_A_SLICE, _LONGEST_HEADER_WORD = 14, 28, 13


class _Column(NamedTuple):
    header: str
    cells: list[str]
    is_words: bool
    bold: Container[int] = ()  # rows

    @property
    def width(self) -> int:
        return max(map(cell_len, (*self.header.split("\n"), *self.cells)))

    def shortened(self, width: int) -> "_Column":
        """Names cut in the middle, as near to this width as still tells them apart."""
        names = self.cells
        shared = len(list(takewhile(lambda own: len(set(own)) == 1, zip(*names, strict=False))))
        ends = [f"…{name[max(shared - 4, 0) :]}" for name in names]  # if they differ in the middle
        attempts = (
            [_shortened(name, room) for name in own]
            for room in count(width)
            for own in (names, ends)
        )
        short = next(each for each in attempts if len(set(each)) == len(set(names)))
        header = "\n".join(_shortened(line, width) for line in self.header.split("\n"))
        return self._replace(header=header, cells=short, bold=())

    def with_wrapped_header(self) -> "_Column":
        word = min(max(map(len, self.header.split()), default=1), _LONGEST_HEADER_WORD)
        width = max(self._replace(header="").width, word)
        return self._replace(header="\n".join(textwrap.wrap(self.header, width)))


def write(printout: Printout, stream: TextIO) -> None:
    """Unless it is in full, leave out what would overflow one screen and can be spared."""
    console = Console(file=stream, highlight=False, width=None if stream.isatty() else 80)
    room = console.width
    lines = _SCREEN - sum(len(f"Note: {note}") // room + 1 for note in printout.notes)

    def text_with(opened: Sequence[int], rows: int | None) -> str:
        blocks = [own for block in printout.shown(opened) for own in _cut(block, rows)]
        remarks = [IN_PERCENT] * printout.is_in_percent + printout.describe_the_rest(opened)
        footer = [prose(*remarks)] if remarks else []
        return "\n\n".join(_texts([*with_footnotes(blocks, _BEST_MARK), *footer], console, room))

    def fits(text: str) -> bool:
        return text.count("\n") < lines

    rows, opened = None if printout.is_full else _MOST_ROWS_AT_FIRST, list[int]()
    text = text_with(opened, rows)
    while rows and rows > _FEWEST_ROWS and not fits(text):
        text = text_with(opened, rows := rows - _FEWEST_ROWS)
    for at in () if printout.is_full else printout.optional:
        if fits(text) and fits(longer := text_with([*opened, at], rows)):
            text, opened = longer, [*opened, at]
    print(text, file=stream)


def _cut(block: Block, rows: int | None) -> Iterator[Block]:
    """A sentence on the missing rows would take as much room as two more of them."""
    if rows and isinstance(block, DisplayTable) and block.may_be_cut and len(block.rows) > rows + 2:
        yield block._replace(rows=block.rows[:rows])
        yield prose(f"--full adds {plural(len(block.rows) - rows, 'more row')} to that table.")
    else:
        yield block


def _texts(blocks: Iterable[Block], console: Console, room: int) -> Iterator[str]:
    for part, width in _rendered(blocks, room):
        if isinstance(part, Text) and part.no_wrap and not console.is_terminal:
            text = part.plain  # it needs neither wrapping nor styles, which would take long
        else:
            console.width = width
            with console.capture() as capture:
                console.print(part)
            text = capture.get()
        text = "\n".join(line.rstrip() for line in text.splitlines())
        yield text.replace(_RULE, "-") if console.options.ascii_only else text


def _rendered(blocks: Iterable[Block], room: int) -> Iterator[tuple[Text | Table, int]]:
    """Each part, and the width to print it in."""
    for block in blocks:
        match block:
            case Heading(text, lines):
                heading = [Text(printable(text), "bold"), *map(_text, lines)]
                yield Text("\n").join(heading), min(room, 100)
            case Paragraph(lines):
                yield _text(*lines), min(room, 100)
            case DisplayTable() if len(block.words) == len(block.headers):
                yield _wrapping(_columns(block), block.show_headers), min(room, 100)
            case DisplayTable() if block.rows:
                for columns, gap in _fitted(_columns(block), room):
                    # What still cannot fit runs on past the edge, rather than lose digits.
                    yield _aligned(columns, gap, block.show_headers), _width(columns, gap)


def _columns(block: DisplayTable) -> list[_Column]:
    columns = []
    for index, header in enumerate(block.headers):
        cells = [row[index] for row in block.rows]
        padding = " " if any(cell.standing for cell in cells) else ""
        header = "\n".join(map(printable, header.split("\n"))) if block.show_headers else ""
        marks = {"best": _BEST_MARK, "tied": TIE_MARK, "": padding}
        texts = [printable(cell.text) + marks[cell.standing] for cell in cells]
        best = {row for row, cell in enumerate(cells) if cell.standing == "best"}
        columns.append(_Column(header, texts, index in block.words, best))
    return columns


def _fitted(columns: list[_Column], room: int) -> Iterator[tuple[list[_Column], int]]:
    """Columns and their gap: as they are, or closer and with shorter names, or in slices."""
    if _width(columns, 2) <= room:
        yield columns, 2
        return
    longest = min(max(column.width for column in columns if column.is_words), room)
    for most in range(longest, min(longest, _LEAST_NAME) - 1, -1):
        widths = [min(c.width, most) if c.is_words else c.width for c in columns]
        if sum(widths) + len(widths) - 1 <= room:
            tight = [c.shortened(most) if c.is_words else c for c in columns]
            if _width(tight, 1) <= room:
                yield tight, 1
                return
            break
    names, *others = (
        c.shortened(_NAME_IN_A_SLICE) if c.is_words else c.with_wrapped_header() for c in columns
    )
    widths, beside = [column.width + 2 for column in others], room - names.width
    fewest = len(_starts(widths, beside))
    # The narrowest slices that are no more in number are the most even.
    even = next(n for n in count(min(beside, 1)) if len(_starts(widths, n)) == fewest)
    for start, stop in pairwise([*_starts(widths, even), None]):
        yield [names, *others[start:stop]], 2


def _starts(widths: Sequence[int], room: int) -> list[int]:
    """The first column of each slice, if each takes as many as fit."""
    starts, used = [0], 0
    for at, width in enumerate(widths):
        if used and used + width > room:
            starts.append(at)
            used = 0
        used += width
    return starts


def _width(columns: Sequence[_Column], gap: int) -> int:
    return sum(column.width for column in columns) + gap * (len(columns) - 1)


def _shortened(name: str, width: int) -> str:
    """Both ends are kept, since files and classes often differ only at the last."""
    if cell_len(name) <= width:
        return name
    end = width // 3
    return f"{set_cell_size(name, width - end - 1)}…{set_cell_size(name[::-1], end)[::-1]}"


def _text(*lines: str) -> Text:
    return Text("\n".join(map(printable, lines)))


def _aligned(columns: Sequence[_Column], gap: int, has_headers: bool) -> Text:
    """Columns that are known to fit. A `Table` would measure and wrap each cell, at length."""
    widths, parts, spans, length = [column.width for column in columns], [], [], 0

    def add(cells: Iterable[str], row: int | None) -> None:
        nonlocal length
        for cell, column, width in zip(cells, columns, widths, strict=True):
            space, after = " " * (width - cell_len(cell)), " " * gap
            before, after = ("", space + after) if column.is_words else (space, after)
            if row is None or row in column.bold:
                spans.append(Span(start := length + len(before), start + len(cell), "bold"))
            parts.append(before + cell + (after[:-gap] + "\n" if column is columns[-1] else after))
            length += len(parts[-1])

    if has_headers:
        upwards = zip_longest(*(own.header.split("\n")[::-1] for own in columns), fillvalue="")
        for headers in reversed(list(upwards)):
            add(headers, None)
        parts.append(_RULE * _width(columns, gap) + "\n")
        length += len(parts[-1])
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        add(cells, row)
    return Text("".join(parts)[:-1], spans=spans, no_wrap=True)


def _wrapping(columns: Sequence[_Column], has_headers: bool) -> Table:
    look: dict[str, Any] = {"show_edge": False, "pad_edge": False, "padding": (0, 1, 0, 0)}
    result = Table(box=box.SIMPLE_HEAD, show_header=has_headers, **look)
    for column in columns:
        result.add_column(Text(column.header), overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        result.add_row(*map(Text, row))
    return result
