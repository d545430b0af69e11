"""Finding the matrices in a table by their labels, which stand both above and beside them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.matrices.axes import Match, label_key, match_axes
from segeval.formats.matrices.block import Block, FoundMatrix, count_numbers
from segeval.formats.matrices.margins import without_margins
from segeval.formats.matrices.words import Side, side_of
from segeval.formats.tables.numbers import is_number
from segeval.formats.tables.sheets import Line, Sheet

_MOST_LEADING_COLUMNS = 5


class _Place(NamedTuple):
    """A header, the lines under it, which of their columns has the labels, and which have cells."""

    header: Line
    body: list[Line]
    label_col: int
    cols: range
    match: Match


def labelled_matrices(sheet: Sheet, lines: list[Line]) -> Iterator[FoundMatrix | InputError]:
    """Each matrix from the top down, or what is wrong with it."""
    position = 0
    while position < len(lines) - 2:
        places = [place for place in _places(lines, position) if place.match.shared > 1]
        if not places:
            position += 1
            continue
        place = max(reversed(places), key=lambda each: each.match.shared)
        try:
            yield _matrix_at(place, lines[position - 1].cells if position else [], sheet)
        except InputError as error:
            yield error
        position = lines.index(place.body[-1]) + 1


def _places(lines: list[Line], position: int) -> Iterator[_Place]:
    """The ways that this line may be a header."""
    line, above = lines[position], lines[position - 1]
    is_next = position > 0 and above.number + 1 == line.number
    is_alike = len(above.cells) == len(line.cells) and count_numbers(above.cells) > 1
    if is_next and is_alike and line.cells[0] and count_numbers(line.cells) > 1:
        return  # it is one more row of numbers
    headers = [line]
    if len(lines[position + 1].cells) == len(line.cells) + 1:  # R leaves out the corner
        headers.insert(0, Line(line.number, ["", *line.cells]))
    for header in headers:
        width = len(header.cells)
        for label_col in sorted({*range(min(width - 2, _MOST_LEADING_COLUMNS)), width - 1}):
            cols = range(label_col + 1, width) or range(label_col)
            if len(cols) < 2 or is_number(corner := header.cells[label_col]):
                continue
            if len(body := _body(lines[position + 1 :], header, label_col, cols)) < 2:
                continue
            if cols.start:
                cols = range(cols.start, max(width, *(len(each.cells) for each in body)))
            side, top = [each.cell(label_col) for each in body], list(map(header.cell, cols))
            # A corner such as 'Class 1' may be a label of a matrix that has them on one axis only.
            is_doubtful = header is not line or any(map(str.isdigit, corner))
            trim = not is_doubtful or not any(map(is_number, (*side, *top)))
            match = match_axes(side, top, trim=trim)
            if not is_doubtful or match.shared >= min(len(side), len(top)):
                yield _Place(header, body, label_col, cols, match)


def _body(lines: list[Line], header: Line, label_col: int, cols: range) -> list[Line]:
    """The lines up to the next title or header. The first may be a second line of headings."""
    span, labels = slice(cols.start, cols.stop), set(map(label_key, header.cells)) - {""}

    def belongs(line: Line) -> bool:
        label, cells = label_key(line.cell(label_col)), line.cells[span]
        if label in labels and label != label_key(header.cells[label_col]):
            return True
        return cells != header.cells[span] and count_numbers(cells) > 0

    return list(takewhile(belongs, lines if belongs(lines[0]) else lines[1:]))


def _matrix_at(place: _Place, above: list[str], sheet: Sheet) -> FoundMatrix:
    header, body, label_col, cols, (_, side, top) = place
    lines = [Line(line.number, list(map(line.cell, cols))) for line in body]
    found = without_margins(Block(lines, side.labels, top.labels), sheet)
    beside = [header.cells[label_col]]
    if label_col < cols.start:
        beside += [cell for line in body for cell in line.cells[:label_col]]
    return replace(
        found,
        line=header.number,
        stated_rows=_rows_if_opposite([side.affix], [top.affix]),
        hinted_rows=_rows_if_opposite(beside, above),
    )


def _rows_if_opposite(of_rows: list[str], of_cols: list[str]) -> Side | None:
    rows, cols = side_of(*of_rows), side_of(*of_cols)
    return rows if cols and rows != cols else None
