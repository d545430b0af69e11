"""A rectangle of typed cells: the numbers in it, and the words that name its rows and columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Literal

from segeval.errors import InputError
from segeval.formats.tables.records import decimal_mark, is_number, parse_number, thousands_mark
from segeval.formats.tables.sheets import Line, Sheet, plain
from segeval.text import distinct, listing

Numbers = list[list[Decimal]]
DASHES = ("-", "–", "—")

Side = Literal["reference", "predicted"]

_TOTAL = re.compile(
    r"(row|col|column|grand|map|reference|predicted|classified|zeilen|spalten)?"
    r"(totals?|totale|totaal|sum(s|a|me|ma)?|som(a|me|ma)|gesamt(ergebnis)?|razem|toplam|jumlah"
    r"|итого|всего|[合总總][计計])(samples|pixels|général|general|geral)?"
)
_SCORE = re.compile(
    r"accura|^(user|producer|overall)|^([upo]a|acc)$|kappa|precision|recall|omission|commission"
    r"|^error|sensitiv|specific|^(f1|iou|dice|support|wi?|weight|area|id|code)(score|ha|km2)?$"
)
_REFERENCE = re.compile(r"\b(ref|r[ée]f[ée]ren\w+|true|truth|actual|observ\w+|gt|valid\w+|gold)\b")
_PREDICTED = re.compile(r"\b(pred\w*|classifi\w+|map|mapped|produced|estimated|output)\b")


@dataclass(frozen=True)
class Block:
    """Cells, with the names beside their rows and above their columns if they have any."""

    lines: list[Line]
    row_names: list[str]
    col_names: list[str]

    def only(self, rows: Sequence[int], cols: Sequence[int]) -> Block:
        lines = [self.lines[row] for row in rows]
        return Block(
            [Line(line.number, [line.cell(col) for col in cols]) for line in lines],
            [self.row_names[row] for row in rows] if self.row_names else [],
            [self.col_names[col] for col in cols] if self.col_names else [],
        )


@dataclass(frozen=True)
class FoundMatrix:
    """Counts, and the label of each row and column, or none at all on an axis.

    Attributes:
        line: Where it starts in its table.
        remarks: What was taken for what. They become notes if this matrix is the one to be used.
        stated_rows: The side in its rows, if it says so outright.
        hinted_rows: The same, by the titles around it.
    """

    cells: Numbers
    rows: list[str]
    cols: list[str]
    line: int = 1
    remarks: list[str] = field(default_factory=list)
    stated_rows: Side | None = None
    hinted_rows: Side | None = None


def count_numbers(cells: Iterable[str]) -> int:
    return sum(cell in DASHES or is_number(cell) for cell in cells)


def choose_mark(block: Block, sheet: Sheet, remarks: list[str]) -> str | None:
    """The decimal mark of these cells, if anything shows it."""
    cells = distinct(cell for line in block.lines for cell in line.cells)
    if (mark := decimal_mark(cells)) or not (thousands := thousands_mark(cells)):
        return mark or sheet.usual_mark
    remarks.append(f"'{thousands}' is read as a thousands separator, as the other cells are whole.")
    return "," if thousands == "." else "."


def parse_block(
    block: Block, mark: str | None, name: str, *, blank_is_zero: bool = False
) -> Numbers:
    parse = cache(parse_number)  # a large matrix has few distinct cells

    def number(line: Line, col: int) -> Decimal:
        text, where = line.cells[col], f"{name}, line {line.number}: number {col + 1}"
        if text in DASHES or (blank_is_zero and not text):
            return Decimal(0)
        try:
            value = parse(text.removesuffix("%"), mark)
        except ValueError as error:
            raise InputError(f"{where} {error}") from None
        if value < 0:
            raise InputError(f"{where} is negative: {text}. A count or an area must be 0 or more.")
        return value

    return [[number(line, col) for col in range(len(line.cells))] for line in block.lines]


def parse_column(lines: list[Line], col: int, sheet: Sheet, remarks: list[str]) -> Numbers:
    """One column of counts or areas, as a matrix that is one cell wide."""
    block = Block(lines, [], []).only(range(len(lines)), [col])
    return parse_block(block, choose_mark(block, sheet, remarks), sheet.name)


def transposed(cells: Numbers) -> Numbers:
    return [list(column) for column in zip(*cells, strict=True)]


def misfit(lines: Numbers) -> str | None:
    """The first line whose last number is not the sum of the rest, allowing for rounding."""
    for index, (*parts, total) in enumerate(lines):
        places = [int(n.as_tuple().exponent) for n in (*parts, total) if n != int(n)]
        slack = Decimal(10) ** min(places) * (len(parts) + 1) / 2 if places else 0
        if abs(sum(parts, Decimal(0)) - total) > max(slack, total / 10**13):
            return f"{index + 1} adds up to {sum(parts)}, but its total says {total}"
    return None


def without_totals(cells: Numbers, name: str, *, last_row: bool, last_col: bool) -> Numbers:
    """Check the totals in the last row, the last column or both, and drop them."""
    rows = slice(-1 if last_row else None)
    cols = slice(-1 if last_col else None)
    for axis, totalled, lines in (
        ("row", last_col, cells[rows]),
        ("column", last_row, transposed(cells)[cols]),
    ):
        if totalled and (fault := misfit(lines)):
            raise InputError(f"{name}: {axis} {fault}. Correct the typo, or remove the totals.")
    return [row[cols] for row in cells[rows]]


def check_one_total(block: Block, name: str) -> None:
    for axis, names in (("row", block.row_names), ("column", block.col_names)):
        for total in filter(is_total, names):
            if names.count(total) > 1:
                raise InputError(
                    f"{name} has more than one {axis} headed '{total}'. Keep just one."
                )


def set_aside(names: Iterable[str]) -> str:
    return (
        f"these rows or columns are not classes, and are left out: {listing(map(repr, names), 12)}."
    )


def unmatched_axes(name: str, rows: Sequence[str], cols: Sequence[str]) -> InputError:
    return InputError(
        f"{name} must name each class once on each axis. One has {listing(rows, 12)}, and the "
        f"other {listing(cols, 12)}. Spell each class the same way on both, and remove whatever is "
        "not a class."
    )


def is_total(name: str) -> bool:
    return bool(_TOTAL.fullmatch(plain(name)))


def is_score(name: str) -> bool:
    return bool(_SCORE.search(plain(name)))


def side_of(*texts: str) -> Side | None:
    """The side that these words name, if they name just one."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)).casefold()
    is_reference, is_predicted = bool(_REFERENCE.search(words)), bool(_PREDICTED.search(words))
    if is_reference == is_predicted:
        return None
    return "reference" if is_reference else "predicted"
