"""Tables as the sheets of a workbook, or as a folder of CSV files."""

import csv
import re
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from segeval.errors import FileError, InputError
from segeval.output.files import check_output, write_output
from segeval.output.tables import DataTable, result_tables
from segeval.output.writers.csv import as_text
from segeval.output.writers.json import to_builtin
from segeval.paths import StrPath
from segeval.results import Result
from segeval.text import printable

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 2**20, 2**14, 2**15 - 1
_MOST_DIGITS = 10**15  # a sheet's numbers are floats, which would round a longer code
_MAKER = "Made by segeval --tables"
_AREA = re.compile(r"[ _]ha(?![a-z])|[hH]ectares")
_HEADING = {"bold": True, "text_wrap": True, "bottom": 1}
_LOOKS: dict[str, dict[str, Any]] = {
    "corner": _HEADING,
    "heading": _HEADING | {"align": "right"},
    "plain": {},
    "right": {"align": "right"},
    "large": {"num_format": "#,##0.0"},
    "small": {"num_format": "0.0000"},
}


def tables_kind(path: StrPath) -> str:
    return "workbook" if Path(path).suffix and not Path(path).is_dir() else "table_folder"


def check_tables_path(path: StrPath, sources: Iterable[str]) -> None:
    """A workbook may hold an interpreter's labels, so only an earlier result is replaced."""
    check_output(path, tables_kind(path), sources)
    if not Path(path).is_file():
        return
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as book:
        if _MAKER.encode() in book.read("docProps/core.xml"):
            return
    raise FileError(
        f"{path} exists and was not written by --tables, so it is not overwritten. Choose "
        "another name."
    )


def write_tables(result: Result, path: StrPath) -> None:
    check_tables_path(path, result.sources)
    filled, kind = (table for table in result_tables(result) if table.headers), tables_kind(path)
    with write_output(path, kind, result.sources) as draft:
        if kind == "workbook":
            _write_workbook(draft, filled)
        else:
            draft.mkdir()
            for table in filled:
                write_csv(draft / f"{table.name.lower().replace(' ', '-')}.csv", table)


def write_csv(path: Path, table: DataTable) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, table.headers))
        writer.writerows([as_text(to_builtin(cell)) for cell in row] for row in table.rows)


def _write_workbook(path: Path, tables: Iterable[DataTable]) -> None:
    import xlsxwriter

    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            book.set_properties({"comments": _MAKER})
            looks = {name: book.add_format(look) for name, look in _LOOKS.items()}
            for table in tables:
                _write_sheet(book.add_worksheet(table.name), table, looks)
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from None


def _write_sheet(sheet: Any, table: DataTable, looks: Mapping[str, Any]) -> None:
    """Cells hold every digit, and their formats only show fewer."""
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 0, 28)
    sheet.set_column(1, len(table.headers), 15)
    are_areas = [bool(_AREA.search(f"{table.name} {header}")) for header in table.headers]
    for col, header in enumerate(table.headers):
        _write_cell(sheet, 0, col, header, looks["heading" if col else "corner"])
    for row, cells in enumerate(table.rows, 1):
        for col, cell in enumerate(map(to_builtin, cells)):
            look = "right" if col else "plain"
            if isinstance(cell, float) and table.headers[col] not in ("x", "y", "lon", "lat"):
                look = "large" if abs(cell) >= (1 if are_areas[col] else 100) else "small"
            _write_cell(sheet, row, col, cell, looks[look])


def _write_cell(sheet: Any, row: int, col: int, cell: Any, look: Any) -> None:
    """Text is written as text, and so is never taken for a formula or a link."""
    if row >= _MOST_ROWS or col >= _MOST_COLUMNS or len(str(cell)) > _MOST_CHARACTERS:
        raise InputError(
            f"The table '{sheet.name}' is too large for a workbook. Give --tables a folder."
        )
    if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= _MOST_DIGITS):
        sheet.write_string(row, col, printable(cell), look)
    elif cell is not None:
        sheet.write(row, col, cell, look)
