"""What tables say of a sample's design: the points' own columns, and the sizes of the strata.

segeval's `design` is a column, so that it survives renaming, sorting, deleted rows and a change of
format. It is scrambled, so that a blind interpreter cannot read the map's class from it. That is no
secrecy. Other tools' columns are known by their headings.
"""

import base64
import hashlib
import re
import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.formats.matrices.block import is_total, parse_column, without_totals
from segeval.formats.tables.records import Records, is_number, records_in
from segeval.formats.tables.sheets import Line, Sheet, plain, read_table
from segeval.notes import Note
from segeval.paths import StrPath
from segeval.text import distinct, listing

DESIGN_COLUMN = "design"
MOST_DRAWN_STRATA = 2**16 - 2
_SPELLING = re.compile(r"v\d[\w-]{44,}", re.ASCII)
# By version. Points that were drawn with no zones have the first, which earlier releases read.
_FIELDS = {"v1": struct.Struct("<qHQff"), "v2": struct.Struct("<qHQffHx")}
_ID_BYTES, _CHECK_BYTES = 3, 4
STRATUM, WEIGHT, CLUSTER = "--strata-field", "--weight-field", "--cluster-field"
NO_COLUMN = "none"  # for one of those options, says that no column holds it
_OWNER = "(?:sample|sampling|design|survey|point|map|area|final|pl)?"
_SUFFIX = "(?:id|no|num|number|code|name|class|label)?"
_PROBABILITY = "(?:incl|inclusion|sampling|selection)prob(?:ability)?"
_HEADINGS = {
    STRATUM: f"{_OWNER}(?:strat|stratum|strata|strate|estrato){_SUFFIX}",
    WEIGHT: f"{_OWNER}(?:weights?|wgt|wt)|{_PROBABILITY}",
    CLUSTER: f"{_OWNER}(?:plot|cluster|chip|psu|transect){_SUFFIX}",
}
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


class DrawnPoint(NamedTuple):
    """Where one point came from. Hectares are NaN if the map has no CRS.

    Attributes:
        stratum: The code of its class on the map that was sampled, or 0 in a simple sample.
        strata: How many strata there were, or 0 for a simple random sample.
        pixels: The size of its stratum, and `hectares` the same in ground area.
        zone: The number of its zone from 1, if the strata are classes by zone, and else 0.
    """

    stratum: int
    strata: int
    pixels: int
    hectares: float
    pixel_hectares: float
    zone: int = 0


def encode(point: DrawnPoint, id: int) -> str:
    version, values = ("v2", point) if point.zone else ("v1", point[:-1])
    salt, fields = (id % 256**_ID_BYTES).to_bytes(_ID_BYTES), _FIELDS[version].pack(*values)
    checked = fields + zlib.crc32(fields).to_bytes(_CHECK_BYTES)
    return version + base64.urlsafe_b64encode(salt + _scrambled(checked, salt)).decode()


def decode_column(
    cells: Sequence[object], ids: Sequence[object], source: str
) -> list[DrawnPoint] | None:
    """Each point's record, or None if this column is something else of the same name."""
    texts = [str(cell).strip() for cell in cells]
    if not any(map(_SPELLING.fullmatch, texts)):
        return None
    points = list(map(_decode, texts))
    if faulty := [id for id, point in zip(ids, points, strict=True) if point is None]:
        raise InputError(
            f"In {source}, point {listing(faulty)} has no valid '{DESIGN_COLUMN}', so its weight "
            "is unknown. It was added by hand, changed, or drawn by a later segeval. Restore that "
            "column from the file that segeval sample wrote, and remove any points that were "
            "added."
        )
    return [point for point in points if point is not None]


def _decode(text: str) -> DrawnPoint | None:
    layout, letters = _FIELDS.get(text[:2]), text[2:]
    if not (layout and _SPELLING.fullmatch(text)):
        return None
    if 3 * len(letters) != 4 * (_ID_BYTES + layout.size + _CHECK_BYTES):
        return None
    raw = base64.urlsafe_b64decode(letters)
    checked = _scrambled(raw[_ID_BYTES:], raw[:_ID_BYTES])
    fields, check = checked[:-_CHECK_BYTES], int.from_bytes(checked[-_CHECK_BYTES:])
    return DrawnPoint(*layout.unpack(fields)) if zlib.crc32(fields) == check else None


def _scrambled(data: bytes, salt: bytes) -> bytes:
    """Doing it twice gives the data back."""
    mask = hashlib.shake_128(salt).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))


class DesignColumn(NamedTuple):
    """A column that no option names. Weights that cannot be read have no cells."""

    heading: str
    cells: list[Any]

    @property
    def holds_probabilities(self) -> bool:
        """Whether the file has chances of being drawn, of which the cells are the inverses."""
        return bool(re.fullmatch(_PROBABILITY, plain(self.heading)))


def design_headings(headings: Iterable[str]) -> list[tuple[str, str]]:
    """Each such heading, after the option that would use it."""
    return [
        (option, heading)
        for heading in headings
        for option, pattern in _HEADINGS.items()
        if re.fullmatch(pattern, plain(heading))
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
        raise InputError(
            f"{sheet.name} needs a column of strata, and one of their sizes. Head them 'stratum' "
            "and 'size'."
        )
    has_total = any(map(is_total, records.lines[-1].cells))
    first, *others = (_amounts(records, col, has_total) for col in sizes)
    if not all(_are_proportional(first, other, loosely=bool(hinted)) for other in others):
        raise InputError(
            f"{sheet.name} has several columns that may hold the sizes: "
            f"{listing(map(records.title, sizes))}. Head one 'size'."
        )
    size, strata = records.title(sizes[0]), listing(map(records.title, keys))
    sheet.note(
        "columns",
        f"the sizes are taken from {size}, and the strata from {strata}. If that is wrong, head "
        "the columns 'stratum' and 'size'.",
    )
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
