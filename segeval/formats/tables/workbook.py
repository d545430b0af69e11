"""The cells of an Excel workbook, as text."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from segeval.errors import FileError, InputError
from segeval.formats.archives import MEGABYTE, open_archive
from segeval.text import listing

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MOST_BYTES, MOST_CELLS = 100 * MEGABYTE, 10_000_000


class Worksheet(NamedTuple):
    """A sheet's rows, and the cells, such as B2, whose values the file does not hold."""

    name: str
    rows: list[list[str]]
    errors: list[str]
    uncalculated: list[str]


def read_workbook(path: str, wanted: str | None) -> list[Worksheet]:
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
        raise FileError(f"Cannot read {path}: it is damaged, or no workbook ({error}).") from None


def _worksheet(sheet: Any, uncalculated: list[str]) -> Worksheet:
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
    return Worksheet(sheet.name, rows, errors, uncalculated)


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
