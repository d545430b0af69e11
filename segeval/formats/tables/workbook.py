"""The cells of an Excel workbook, as text."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from segeval.errors import FileError, InputError
from segeval.formats.archives import MEGABYTE, open_archive
from segeval.text import listing

SUFFIXES = (".xlsx", ".xlsm", ".xls")
MOST_BYTES, MOST_CELLS = 100 * MEGABYTE, 10_000_000
# A cell that is only formatted closes its own tag, and takes no room.
_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")
_ERROR_CELL = re.compile(rb"""[<:]c(?=[^>]*?\st=["']e["'])[^>]*?\sr=["'](\w+)""")
# A formula's cell, its type and its stored result.
_FORMULA = re.compile(
    rb"""[<:]c(?=[^>]*?\sr=["'](\w+))(?=[^>]*?\st=["'](\w+)|)[^>]*>\s*"""
    rb"""<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<\s]*))?"""
)


class Unknown(NamedTuple):
    """The cells of a sheet, such as B2, whose values the file does not hold."""

    uncalculated: Sequence[str] = ()
    errors: Sequence[str] = ()


def read_workbook(path: str, wanted: str | None) -> dict[str, tuple[list[list[str]], Unknown]]:
    """The rows of the wanted sheet, or by default of each that is visible."""
    import python_calamine as calamine

    data = Path(path).read_bytes()
    try:
        unknown = _survey(path) if data.startswith(b"PK") else {}
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            if wanted is None:
                names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            elif not (names := [s.name for s in sheets if s.name.casefold() == wanted.casefold()]):
                known = listing((sheet.name for sheet in sheets), 20)
                raise InputError(f"{path} has no sheet '{wanted}'. Its sheets are: {known}.")
            loaded = (book.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            return {
                own.name: (list(_rows(own)), unknown.get(own.name, Unknown())) for own in loaded
            }
    except (calamine.CalamineError, ElementTree.ParseError) as error:
        raise FileError(f"Cannot read {path}: it is damaged, or no workbook ({error}).") from None


def _survey(path: str) -> dict[str, Unknown]:
    """What calamine would take for 0 or for an empty cell, in each sheet."""
    found = {}
    with open_archive(path, MOST_BYTES) as archive:
        names = _sheet_names(archive)
        # A program that cannot calculate stores 0 or nothing, and asks Excel to do it.
        settings = _elements(archive, "workbook.xml", "calcPr")
        is_pending = any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)
        for member in archive.namelist():
            with archive.open(member) as file:  # this also fails if a stated size is false
                _check_size(path, xml := file.read(MOST_BYTES))
            if name := names.get(Path(member).name):
                found[name] = _unknown_cells(xml, is_pending)
    return found


def _elements(archive: ZipFile, file: str, tag: str) -> Iterator[dict[str, str]]:
    """The attributes of each such element, without their namespaces."""
    for member in (member for member in archive.namelist() if Path(member).name == file):
        for element in ElementTree.fromstring(archive.read(member)).iterfind(f".//{{*}}{tag}"):
            yield {key.rpartition("}")[2]: value for key, value in element.items()}


def _sheet_names(archive: ZipFile) -> dict[str, str | None]:
    """By the name of the file that holds each."""
    names = {
        each.get("id"): each.get("name") for each in _elements(archive, "workbook.xml", "sheet")
    }
    links = _elements(archive, "workbook.xml.rels", "Relationship")
    return {Path(link.get("Target", "")).name: names.get(link.get("Id")) for link in links}


def _unknown_cells(xml: bytes, is_pending: bool) -> Unknown:
    uncalculated = [
        cell.decode()
        for cell, kind, value in _FORMULA.findall(xml)
        if (is_pending and value in (b"", b"0")) or not (value or kind in (b"str", b"inlineStr"))
    ]
    return Unknown(uncalculated, [cell.decode() for cell in _ERROR_CELL.findall(xml)])


def _check_size(path: str, xml: bytes) -> None:
    """A sheet is held as a full rectangle, so one far cell could take all the memory."""
    cells = _FILLED_CELL.findall(xml)
    rows = max((int(row) for _, row in cells), default=0)
    cols = max(map(_column_number, {letters for letters, _ in cells}), default=0)
    if rows * cols > MOST_CELLS:
        raise InputError(
            f"{path} has a sheet of {rows:,} rows and {cols:,} columns, and the limit is "
            f"{MOST_CELLS:,} cells. Save the table alone."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _rows(sheet: Any) -> Iterator[list[str]]:
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:  # a cell that spans rows holds for each
            row[left : left + 1] = rows[top][left : left + 1]
    return (list(map(_as_text, row)) for row in rows)


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = f"{cell:.15g}"  # as many digits as a spreadsheet keeps
    return f"{text}0" if re.search(r"\.\d{3}$", text) else text  # 1.234 could be thousands
