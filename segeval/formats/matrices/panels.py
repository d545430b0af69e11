"""A matrix that is too wide for its page, and is printed in panels under one another."""

from itertools import takewhile

from segeval.formats.matrices.block import count_numbers
from segeval.formats.matrices.words import is_total
from segeval.formats.tables.sheets import Line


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
