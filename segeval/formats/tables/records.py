"""A table with a record on each line, and the numbers in its cells.

Columns are known by their headings or their contents. Numbers are read as people type them, with
either decimal mark and with thousands separators.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from segeval.errors import InputError
from segeval.formats.tables.sheets import Line, Sheet, plain
from segeval.text import listing

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_NUMERAL = re.compile(r"[+\-−']?[\d.,\s'’]*\d[.,]?([eE][+-]?\d+)?\s?%?")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number, though it may not be a valid one."""
    return bool(_NUMERAL.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show beyond doubt, if they do."""
    marks = set()
    for cell in map(_compact, cells):
        used = re.findall(r"[.,]", cell)
        if used and re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell):
            if len(used) > 1 and len(set(used)) == 1:
                marks.add("," if used[0] == "." else ".")
            elif not _EITHER_MARK.fullmatch(cell):
                marks.add(used[-1])
    return marks.pop() if len(marks) == 1 else None


def thousands_mark(cells: Iterable[str]) -> str | None:
    """The one mark in cells such as 1,650, if all the others are whole and not all of them 0."""
    compact = list(map(_compact, cells))
    others = [cell for cell in compact if not _EITHER_MARK.fullmatch(cell)]
    marks = set(re.findall(r"[.,]", "".join(compact)))
    whole = not re.search(r"[.,]", "".join(others)) and re.search(r"[1-9]", "".join(others))
    return marks.pop() if whole and len(marks) == 1 else None


def parse_number(text: str, mark: str | None = None) -> Decimal:
    """Read a typed number. A ValueError's text completes a sentence that names the cell."""
    cell = _compact(text)
    if not cell:
        raise ValueError("is empty.")
    mark = mark or decimal_mark([cell])
    if mark is None and _EITHER_MARK.fullmatch(cell):
        whole, fraction = re.split(r"[.,]", cell)
        raise ValueError(
            f"'{text}' may mean {whole}{fraction} or "
            f"{Decimal(f'{whole}.{fraction}').normalize():f}. "
            "Write it without a thousands separator, or with another number of decimals."
        )
    grouping = "." if mark == "," else ","
    if re.match(rf"[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+(?!\d)", cell):
        cell = cell.replace(grouping, "")
    elif grouping in cell:
        raise ValueError(
            f"'{text}' is not a number with '{mark or '.'}' as its decimal mark. Use one decimal "
            "mark throughout."
        )
    cell = cell.replace(",", ".")
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"'{text}' is not a number. Correct it.")
    return Decimal(cell)


def _compact(cell: str) -> str:
    cell = re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", cell.strip())
    return cell.replace("−", "-").removeprefix("'")


@dataclass(frozen=True)
class Records:
    """The lines under a header. Columns go by their position. A table may have no `headings`."""

    sheet: Sheet
    headings: list[str]
    lines: list[Line]

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[int]:
        """Those that hold anything."""
        width = max(len(line.cells) for line in self.lines)
        return [col for col in range(width) if any(line.cell(col) for line in self.lines)]

    def cells(self, col: int | None) -> list[str]:
        return ["" if col is None else line.cell(col) for line in self.lines]

    def heading(self, col: int) -> str:
        return self.headings[col] if col < len(self.headings) else ""

    def title(self, col: int) -> str:
        """What messages call a column."""
        return f"'{self.heading(col)}'" if self.heading(col) else f"column {col + 1}"

    def headed(self, *accepted: str) -> int | None:
        """The column under the first of these headings that is there."""
        for heading in accepted:
            found = [col for col, own in enumerate(self.headings) if plain(own) == plain(heading)]
            found = [col for col in found if self.headings[col] == heading] or found
            if len(found) > 1:
                raise InputError(
                    f"{self.sheet.name} has two columns headed {self.title(found[0])}. Rename or "
                    "remove one."
                )
            if found:
                return found[0]
        return None

    def hinted(self, hint: re.Pattern[str], among: Iterable[int]) -> list[int]:
        return [col for col in among if hint.search(plain(self.heading(col)))]

    def mostly(self, test: Callable[[str], object]) -> list[int]:
        """The columns whose cells mostly pass the test, so that a typo hides no column."""

        def passes(cells: list[str]) -> bool:
            return 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)

        return [col for col in self.columns if passes(list(filter(None, self.cells(col))))]

    def fault(self, row: int, text: object) -> InputError:
        return InputError(f"{self.sheet.name}, line {self.lines[row].number}: {text}")

    def numbers(self, *cols: int) -> list[list[Decimal]]:
        """These columns as numbers, with one decimal mark for them all."""
        cells = (cell for col in cols for cell in self.cells(col))
        mark = decimal_mark(cells) or self.sheet.usual_mark
        return [[self._number(col, row, mark) for row in range(len(self))] for col in cols]

    def codes(self, col: int) -> list[int]:
        (numbers,) = self.numbers(col)
        for row, number in enumerate(numbers):
            if number != int(number):
                raise self.fault(
                    row,
                    f"the {self.title(col)} cell {number} is not a whole number, as a class code "
                    "must be. Correct it.",
                )
        return [int(number) for number in numbers]

    def _number(self, col: int, row: int, mark: str | None) -> Decimal:
        try:
            return parse_number(self.lines[row].cell(col), mark)
        except ValueError as error:
            raise self.fault(row, f"the {self.title(col)} cell {error}") from None


