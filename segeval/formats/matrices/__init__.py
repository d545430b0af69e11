"""Reading a confusion matrix, as papers print it and as other tools write it.

It is a nested list, a block with the same labels above and beside it, a list of pairs under a
header, a square of numbers, or a list of pairs with no header. The first that fits is read.
"""

import math
import re
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.legends.codes import is_no_label, split_label
from segeval.formats.matrices.bare import bare_matrix, nested_matrix
from segeval.formats.matrices.block import (
    FoundMatrix,
    Side,
    count_numbers,
    is_score,
    transposed,
    unmatched_axes,
)
from segeval.formats.matrices.labelled import joined_panels, label_key, labelled_matrices
from segeval.formats.matrices.margins import DoubtfulMarginError
from segeval.formats.matrices.pairs import matrix_or_pairs, may_be_pairs, pair_list
from segeval.formats.tables.sheets import Line, Sheet, read_table
from segeval.notes import Note
from segeval.paths import StrPath
from segeval.text import distinct, listing


class TypedMatrix(NamedTuple):
    """The cells, with both axes in the order of the predicted classes."""

    cells: list[list[float]]
    codes: list[int]
    names: list[str] | None
    notes: list[Note]


def read_matrix(path: StrPath, rows: Side) -> TypedMatrix:
    notes: list[Note] = []
    return read_table(path, partial(_read, rows=rows), notes)._replace(notes=notes)


def _read(sheet: Sheet, rows: Side) -> TypedMatrix:
    found = nested_matrix(sheet) or _find(sheet, rows)
    if found.stated_rows not in (None, rows):
        raise InputError(
            f"{sheet.name} says that its rows are the {found.stated_rows} classes. "
            f"Pass --rows {found.stated_rows}."
        )
    for remark in found.remarks:
        sheet.note("layout", remark)
    if found.hinted_rows not in (None, rows):
        text = (
            f"its titles suggest that the rows are the {found.hinted_rows} classes, but they are "
            f"read as the {rows} classes."
        )
        sheet.note("rows", text, "Check --rows.")
    typed = _squared(found, rows, sheet)
    if not any(map(any, typed.cells)):
        raise InputError(
            f"The matrix in {sheet.name} holds nothing but zeros. If its cells are formulas, "
            "recalculate them and save it again."
        )
    return typed


def _find(sheet: Sheet, rows: Side) -> FoundMatrix:
    lines = sheet.lines
    if not any(count_numbers(line.cells) > 1 for line in lines):
        lines = _split_at_spaces(sheet, lines)
    lines = joined_panels(lines)
    if labelled := list(labelled_matrices(sheet, lines)):
        if isinstance(labelled[0], DoubtfulMarginError):
            raise labelled[0]
        # What only looks like a matrix may be part of a list, which then runs to the last line.
        start = labelled[0].line if isinstance(labelled[0], FoundMatrix) else math.inf
        above = [line for line in lines if line.number < start]
        listed = pair_list(sheet, above, rows, headed=True) if above else None
        return _the_one_of_counts([listed, *labelled] if listed else labelled, sheet)
    if listed := pair_list(sheet, lines, rows, headed=True):
        return listed
    try:
        found = bare_matrix(sheet, lines)
    except DoubtfulMarginError:
        raise
    except InputError:
        if listed := pair_list(sheet, lines, rows, headed=False):
            return listed
        raise
    if not (found.rows or found.cols) and may_be_pairs(sheet, lines):
        if all(len(line.cells) <= 3 for line in lines):  # as wide as a plain list is
            raise matrix_or_pairs(sheet.name)
        found.remarks.append(
            "it is read as a matrix. If it lists pairs, head it 'reference,predicted,count'."
        )
    return found


