"""A confusion matrix as it is typed from a paper: with or without names and totals."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.output import StrPath
from segeval.read.tables import Line, decimal_mark, parse_number, plain, read_lines
from segeval.text import listing

_TOTAL = re.compile(
    r"(row|col|column|grand|map|reference|predicted)?(totals?|sums?|all|n|σ)(samples|pixels)?"
)
_SUMMARY = re.compile(r"(user|producer|overall)s?(accuracy|acc)?|accuracy|ua|pa|oa|kappa")
_ZEROS = ("-", "–", "—")


class TypedMatrix(NamedTuple):
    """The cells, with both axes in the order of the predicted classes."""

    cells: list[list[float]]
    codes: list[int]
    names: list[str] | None
    notes: list[str]


def read_matrix(path: StrPath, *, predicted_in_rows: bool) -> TypedMatrix:
    lines = _body(read_lines(path)[0], path)
    header, labels, lines = _take_names(lines, path)
    texts = [line.cells for line in lines]
    kept_rows, kept_cols = range(len(texts)), range(max(map(len, texts)))
    rows = [i for i in kept_rows if not (labels and _is_summary(labels[i], header))]
    cols = [
        j for j in kept_cols if not (header and j < len(header) and _is_summary(header[j], labels))
    ]
    labels = labels and [labels[i] for i in rows]
    header = header and [header[j] if j < len(header) else "" for j in cols]
    mark = decimal_mark(texts[i][j] for i in rows for j in cols if j < len(texts[i]))
    cells = np.array(
        [
            [_cell(lines[i], j, mark, path, total=_is_corner(i, j, rows, cols)) for j in cols]
            for i in rows
        ],
        object,
    )
    cells, notes = _drop_totals(cells, labels, header, path)
    if cells.shape[0] != cells.shape[1]:
        raise InputError(
            f"{path} has {cells.shape[0]} rows and {cells.shape[1]} columns of classes. A confusion "
            "matrix must be square. Head a row or column of totals 'Total'."
        )
    labels, header = labels and labels[: len(cells)], header and header[: len(cells)]
    names = (labels or header) if predicted_in_rows else (header or labels)
    if names and labels and header:
        cells = cells[np.ix_(*(_order(names, own, path) for own in (labels, header)))]
    numbers = [[int(n) if n == int(n) else float(n) for n in row] for row in cells]
    if names and all(re.fullmatch(r"-?\d+", _key(name)) for name in names):
        return TypedMatrix(numbers, [int(_key(name)) for name in names], None, notes)
    return TypedMatrix(numbers, list(range(1, len(cells) + 1)), names, notes)


def _is_number(text: str) -> bool:
    return text in _ZEROS or bool(
        re.fullmatch(r"[+\-−']?[\d.,\s'’]*\d[.,]?([eE][+-]?\d+)?%?", text)
    )


def _is_summary(label: str, other_axis: list[str] | None) -> bool:
    """Such as user's accuracy. A label that both axes have is a class, whatever it spells."""
    return bool(_SUMMARY.fullmatch(plain(label))) and plain(label) not in map(
        plain, other_axis or []
    )


def _is_corner(row: int, col: int, rows: list[int], cols: list[int]) -> bool:
    return (row, col) == (rows[-1], cols[-1])


def _body(lines: list[Line], path: StrPath) -> list[Line]:
    """From the header, if there is one, to the last row of numbers."""
    if all(len(line.cells) == 1 for line in lines):  # pasted from a PDF
        lines = [Line(number, cells[0].split()) for number, cells in lines]
    numeric = [i for i, line in enumerate(lines) if sum(map(_is_number, line.cells)) >= 2]
    if not numeric:
        raise InputError(f"{path} holds no matrix: no line has two numbers.")
    first, last = numeric[0], numeric[-1]
    width = max(len(line.cells) for line in lines[first : last + 1])
    # A row with a typo in it is still a row, and is not to be passed over.
    while (
        first
        and len(lines[first - 1].cells) == width
        and _is_number(lines[first - 1].cells[-1]) != _is_number(lines[first - 1].cells[-2])
    ):
        first -= 1
    while last + 1 < len(lines) and len(lines[last + 1].cells) == width:
        last += 1
    if first and sum(map(bool, lines[first - 1].cells)) >= max(2, (width - 1) / 2):
        first -= 1
    lines = lines[first : last + 1]
    # Empty margins, and a word such as "Map" beside the rows, are not the matrix.
    while all(len(line.cells) > 2 for line in lines) and (
        not any(line.cells[0] for line in lines)
        or (
            sum(bool(line.cells[0]) for line in lines[1:]) == 1
            and not _is_number(lines[-1].cells[1])
        )
    ):
        lines = [Line(number, cells[1:]) for number, cells in lines]
    return lines


