"""A matrix with labels on one axis at most, which is known by its shape.

It is a square of numbers, or nested lists as Earth Engine, NumPy and JSON write them.
"""

import re
from dataclasses import replace

import numpy as np

from segeval.errors import InputError
from segeval.formats.matrices.block import (
    Block,
    FoundMatrix,
    Side,
    check_one_total,
    choose_mark,
    count_numbers,
    is_score,
    is_total,
    misfit,
    parse_block,
    set_aside,
    transposed,
    unmatched_axes,
    without_totals,
)
from segeval.formats.matrices.margins import ends_with_scores, ends_with_totals
from segeval.formats.tables.sheets import Line, Sheet

_NESTED = re.compile(r"\[\s*((?:\[[^\[\]]*\][\s,]*)+)\]")


def bare_matrix(sheet: Sheet, lines: list[Line]) -> FoundMatrix:
    comments = [line for line in lines if _is_comment(line)]
    lines = _rectangle([line for line in lines if line not in comments], sheet.name)
    block, remarks = _with_names(lines), list[str]()
    if block.row_names and block.col_names:
        raise unmatched_axes(sheet.name, block.row_names, block.col_names)
    check_one_total(block, sheet.name)
    if block.lines:
        block = _without_scores(block, remarks)
    if not (block.lines and block.lines[0].cells):
        raise InputError(
            f"{sheet.name} holds no matrix. Write a row and a column of counts for each class."
        )
    found = _without_totals(block, sheet, remarks)
    height, width = len(found.cells), len(found.cells[0])
    if labels := _labels_in(comments, height, width):
        stated: Side | None = "reference" if re.search(r"(?i)reference.*rows", sheet.text) else None
        return replace(found, rows=labels[0], cols=labels[1], stated_rows=stated)
    if height != width:
        raise InputError(
            f"{sheet.name} has {height} rows and {width} columns of classes, and a confusion "
            "matrix must be square. Head any row or column of totals 'Total'."
        )
    top, side = found.cells[0][1:], transposed(found.cells)[0][1:]
    if not (found.rows or found.cols) and len(top) > 1 and top == side == sorted(set(top) - {0}):
        remarks.append(
            "its first row and column are read as counts. "
            "If they are codes, leave the corner empty."
        )
    return found


def _is_comment(line: Line) -> bool:
    """Whether it starts with #, and not as a row whose label is a colour or a number does."""
    return bool(re.match(r"#(?![0-9a-fA-F]{6}$|\d+$)", line.cells[0]))


def _labels_in(comments: list[Line], height: int, width: int) -> list[list[str]]:
    """The codes of the rows and of the columns, where two comments list them."""
    texts = [" ".join(line.cells) for line in comments]
    lists = [found for text in texts if (found := re.fullmatch(r"(.*):([-\d\s,;]+)", text))]
    lists.sort(key=lambda found: "col" in found[1].lower())
    labels = [[str(int(code)) for code in re.findall(r"-?\d+", found[2])] for found in lists]
    return labels if list(map(len, labels)) == [height, width] else []


def _mostly_words(cells: list[str]) -> bool:
    return 2 * count_numbers(cells) < sum(map(bool, cells))


