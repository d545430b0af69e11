"""The columns that say how points were drawn: segeval's own, and those of other tools.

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
from typing import Any, NamedTuple

from segeval.errors import InputError
from segeval.formats.tables.sheets import plain
from segeval.text import listing

DESIGN_COLUMN = "design"

_VERSION = "v1"
_SPELLING = re.compile(r"v\d[\w-]{44,}", re.ASCII)
_FIELDS = struct.Struct("<qHQff")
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


class DrawnPoint(NamedTuple):
    """Where one point came from. Hectares are NaN if the map has no CRS.

    Attributes:
        stratum: The code of its class on the map that was sampled, or 0 in a simple sample.
        strata: How many strata there were, or 0 for a simple random sample.
        pixels: The size of its stratum, and `hectares` the same in ground area.
    """

    stratum: int
    strata: int
    pixels: int
    hectares: float
    pixel_hectares: float


def encode(point: DrawnPoint, number: int) -> str:
    salt, fields = number.to_bytes(_ID_BYTES), _FIELDS.pack(*point)
    checked = fields + zlib.crc32(fields).to_bytes(_CHECK_BYTES)
    return _VERSION + base64.urlsafe_b64encode(salt + _scrambled(checked, salt)).decode()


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
            "is unknown. It was added by hand, changed, or drawn by a later segeval."
        )
    return [point for point in points if point is not None]


def _decode(text: str) -> DrawnPoint | None:
    if not (_SPELLING.fullmatch(text) and text[:-44] == _VERSION):
        return None
    raw = base64.urlsafe_b64decode(text[-44:])
    checked = _scrambled(raw[_ID_BYTES:], raw[:_ID_BYTES])
    fields, check = checked[:-_CHECK_BYTES], int.from_bytes(checked[-_CHECK_BYTES:])
    return DrawnPoint(*_FIELDS.unpack(fields)) if zlib.crc32(fields) == check else None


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
