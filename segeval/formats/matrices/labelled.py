"""Finding the matrices in a table by their labels, which stand both above and beside them.

The two axes may spell a label differently. A matrix that is too wide for its page may be printed in
panels under one another.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product, takewhile
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.legends.codes import split_label
from segeval.formats.matrices.block import (
    Block,
    FoundMatrix,
    Side,
    count_numbers,
    is_total,
    side_of,
    unmatched_axes,
)
from segeval.formats.matrices.margins import without_margins
from segeval.formats.tables.records import is_number
from segeval.formats.tables.sheets import Line, Sheet
from segeval.model.legend import folded

_AFFIXES = (
    re.compile(r"^(?:[^\W_]+[\s_:.=-]+(?=\S)|[^\W\d_]+(?=\d))"),  # Pred_Wood, X10
    re.compile(r"(?<=\S)[\s_:.(-]+[^\W\d_]+\)?$"),  # Wood (map)
)

_MOST_LEADING_COLUMNS = 5


class Axis(NamedTuple):
    """Labels, and any prefix or suffix that was taken off them."""

    labels: list[str]
    affix: str = ""


class Match(NamedTuple):
    """Two axes on which a class has the same label, and how many labels they share."""

    shared: int
    rows: Axis
    cols: Axis


def label_key(label: str) -> str:
    """What is left of a label without its case and spacing, or the decimals of a code."""
    return re.sub(r"(?<=\d)[.,]0+$", "", folded(label))


def _code_key(label: str) -> str:
    code, _ = split_label(label)
    return label_key(label) if code is None else str(code)


def _name_key(label: str) -> str:
    return label_key(split_label(label)[1] or label)


def _match_axes(rows: Sequence[str], cols: Sequence[str], *, trim: bool = True) -> Match:
    """The plainest way to read both axes that gives them the most labels in common."""
    best: tuple[int, Axis, Axis, Callable[[str], str]] = 0, Axis([]), Axis([]), label_key
    keys: list[Callable[[str], str]] = [label_key, _code_key, _name_key]
    for key in keys:
        spellings = (
            [(axis, set(map(key, axis.labels))) for axis in _spellings(labels, trim)]
            for labels in (rows, cols)
        )
        for (side, side_keys), (top, top_keys) in product(*spellings):
            if (shared := len((side_keys & top_keys) - {""})) > best[0]:
                best = shared, side, top, key
    shared, side, top, key = best
    # The fuller spelling stands for both, as '1 (Wood)' does for '1'. Of equals, the row's does.
    fullest: dict[str, str] = {}
    for label in (*side.labels, *top.labels):
        known = fullest.setdefault(key(label), label)
        fullest[key(label)] = label if len(label_key(label)) > len(label_key(known)) else known
    side, top = (a._replace(labels=[fullest[key(each)] for each in a.labels]) for a in (side, top))
    return Match(shared, side, top)


def _spellings(labels: Sequence[str], trim: bool) -> Iterator[Axis]:
    yield Axis(list(labels))
    for pattern in _AFFIXES if trim else ():
        found = [match[0] if (match := pattern.search(label)) else "" for label in labels]
        for affix, times in Counter(filter(None, found)).most_common(1):
            if times > 1:
                pairs = zip(labels, found, strict=True)
                trimmed = [pattern.sub("", t, 1) if own == affix else t for t, own in pairs]
                yield Axis(trimmed, affix)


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
            match = _match_axes(side, top, trim=trim)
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
    # More headings than cells are labels that were split at their spaces, which shifts the rest.
    if set(found.cols) - set(found.rows) and all(len(header.cells) > len(row) for _, row in body):
        raise unmatched_axes(sheet.name, found.rows, found.cols)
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


def joined_panels(lines: list[Line]) -> list[Line]:
    """The lines, with each later panel put beside the one that has the same row labels."""
    lines, starts = list(lines), dict[str, int]()  # where each label first starts a row of numbers
    position = 1
    while position < len(lines):
        start = starts.setdefault(lines[position].cells[0], position)
        earlier, more = (_headings(lines[at - 1], lines[at]) for at in (start, position))
        # This test comes first, as rows of a bare matrix may start alike by the hundred.
        rows = _shared_rows(lines, start, position) if set(earlier).isdisjoint(more) else 0
        if rows > 1 and _are_classes([*earlier, *more], lines[start : start + rows]):
            added = [more, *(line.cells[1:] for line in lines[position : position + rows])]
            for at, cells in enumerate(added, start - 1):
                lines[at] = Line(lines[at].number, lines[at].cells + cells)
            del lines[position - 1 : position + rows]
        else:
            position += 1
    return lines


def _shared_rows(lines: list[Line], start: int, later: int) -> int:
    def match(pair: tuple[Line, Line]) -> bool:
        has_numbers = all(0 < count_numbers(cells[1:]) == len(cells) - 1 for _, cells in pair)
        return pair[0].cells[0] == pair[1].cells[0] and has_numbers

    return len(list(takewhile(match, zip(lines[start : later - 1], lines[later:], strict=False))))


def _headings(header: Line, first_row: Line) -> list[str]:
    """Those above the row's numbers. A header may lack its corner."""
    return header.cells[1 - len(first_row.cells) :]


def _are_classes(headings: list[str], rows: list[Line]) -> bool:
    """Whether each heading is the label of one of these rows, or that of a total."""
    labels = {row.cells[0] for row in rows}
    return all(heading in labels or is_total(heading) for heading in headings)
