"""Tables as spreadsheets save them: text with any separator, or the sheets of a workbook."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from segeval.errors import FileError, InputError
from segeval.formats.archives import MEGABYTE, open_archive
from segeval.formats.gdal.access import cannot_read
from segeval.formats.suffixes import explain_not_a
from segeval.notes import Note
from segeval.paths import StrPath, split_member
from segeval.text import listing

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

Result = TypeVar("Result")

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MOST_BYTES, MOST_CELLS = 100 * MEGABYTE, 10_000_000


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, col: int) -> str:
        return self.cells[col] if col < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class _Worksheet(NamedTuple):
    """A sheet's rows, and the cells, such as B2, whose values the file does not hold."""

    name: str
    rows: list[list[str]]
    errors: list[str]
    uncalculated: list[str]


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
            raise InputError(
                f"{self.name} cannot be read as a table: {error}. Correct it, or save it again as "
                "CSV."
            ) from None
        if not lines:
            raise InputError(
                f"{self.name} is empty. Check that it is the right file, and that it was saved."
            )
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
        sheets = [_workbook_sheet(path, each) for each in _read_workbook(path, wanted)]
    except FileError:
        raise
    except OSError as error:
        raise cannot_read(path, error.strerror) from error
    return [each for each in sheets if each.text.strip() or each.fault] or [Sheet(str(source), "")]


def _is_workbook(path: str) -> bool:
    if not path.lower().endswith(WORKBOOK_SUFFIXES):
        return False
    with open(path, "rb") as file:  # some programs give the suffix .xls to plain text
        return file.read(2) in (b"PK", b"\xd0\xcf")


def _workbook_sheet(path: str, worksheet: _Worksheet) -> Sheet:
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
        unreadable = (
            "it is not a text table in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8."
        )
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


def decode(data: bytes, name: str, notes: list[Note]) -> "CharsetMatch | None":
    """The text that a file holds and its encoding, or None if it holds no text."""
    from charset_normalizer import from_bytes

    # Tables are too short to be judged by their language, which garbles even sound UTF-8. A sample
    # of one byte leaves only the test of whether the bytes are valid, with UTF-8 first.
    text = from_bytes(
        data,
        cp_isolation=["utf_16", "utf_16_le"] if b"\0" in data else ["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if text and text.encoding == "cp1252":
        finding = "is not in Unicode, and is read as Windows-1252."
        remedy = "If its names look wrong, save it as UTF-8."
        notes.append(Note("encoding", finding, remedy, (name,)))
    return text


def _read_workbook(path: str, wanted: str | None) -> list[_Worksheet]:
    """The wanted sheet, or by default each that is visible."""
    import python_calamine as calamine

    data = Path(path).read_bytes()
    try:
        uncalculated = _uncalculated_by_sheet(path) if data.startswith(b"PK") else {}
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            if wanted is None:
                names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            elif not (names := [s.name for s in sheets if s.name.casefold() == wanted.casefold()]):
                known = listing((sheet.name for sheet in sheets), 20)
                raise InputError(f"{path} has no sheet '{wanted}'. Its sheets are: {known}.")
            loaded = (book.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            return [_worksheet(sheet, uncalculated.get(sheet.name, [])) for sheet in loaded]
    except (calamine.CalamineError, ElementTree.ParseError) as error:
        raise cannot_read(path, f"it is damaged, or is not a workbook ({error})") from None


def _worksheet(sheet: Any, uncalculated: list[str]) -> _Worksheet:
    from python_calamine import CellError
    from xlsxwriter.utility import xl_rowcol_to_cell

    rows, errors = sheet.to_python(skip_empty_area=False, preserve_errors=True), []
    for row, cells in enumerate(rows):
        for col, cell in enumerate(cells):
            if isinstance(cell, CellError):
                errors.append(xl_rowcol_to_cell(row, col))
            cells[col] = "" if isinstance(cell, CellError) else _as_text(cell)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for cells in rows[top + 1 : bottom + 1]:  # a cell that spans rows holds for each
            cells[left : left + 1] = rows[top][left : left + 1]
    return _Worksheet(sheet.name, rows, errors, uncalculated)


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = f"{cell:.15g}"  # as many digits as a spreadsheet keeps
    return f"{text}0" if re.search(r"\.\d{3}$", text) else text  # 1.234 could be thousands


def _uncalculated_by_sheet(path: str) -> dict[str, list[str]]:
    """Calamine does not show formulas, and takes one with no result for 0 or an empty cell."""
    with open_archive(path, MOST_BYTES) as archive:
        if member := archive.testzip():  # this also fails if a stated size is false
            raise BadZipFile(f"{member} does not match its checksum")
        # A program that cannot calculate stores 0 or nothing, and asks Excel to do it.
        settings = _elements(archive, "workbook.xml", "calcPr")
        is_pending = any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)
        return {
            name: [
                cell.get("r", "")
                for cell in _filled_cells(archive, member, path)
                if _is_uncalculated(cell, is_pending)
            ]
            for name, member in _sheet_members(archive)
        }


def _members(archive: ZipFile, file: str) -> list[str]:
    return [each for each in archive.namelist() if Path(each.lower()).name == file.lower()]


def _elements(archive: ZipFile, file: str, tag: str) -> Iterator[dict[str, str]]:
    """The attributes of each such element, without their namespaces."""
    for member in _members(archive, file):
        for element in ElementTree.fromstring(archive.read(member)).iterfind(f".//{{*}}{tag}"):
            yield {key.rpartition("}")[2]: value for key, value in element.items()}


def _sheet_members(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the member of the archive that holds it."""
    links = _elements(archive, "workbook.xml.rels", "Relationship")
    files = {link.get("Id"): Path(link.get("Target", "")).name for link in links}
    for sheet in _elements(archive, "workbook.xml", "sheet"):
        for member in _members(archive, files.get(sheet.get("id"), "")):
            yield sheet.get("name", ""), member


def _filled_cells(archive: ZipFile, member: str, path: str) -> Iterator[ElementTree.Element]:
    """Calamine holds a sheet as a full rectangle, so one far cell could take all the memory."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    rows = cols = 0
    with archive.open(member) as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            if tag == "row":
                element.clear()
            elif tag == "c" and len(element):
                row, col = xl_cell_to_rowcol(element.get("r", "").upper())
                rows, cols = max(rows, row + 1), max(cols, col + 1)
                if rows * cols > MOST_CELLS:
                    raise InputError(
                        f"{path} has a sheet of at least {rows:,} rows and {cols:,} columns, and "
                        f"the limit is {MOST_CELLS:,} cells. Save the table alone."
                    )
                yield element


def _is_uncalculated(cell: ElementTree.Element, is_pending: bool) -> bool:
    if cell[0].tag.rpartition("}")[2] != "f":  # a formula comes first
        return False
    result = cell.findtext("{*}v", "").strip()
    if is_pending:
        return result in ("", "0")
    return not result and cell.get("t") not in ("str", "inlineStr")