def _split_at_spaces(sheet: Sheet, lines: list[Line]) -> list[Line]:
    """A report, or a table from a PDF. Where wide gaps part its cells, names may hold spaces."""
    if any(len(line.cells) > 1 and count_numbers(line.cells) for line in lines):
        return lines
    texts = sheet.text.split("\n")
    by_gaps, by_spaces = (
        [Line(number, re.split(gap, texts[number - 1].strip())) for number, _ in lines]
        for gap in (r"\s{2,}", r"\s+")
    )
    numbers = [
        sum(count_numbers(cells) for _, cells in each if count_numbers(cells) > 1)
        for each in (by_gaps, by_spaces)
    ]
    # Single spaces also find the numbers in labels such as 'Class 1'.
    found = list(labelled_matrices(sheet, by_gaps))
    if found and (numbers[0] == numbers[1] or isinstance(found[0], FoundMatrix)):
        return by_gaps
    return by_spaces


def _the_one_of_counts(candidates: list[FoundMatrix | InputError], sheet: Sheet) -> FoundMatrix:
    """Tools follow the counts with the same in proportions or areas. Other rivals are refused."""
    if isinstance(candidates[0], InputError):
        raise candidates[0]
    found = [each for each in candidates if isinstance(each, FoundMatrix)]

    def amounts(matrix: FoundMatrix) -> tuple[object, ...]:
        return tuple(sorted(cell for row in matrix.cells for cell in row if cell))

    def holds_counts(matrix: FoundMatrix) -> bool:
        cells = [cell for row in matrix.cells for cell in row]
        return max(cells) > 1 and all(cell == int(cell) for cell in cells)

    likely = list(filter(holds_counts, found)) or found
    if len(set(map(amounts, likely))) > 1:
        raise InputError(
            f"{sheet.name} holds several matrices, at lines "
            f"{listing(matrix.line for matrix in likely)}. Keep only the one that is meant."
        )
    if len(candidates) > 1:
        sheet.note(
            "several matrices",
            f"of its {len(candidates)} tables, the one at line {likely[0].line} is read. To read "
            "another, save it in a file of its own.",
        )
    return likely[0]


def _squared(found: FoundMatrix, rows: Side, sheet: Sheet) -> TypedMatrix:
    """Give both axes every class, in the order of the predicted ones."""
    down, across, cells = found.rows or found.cols, found.cols or found.rows, found.cells
    if any(len(set(map(label_key, axis)) - {""}) < len(axis) for axis in (down, across)):
        raise unmatched_axes(sheet.name, down, across)
    labels = list(distinct(down + across if rows == "predicted" else across + down))
    # Cross-tabulations count empty cells too, under a label such as NA.
    if blanks := list(filter(is_no_label, labels)):
        sheet.note(
            "layout",
            f"{listing(map(repr, blanks))} stands for an empty cell and not a class, so it is left "
            "out.",
        )
    labels = [label for label in labels if label not in blanks]
    if lone := sorted(set(down).symmetric_difference(across).intersection(labels)):
        text = (
            f"only one axis has {listing(lone)}. On the other axis, the counts for it are taken as "
            "0."
        )
        sheet.note("lone classes", text)
    if scores := list(filter(is_score, labels)):
        text = (
            "these are read as classes, though their names suggest totals or accuracies: "
            f"{listing(map(repr, scores))}."
        )
        sheet.note("class or margin", text, "Remove any row and column that is not a class.")
    if down and not labels:
        raise InputError(
            f"{sheet.name} holds no matrix. Write a row and a column of counts for each class."
        )
    if labels:
        for axis in (down, across):  # each turn arranges the rows, and swaps them with the columns
            by_label, zeros = dict(zip(axis, cells, strict=True)), [Decimal(0)] * len(cells[0])
            cells = transposed([by_label.get(label, zeros) for label in labels])
    numbers = [[int(n) if n == int(n) else float(n) for n in row] for row in cells]
    return TypedMatrix(numbers, *_codes_and_names(labels, len(cells)), [])


def _codes_and_names(labels: list[str], size: int) -> tuple[list[int], list[str] | None]:
    """Classes are numbered from 1, unless each label has a code, as 2, C_2 and '2 - Forest' do."""
    parts = [split_label(re.sub(r"^[A-Z]_(?=\d+$)", "", label)) for label in labels]
    codes = [code for code, _ in parts if code is not None]
    if len(set(codes)) < size:
        return list(range(1, size + 1)), labels or None
    names = [name or str(code) for code, name in parts]
    return codes, names if any(name for _, name in parts) and len(set(names)) == size else None
