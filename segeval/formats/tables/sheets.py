"""Tables as spreadsheets save them: text with any separator, or the sheets of a workbook."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from segeval.errors import FileError, InputError
from segeval.formats.encodings import decode
from segeval.formats.kinds import explain_not_a
from segeval.formats.tables import workbook
from segeval.notes import Note
from segeval.paths import StrPath, split_member
from segeval.text import listing

Result = TypeVar("Result")


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, col: int) -> str:
        return self.cells[col] if col < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Reading(NamedTuple):
    """A table's lines that hold anything, as one separator splits them."""

    lines: list[Line]
    separator: str

    @property
    def usual_mark(self) -> str | None:
        """Where commas part the cells, a point is a decimal mark."""
        return "." if self.separator == "," else None


@dataclass
class Sheet:
    """One table's text, and the notes on how it is read. A workbook's `rows` need no splitting."""

    name: str
    text: str
    rows: list[list[str]] | None = None
    notes: list[Note] = field(default_factory=list)
    may_be_prose: bool = False  # set by a reader that would accept any lines of text
    fault: str = ""  # why its cells cannot be trusted, which matters only if it is the one read

    def note(self, kind: str, text: str, remedy: str = "") -> None:
        self.notes.append(Note(kind, text, remedy, scope=self.name))

    @cached_property
    def readings(self) -> list[Reading]:
        """The table as each separator splits it, the likeliest reading first."""
        if self.rows is None:
            readings = _split_each_way(self.name, self.text)
        else:
            readings = [Reading(_lines(enumerate(self.rows, 1)), "\t")]
        if not (readings := [reading for reading in readings if reading.lines]):
            raise InputError(f"{self.name} is empty.")
        # A comma comes last among equals, since it may be a decimal mark.
        return sorted(readings, key=lambda each: -sum(len(cells) > 1 for _, cells in each.lines))


def read_table(source: StrPath, parse: Callable[[Sheet], Result], notes: list[Note]) -> Result:
    """Parse a table. Of a workbook's sheets, it is the one that is named, or the one that fits."""
    path, sheets = split_member(source)[0], _open_sheets(source)
    parsed, faults = [], []
    for sheet in sheets:
        try:
            parsed.append((sheet, parse(sheet)))
        except InputError as error:
            if len(sheets) == 1 and not sheet.fault:
                raise
            faults.append(sheet.fault or str(error))
    if not parsed:
        raise InputError(f"No sheet of {path} can be used. {' '.join(faults[:4])}")
    parsed = [(sheet, result) for sheet, result in parsed if not sheet.may_be_prose] or parsed
    (sheet, result), *rivals = parsed
    if rivals:
        names = listing((each.name for each, _ in parsed), 12)
        raise InputError(f"{path} has several sheets that may be meant. Name one: {names}")
    if sheet.fault:
        raise InputError(sheet.fault)
    if others := [each.name.removeprefix(f"{path}:") for each in sheets if each is not sheet]:
        text = f"{sheet.name} is read, as no other sheet ({listing(others)}) holds such a table."
        notes.append(Note("other sheets", text))
    notes += sheet.notes
    return result


def _open_sheets(source: StrPath) -> list[Sheet]:
    path, wanted = split_member(source)
    try:
        if path.lower().endswith(workbook.SUFFIXES) and _is_binary_workbook(path):
            books = workbook.read_workbook(path, wanted)
        else:
            return [_text_sheet(str(source))]
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    sheets = [_workbook_sheet(f"{path}:{name}", *cells) for name, cells in books.items()]
    return [each for each in sheets if each.text.strip() or each.fault] or [Sheet(str(source), "")]


def _workbook_sheet(name: str, rows: list[list[str]], unknown: workbook.Unknown) -> Sheet:
    sheet = Sheet(name, _cleaned("\n".join(map("\t".join, rows))), rows)
    if unknown.uncalculated:
        sheet.fault = (
            f"{name} has formulas that were never calculated, in {listing(unknown.uncalculated)}. "
            "Open it in a spreadsheet program, recalculate all cells, and save it."
        )
    if unknown.errors:
        text = f"cells with an error such as #N/A are read as empty: {listing(unknown.errors)}."
        sheet.note("error cells", text)
    return sheet


def _is_binary_workbook(path: str) -> bool:
    """Some programs give the suffix .xls to plain text."""
    with open(path, "rb") as file:
        return file.read(2) in (b"PK", b"\xd0\xcf")


def _text_sheet(path: str) -> Sheet:
    data, notes = Path(path).read_bytes(), list[Note]()
    other_kind = explain_not_a(path, "table")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive. Save the table as CSV or .xlsx.")
    is_markup = data.lstrip()[:1] in (b"{", b"<")
    text = None if other_kind and (is_markup or b"\0" in data[:99]) else decode(data, path, notes)
    if text is None:
        unreadable = "it is not a text table in UTF-8, UTF-16 or Windows-1252."
        raise InputError(f"Cannot read {path}: {other_kind or unreadable}")
    return Sheet(path, re.sub(r"\r+\n?", "\n", _cleaned(text)), notes=notes)


def _cleaned(text: str) -> str:
    return re.sub("[\ufeff\u200b\x1a]", "", unicodedata.normalize("NFC", text))


def _split_each_way(name: str, text: str) -> list[Reading]:
    declared = re.match(r'"?sep=(.)"?\s*\n', text)
    if declared:
        text = "\n" * declared[0].count("\n") + text[declared.end() :]
    readings, faults = [], {}
    for separator in declared[1] if declared else "\t;|,":
        try:
            readings.append(Reading(_split(text, separator), separator))
        except csv.Error as error:
            faults[separator] = error

    def lines_with(separator: str) -> int:
        return sum(separator in line for line in text.splitlines())

    # Under the wrong separator, any quote may seem to be open.
    for separator, fault in faults.items():
        if all(lines_with(separator) > lines_with(other.separator) for other in readings):
            raise InputError(f"{name} cannot be read as a table: {fault}.")
    return readings


def _split(text: str, separator: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    for cells in reader:
        if any(separator in cell.partition("\n")[2] for cell in cells):
            # Such a cell has swallowed the rows after it.
            raise csv.Error(f"a quote near line {rows[-1][0] + 1 if rows else 1} is never closed")
        rows.append((reader.line_num, cells))
    return _lines(rows)


def _lines(rows: Iterable[tuple[int, list[str]]]) -> list[Line]:
    """The rows that hold more than a remark or a rule, without their spare spaces."""
    lines = []
    for number, row in rows:
        cells = [" ".join(_cleaned(cell).split()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        is_remark = len(cells) == 1 and cells[0].startswith(("# ", "```"))
        if not (is_remark or all(re.fullmatch(r"(:?[-=]{3,}:?)?", cell) for cell in cells)):
            lines.append(Line(number, cells))
    return lines


def plain(heading: str) -> str:
    """A heading without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())
