"""A table of pairs: a reference file and its predictions on each line."""

import os
import re
from typing import NamedTuple

from segeval.errors import InputError
from segeval.formats.tables.records import Records, no_header, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.notes import Note
from segeval.paths import StrPath, is_remote, split_member

_MAP = re.compile(r"predicted\s*(?::\s*(.*))?", re.IGNORECASE)


class Pairs(NamedTuple):
    """Columns of paths that can be opened from here. An empty cell stays empty.

    Attributes:
        columns: The other columns, which describe the images, by their headings.
    """

    records: Records
    reference: list[str]
    maps: dict[str, list[str]]
    columns: dict[str, list[str]]


def read_pairs(source: StrPath, notes: list[Note]) -> Pairs:
    folder = os.path.dirname(split_member(source)[0])
    return read_table(source, lambda sheet: _parse(sheet, folder), notes)


def _parse(sheet: Sheet, folder: str) -> Pairs:
    records = records_under(sheet, ["reference"])
    if records is None or not any(map(_MAP.fullmatch, records.headings)):
        raise no_header(sheet, "reference", "predicted")

    def paths(col: int | None) -> list[str]:
        return [_located(cell, folder) if cell else "" for cell in records.cells(col)]

    reference = records.headed("reference")
    maps: dict[str, list[str]] = {}
    columns: dict[str, list[str]] = {}
    for col, heading in enumerate(records.headings):
        if col == reference or not (heading or col in records.columns):
            continue
        if found := _MAP.fullmatch(heading):
            among, name, cells = maps, found[1] or "predicted", paths(col)
        else:
            among, name, cells = columns, heading or records.title(col), records.cells(col)
            if plain(heading).startswith("pred"):
                text = f"the column '{heading}' is not scored."
                sheet.note("not a map", text, "To score it as a map, head it predicted:NAME.")
        if name in among:
            raise InputError(
                f"{sheet.name} has two columns headed '{heading}'. Rename or remove one."
            )
        among[name] = cells
    return Pairs(records, paths(reference), maps, columns)


def _located(cell: str, folder: str) -> str:
    """A table that was typed on Windows works everywhere."""
    return cell if is_remote(cell) else os.path.join(folder, cell.replace("\\", "/"))
