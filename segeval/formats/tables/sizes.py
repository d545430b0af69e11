"""The sizes of strata, from a table of their codes or names and their pixels or areas."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.formats.matrices.block import is_total, parse_column, without_totals
from segeval.formats.tables.records import Records, is_number, records_in
from segeval.formats.tables.sheets import Line, Sheet, plain, read_table
from segeval.notes import Note
from segeval.paths import StrPath
from segeval.text import distinct, listing

_KEY = re.compile(r"strat|[ck]lass|code|value|wert|name|label|zone|^id$|^dn$")
_NO_SIZE = re.compile(r"sample|points|^n[hi]?$|^(object|o|f)id$|accura|alloc")
# From the most exact to the most rounded.
_SIZES = [
    re.compile(p)
    for p in (
        r"pixel|count|cells|size",
        r"area|fläche|ha$|m2|m²|superfi|surface",
        r"weight|^w[hi]?$|prop|share|percent",
    )
]


class StratumSize(NamedTuple):
    """A size, and each label that its stratum goes by."""

    labels: tuple[object, ...]
    size: float


def read_sizes(path: StrPath, notes: list[Note]) -> list[StratumSize]:
    return read_table(path, _read, notes)


def _read(sheet: Sheet) -> list[StratumSize]:
    records = _upright(records_in(sheet, hints=[_KEY, *_SIZES]))
    numeric = records.mostly(is_number)
    # Surveys write N for a stratum's size, and n for its sample.
    named = [col for col in numeric if re.fullmatch(r"(?i:size)|N_?h", records.heading(col))]
    candidates = [col for col in numeric if col in named or not records.hinted(_NO_SIZE, [col])]
    hinted = [
        col
        for hint in _SIZES
        for col in records.hinted(hint, candidates)
        if not re.search(r"(?i)value|code", records.heading(col))
    ]
    hinted = named[:1] or list(distinct(hinted))
    keys = [col for col in records.columns if col not in numeric]
    keys += [col for col in records.hinted(_KEY, numeric) if col not in hinted]
    # A column 'id' may only number the rows.
    keys = [col for col in keys if plain(records.heading(col)) != "id"] or keys
    starts_with_codes = not records.headings and candidates[:1] == records.columns[:1]
    if not keys or (len(candidates) > 1 and starts_with_codes):
        keys += [col for col in candidates if col not in hinted][:1]
    sizes = hinted or [col for col in candidates if col not in keys]
    if not (keys and sizes):
        raise InputError(f"{sheet.name} needs a column of strata, and one of their sizes.")
    has_total = any(map(is_total, records.lines[-1].cells))
    first, *others = (_amounts(records, col, has_total) for col in sizes)
    if not all(_are_proportional(first, other, loosely=bool(hinted)) for other in others):
        raise InputError(
            f"{sheet.name} has several columns that may hold the sizes: "
            f"{listing(map(records.title, sizes))}. Head one 'size'."
        )
    size, strata = records.title(sizes[0]), listing(map(records.title, keys))
    sheet.note("columns", f"the sizes are taken from {size}, and the strata from {strata}.")
    return [
        StratumSize(tuple(filter(None, map(line.cell, keys))), float(size))
        for line, size in zip(records.lines, first, strict=False)
    ]


def _upright(records: Records) -> Records:
    """Strata may stand side by side, over one line of sizes."""
    if len(records) > 1 or not records.headings or len(records.mostly(is_number)) < 2:
        return records
    (line,) = records.lines
    lines = [
        Line(line.number, [records.heading(col), line.cell(col)])
        for col in records.mostly(is_number)
    ]
    return replace(records, headings=[], lines=lines)


def _amounts(records: Records, col: int, has_total: bool) -> list[Decimal]:
    sheet, remarks = records.sheet, list[str]()
    cells = parse_column(records.lines, col, sheet, remarks)
    for remark in remarks:
        sheet.note("thousands", remark)
    return [
        size for (size,) in without_totals(cells, sheet.name, last_row=has_total, last_col=False)
    ]


def _are_proportional(first: list[Decimal], second: list[Decimal], *, loosely: bool) -> bool:
    """Pixels, areas and rounded weights of the same strata agree only `loosely`."""
    ours, theirs = np.array([first, second], float)
    slack = 0.03 * ours.sum() * theirs.sum() if loosely else 0
    return bool(np.allclose(ours * theirs.sum(), theirs * ours.sum(), rtol=0.02, atol=slack))
