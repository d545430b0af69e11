"""A text file with a raster's path or URL on each line."""

import os
from collections.abc import Iterator

from segeval.errors import FileError, InputError
from segeval.formats import raster_suffixes
from segeval.formats.documents import resolved
from segeval.formats.tables.sheets import decode
from segeval.inputs.files import Listed, short_names
from segeval.notes import Note
from segeval.paths import is_remote, shown, split_member, without_query

_LINES_LOOKED_AT = 3


def _entries(stored: bytes, name: str, notes: list[Note]) -> Iterator[tuple[int, str]]:
    """Each line with its number. Windows and spreadsheets put paths in quotes."""
    for number, line in enumerate(str(decode(stored, name, notes) or "").splitlines(), 1):
        if (entry := line.strip("\ufeff\u00a0 \t\"',;")) and not entry.startswith("#"):
            yield number, entry


def _names_a_raster(entry: str) -> bool:
    file = without_query(split_member(entry)[0])
    return is_remote(entry) or file.lower().endswith(raster_suffixes())


def is_list_of_rasters(start: bytes) -> bool:
    entries = [entry for _, entry in _entries(start, "", [])]
    return any(map(_names_a_raster, entries[:_LINES_LOOKED_AT]))


def read_list(location: str, stored: bytes, notes: list[Note]) -> Listed:
    """Relative paths start from the list's own folder."""
    name, lines = shown(location), dict[str, int]()
    for number, entry in _entries(stored, name, notes):
        path, where = resolved(entry, location), f"In {name}, line {number}"
        if not _names_a_raster(entry):
            raise InputError(f"{where} names no raster. Start it with # if it is a comment.")
        if not (is_remote(path) or os.path.exists(split_member(path)[0])):
            raise FileError(
                f"{where}: there is no {path}. Correct the path, which is taken to start from the "
                "list's own folder."
            )
        if (first := lines.setdefault(path, number)) != number:
            raise InputError(f"{where} repeats line {first}. Remove one of the two.")
    paths = dict(sorted(zip(short_names(list(lines)), lines, strict=True)))
    return Listed(location, tuple(paths), paths=paths)