def records_under(sheet: Sheet, *required: Sequence[str]) -> Records | None:
    """The records under a header that has, for each required column, an accepted heading."""
    wanted = [set(map(plain, accepted)) for accepted in required]
    for split in sheet.split_each_way():
        headers = [
            position
            for position, line in enumerate(split.lines)
            if all(accepted.intersection(map(plain, line.cells)) for accepted in wanted)
        ]
        if headers:  # a title may be a heading too, but is narrower
            start = max(headers, key=lambda position: split.lines[position].filled)
            return _with_header(split, split.lines[start:])
    return None


def no_header(sheet: Sheet, *wanted: str) -> InputError:
    widest = max(sheet.lines[:10], key=lambda line: len(line.cells))
    return InputError(
        f"{sheet.name} needs a header with the columns {listing(map(repr, wanted))}. "
        f"Line {widest.number} has: {listing(widest.cells, 12)}."
    )


def records_in(
    sheet: Sheet,
    is_value: Callable[[str], object] = is_number,
    hints: Sequence[re.Pattern[str]] = (),
) -> Records:
    """The records of a table whose headings, if it has any, are not known.

    Titles are narrower than the records. A header has no value, where the records have some.
    Nor has a first record whose value is mistyped, so a line that fits `hints` is preferred.
    """

    def is_hinted(line: Line) -> bool:
        return any(hint.search(plain(cell)) for hint in hints for cell in line.cells)

    lines = [line for line in sheet.lines if not _is_comment(line)] or sheet.lines
    usual = Counter(line.filled for line in lines[::-1]).most_common(1)[0][0]
    start = next(n for n, line in enumerate(lines) if line.filled >= min(usual, 2))
    with_values = [n for n, line in enumerate(lines) if any(map(is_value, line.cells))]
    first = next((n for n in with_values if n >= start), start)
    has_header = first > start
    if has_header:
        start = max(range(start, first), key=lambda n: (lines[n].filled, is_hinted(lines[n]), n))
    if start:
        sheet.note("title", f"the table is taken to start at line {lines[start].number}.")
    if has_header:
        return _with_header(sheet, lines[start:])
    return Records(sheet, [], lines[start:])


def _is_comment(line: Line) -> bool:
    return bool(re.match(r"#(?![0-9a-fA-F]{6}\b|$)", line.cells[0]))


def _with_header(sheet: Sheet, lines: list[Line]) -> Records:
    header, *body = lines
    body = [line for line in body if line.cells != header.cells]
    for line in body:
        if len(line.cells) > len(header.cells):
            raise InputError(
                f"{sheet.name}, line {line.number}: it has {len(line.cells)} cells and the header "
                f"has {len(header.cells)}. Put quotes around a cell that holds the separator."
            )
    if not body:
        raise InputError(
            f"{sheet.name} has a header but no rows. Check that it is the right file, and that it "
            "was saved whole."
        )
    return Records(sheet, header.cells, body)