def _rectangle(lines: list[Line], name: str) -> list[Line]:
    """Keep the lines from the header to the last row, without titles, notes and margins."""
    numeric = [index for index, line in enumerate(lines) if count_numbers(line.cells) >= 2]
    if not numeric:
        raise InputError(
            f"{name} holds no matrix: no line has two numbers. Write a row and a column of counts "
            "for each class."
        )
    first, last = numeric[0], numeric[-1]
    width = max(len(line.cells) for line in lines[first : last + 1])

    def belongs(index: int, least: int) -> bool:
        return 0 <= index < len(lines) and lines[index].filled >= max(least, 2)

    # Above lie the header, and perhaps a row with a typo in it, which must not pass for a title.
    while belongs(first - 1, width // 2) and not _mostly_words(lines[first].cells[1:]):
        first -= 1
    while belongs(last + 1, width):
        last += 1
    width = max(width, len(lines[first].cells))
    lines = lines[first : last + 1]
    lines = [Line(line.number, list(map(line.cell, range(width)))) for line in lines]
    while len(lines[0].cells) > 1 and _starts_with_margin(lines):
        lines = [Line(number, cells[1:]) for number, cells in lines]
    return lines


def _starts_with_margin(lines: list[Line]) -> bool:
    """Whether the first column is empty, or has only one word such as 'Map' beside the rows."""
    corner, *side = (line.cells[0] for line in lines)
    words = list(filter(None, side))
    has_room = len(lines) > 2 and len(lines[0].cells) > 2
    is_title = has_room and len(words) < 2 and not count_numbers(words)
    return is_title or not (corner or words)


def _with_names(lines: list[Line]) -> Block:
    (corner, *top), side = lines[0].cells, [line.cells[0] for line in lines[1:]]
    col_names = lines[0].cells if not corner or _mostly_words(top) else []
    lines = lines[1:] if col_names else lines
    if corner and not _mostly_words(side):
        return Block(lines, [], col_names)
    counts = [Line(number, cells[1:]) for number, cells in lines]
    return Block(counts, [line.cells[0] for line in lines], col_names[1:])


def _without_scores(block: Block, remarks: list[str]) -> Block:
    """Drop the accuracies that papers print, and move any named totals to the end."""

    def order(names: list[str], length: int) -> list[int]:
        kept = [index for index, name in enumerate(names) if not is_score(name)]
        return sorted(kept, key=lambda index: is_total(names[index])) if names else [*range(length)]

    height, width = len(block.lines), len(block.lines[0].cells)
    if height == width and not any(map(is_total, block.row_names + block.col_names)):
        return block  # a class may be called PA
    if scores := [name for name in block.row_names + block.col_names if is_score(name)]:
        remarks.append(set_aside(scores))
    return block.only(order(block.row_names, height), order(block.col_names, width))


def _without_totals(block: Block, sheet: Sheet, remarks: list[str]) -> FoundMatrix:
    """Check and drop the totals. They are known by their name, or failing that by their sums."""
    height, width = len(block.lines), len(block.lines[0].cells)
    total_row, total_col = (
        len(names) > 1 and is_total(names[-1]) for names in (block.row_names, block.col_names)
    )
    if total_row or total_col:
        block.lines[-1].cells[-1] = block.lines[-1].cells[-1] or "0"
    cells = parse_block(block, choose_mark(block, sheet, remarks), sheet.name)
    if min(height, width) > 1:
        sums_down = not misfit(transposed([row[:-1] for row in cells]))
        sums_across = not misfit(cells[:-1])
        square, names = np.array(cells, float), block.row_names or block.col_names
        is_named = total_row or total_col
        if height == width > 2 and sums_down and sums_across:
            if is_named or ends_with_totals(square[:-1], names, height - 1, sheet.name):
                total_row = total_col = True
                remarks.append("the last row and column add up the rest, so they are totals.")
        elif height == width and not is_named and ends_with_scores(square, names, sheet.name):
            cells = [row[:-1] for row in cells[:-1]]
            remarks.append("the last row and column hold accuracies or errors, and are left out.")
        # A lone total is taken for one only where that makes the matrix square.
        total_row |= sums_down and height == (width if total_col else width + 1)
        total_col |= sums_across and width == (height if total_row else height + 1)
    cells = without_totals(cells, sheet.name, last_row=total_row, last_col=total_col)
    rows, cols = block.row_names[: len(cells)], block.col_names[: len(cells[0])]
    return FoundMatrix(cells, rows, cols, block.lines[0].number, remarks)


def nested_matrix(sheet: Sheet) -> FoundMatrix | None:
    """A class's code is its position from 0, so unused codes leave empty rows and columns."""
    lists = [re.findall(r"\[([^\[\]]*)\]", found) for found in _NESTED.findall(sheet.text)]
    if not lists:
        return None
    if len(lists) > 1:
        raise InputError(f"{sheet.name} holds {len(lists)} nested lists. Keep only the matrix.")
    lines = [Line(n, re.findall(r"[^\s,]+", row)) for n, row in enumerate(lists[0], 1)]
    if {len(line.cells) for line in lines} != {len(lines)}:
        raise InputError(
            f"The nested list in {sheet.name} is not square, as a matrix must be. Give it a row "
            "and a column for each class."
        )
    cells = parse_block(Block(lines, [], []), ".", f"The list in {sheet.name}")
    used = [k for k, row in enumerate(cells) if any(row) or any(other[k] for other in cells)]
    codes = list(map(str, used))
    remark = "it is a nested list, so the classes get the codes 0, 1, 2 and so on, in its order."
    return FoundMatrix([[cells[r][c] for c in used] for r in used], codes, codes, remarks=[remark])