def _take_names(
    lines: list[Line], path: StrPath
) -> tuple[list[str] | None, list[str] | None, list[Line]]:
    """The columns' names, the rows' names, and the lines without them."""
    top, *rest = lines
    firsts = [line.cells[0] for line in rest]
    words = sum(bool(cell) and not _is_number(cell) for cell in top.cells[1:])
    worded_rows = 2 * sum(not _is_number(cell) for cell in firsts) > len(firsts)
    own_row = _is_number(top.cells[0]) or (worded_rows and bool(top.cells[0]))
    # Codes for names look like counts, but are the same on both axes, under a corner that is not one.
    coded = sorted(map(_key, firsts)) == sorted(
        map(_key, top.cells[-len(firsts) :] if firsts else [])
    )
    short = bool(rest) and len(top.cells) == len(rest[0].cells) - 1
    has_header = (
        (2 * words >= len(top.cells) - 1 > 0 and words > 0) or not own_row or (coded and short)
    )
    if not has_header:
        labelled = worded_rows
        header = None
    else:
        labelled = (
            worded_rows or (coded and (short or len(top.cells) > len(rest))) or not top.cells[0]
        )
        labelled = (
            labelled
            or (len(rest[0].cells) > len(rest) and not _TOTAL.fullmatch(plain(top.cells[-1])))
            if rest
            else False
        )
        header, lines = top.cells[labelled and not short :], rest
    if not lines:
        raise InputError(f"{path} holds no matrix: it has a header and nothing else.")
    if not labelled:
        return header, None, lines
    return header, [line.cells[0] for line in lines], [Line(n, cells[1:]) for n, cells in lines]


def _cell(line: Line, col: int, mark: str | None, path: StrPath, *, total: bool) -> Decimal | None:
    text = line.cells[col] if col < len(line.cells) else ""
    if not text and total:
        return None
    try:
        number = Decimal(0) if text in _ZEROS else parse_number(text.removesuffix("%"), mark)
    except ValueError as error:
        raise InputError(f"{path}, line {line.number}: number {col + 1} {error}") from None
    if number < 0:
        raise InputError(f"{path}, line {line.number}: number {col + 1} is negative: {text}.")
    return number


def _drop_totals(
    cells: Any, labels: list[str] | None, header: list[str] | None, path: StrPath
) -> tuple[Any, list[str]]:
    """Totals are known by their names, or failing that by adding up."""
    named = [
        bool(names and _TOTAL.fullmatch(plain(names[-1]) or "total")) for names in (labels, header)
    ]
    rows, cols = cells.shape
    blank_corner = cells[-1, -1] is None
    unnamed = not (labels and header) and not any(named) and rows == cols > 2
    if (
        unnamed
        and not _misfit(cells[:-1, :-1], cells[-1, :-1])
        and not _misfit(cells[:-1, :-1].T, cells[:-1, -1])
    ):
        note = f"{path}: the last row and column add up the rest, so they are taken as totals."
        return cells[:-1, :-1], [note]
    total_row = named[0] or (
        not labels
        and rows == cols - named[1] + 1
        and not _misfit(cells[:-1, : cols - named[1]], cells[-1, : cols - named[1]])
    )
    total_col = named[1] or (
        not header
        and cols == rows - total_row + 1
        and not _misfit(cells[: rows - total_row, :-1].T, cells[: rows - total_row, -1])
    )
    if blank_corner and not (total_row and total_col):
        raise InputError(f"{path}: the last number of the last row is missing.")
    inner = cells[: rows - total_row, : cols - total_col]
    checks = [("column", inner, cells[-1, : inner.shape[1]])] if total_row else []
    checks += [("row", inner.T, cells[: len(inner), -1])] if total_col else []
    for axis, parts, totals in checks:
        if misfit := _misfit(parts, totals):
            index, added, stated = misfit
            raise InputError(
                f"{path}: {axis} {index + 1} adds up to {added}, but its total says {stated}. "
                "Mend the typo, or remove the totals."
            )
    return inner, []


def _misfit(parts: Any, totals: Any) -> tuple[int, Decimal, Decimal] | None:
    """The first column whose sum is not its total, allowing for the rounding of decimals."""
    for index, (column, total) in enumerate(zip(parts.T, totals, strict=True)):
        if total is None or None in column.tolist():
            return index, Decimal(0), Decimal(0)
        places = [n.as_tuple().exponent for n in (*column, total) if n != int(n)]
        if abs(sum(column) - total) > sum(Decimal(10) ** place for place in places) / 2:
            return index, sum(column), total
    return None


def _key(name: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", " ".join(name.casefold().replace("_", " ").split()))


def _order(wanted: list[str], names: list[str], path: StrPath) -> list[int]:
    keys, own = list(map(_key, wanted)), list(map(_key, names))
    if len(set(keys)) < len(keys) or set(keys) != set(own):
        raise InputError(
            f"{path} must name each class once on each axis. One has {listing(wanted, 12)}, "
            f"and the other {listing(names, 12)}."
        )
    return [own.index(key) for key in keys]
