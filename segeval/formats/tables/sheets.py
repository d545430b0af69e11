"""Tables as spreadsheets save them: text with any separator, or the sheets of a workbook."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from segeval.errors import FileError, InputError
from segeval.formats.encodings import decode
from segeval.formats.kinds import explain_not_a
from segeval.formats.tables.workbook import WORKBOOK_SUFFIXES, Worksheet, read_workbook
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


@dataclass
class Sheet:
    """One table's text, and the notes on how it is read. A workbook's `rows` need no splitting.

    Attributes:
        separators: Those that may part its cells. The first is the one in use.
        may_be_prose: Set by a reader that would accept any lines of text.
        fault: Why its cells cannot be trusted, which matters only if it is the one that is read.
    """

    name: str
    text: str
    separators: str = "\t"
    rows: list[list[str]] | None = None
    notes: list[Note] = field(default_factory=list)
    may_be_prose: bool = False
    fault: str = ""

    def note(self, kind: str, text: str, remedy: str = "") -> None:
        self.notes.append(Note(kind, text, remedy, scope=self.name))

    @property
    def separator(self) -> str:
        return self.separators[0]

    @property
    def usual_mark(self) -> str | None:
        """Where commas part the cells, a point is a decimal mark."""
        return "." if self.separator == "," else None

    @cached_property
    def lines(self) -> list[Line]:
        """Those that hold anything."""
        try:
            rows = enumerate(self.rows, 1) if self.rows else _split(self.text, self.separator)
            lines = _without_blanks(rows)
        except csv.Error as error:
            raise InputError(f"{self.name} cannot be read as a table: {error}.") from None
        if not lines:
            raise InputError(f"{self.name} is empty.")
        return lines

    def split_each_way(self) -> Iterator["Sheet"]:
        """The table under each separator, since titles and decimal commas may mislead."""
        yield self
        for separator in self.separators[1:]:
            other = replace(self, separators=separator)
            with suppress(InputError):  # under the wrong separator, any quote may seem to be open
                if other.lines:
                    yield other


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
        if not _is_workbook(path):
            return [_text_sheet(str(source))]
        sheets = [_workbook_sheet(path, each) for each in read_workbook(path, wanted)]
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    return [each for each in sheets if each.text.strip() or each.fault] or [Sheet(str(source), "")]


def _is_workbook(path: str) -> bool:
    if not path.lower().endswith(WORKBOOK_SUFFIXES):
        return False
    with open(path, "rb") as file:  # some programs give the suffix .xls to plain text
        return file.read(2) in (b"PK", b"\xd0\xcf")


def _workbook_sheet(path: str, worksheet: Worksheet) -> Sheet:
    name, rows, errors, uncalculated = worksheet
    sheet = Sheet(f"{path}:{name}", _cleaned("\n".join(map("\t".join, rows))), rows=rows)
    if uncalculated:
        sheet.fault = (
            f"{sheet.name} has formulas that were never calculated, in {listing(uncalculated)}. "
            "Open it in a spreadsheet program, recalculate all cells, and save it."
        )
    if errors:
        text = f"cells with an error such as #N/A are read as empty: {listing(errors)}."
        sheet.note("error cells", text)
    return sheet


def _text_sheet(path: str) -> Sheet:
    data, notes = Path(path).read_bytes(), list[Note]()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive. Save the table as CSV or .xlsx.")
    other_kind = explain_not_a(path, "table")
    if other_kind and (data.lstrip().startswith((b"{", b"<")) or b"\0" in data[:99]):
        raise InputError(f"Cannot read {path}: {other_kind}")
    decoded = decode(data, path, notes)
    if decoded is None or "\0" in str(decoded):
        unreadable = "it is not a text table in UTF-8, UTF-16 or Windows-1252."
        raise InputError(f"Cannot read {path}: {other_kind or unreadable}")
    text = re.sub(r"\r+\n?", "\n", _cleaned(str(decoded)))
    if declared := re.match(r'"?sep=(.)"?[^\S\n]*(?=\n)', text):
        return Sheet(path, text[declared.end() :], declared[1], notes=notes)
    return Sheet(path, text, _likeliest_separators(text), notes=notes)


def _cleaned(text: str) -> str:
    return re.sub("[\ufeff\u200b\x1a]", "", unicodedata.normalize("NFC", text))


def _likeliest_separators(text: str) -> str:
    """Those that part the most lines first. A comma is last among equals, as it may mark decimals.

    `csv.Sniffer` gives up on tables with titles, or with rows of different lengths.
    """
    lines = re.sub(r'"[^"\n]*"', "quoted", text).split("\n")

    def lines_parted(separator: str) -> int:
        return sum(separator in line.rstrip(f"{separator} ") for line in lines)

    return "".join(sorted("\t;|,", key=lines_parted, reverse=True))


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, after the number of its last line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        if any(separator in cell.partition("\n")[2] for cell in cells):
            # Such a cell has swallowed the rows after it.
            raise csv.Error(f"a quote near line {start} is never closed")
        yield reader.line_num, cells
        start = reader.line_num + 1


def _without_blanks(rows: Iterable[tuple[int, list[str]]]) -> list[Line]:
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
