"""A matrix as nested lists, which is how Earth Engine, NumPy and JSON write one."""

import re

from segeval.errors import InputError
from segeval.formats.matrices.block import Block, FoundMatrix, parse_block
from segeval.formats.tables.sheets import Line, Sheet

_NESTED = re.compile(r"\[\s*((?:\[[^\[\]]*\][\s,]*)+)\]")


def nested_matrix(sheet: Sheet) -> FoundMatrix | None:
    """A class's code is its position from 0, so unused codes leave empty rows and columns."""
    lists = [re.findall(r"\[([^\[\]]*)\]", found) for found in _NESTED.findall(sheet.text)]
    if not lists:
        return None
    if len(lists) > 1:
        raise InputError(f"{sheet.name} holds {len(lists)} nested lists. Keep only the matrix.")
    lines = [Line(n, re.findall(r"[^\s,]+", row)) for n, row in enumerate(lists[0], 1)]
    if {len(line.cells) for line in lines} != {len(lines)}:
        raise InputError(f"The nested list in {sheet.name} is not square, as a matrix must be.")
    cells = parse_block(Block(lines, [], []), ".", f"The list in {sheet.name}")
    used = [k for k, row in enumerate(cells) if any(row) or any(other[k] for other in cells)]
    codes = list(map(str, used))
    remark = "it is a nested list, whose positions from 0 are the codes."
    return FoundMatrix([[cells[r][c] for c in used] for r in used], codes, codes, remarks=[remark])
