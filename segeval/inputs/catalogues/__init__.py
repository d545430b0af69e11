"""Sources that list their tiles: STAC catalogues, and text files of paths or URLs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from segeval.errors import FileError, InputError
from segeval.formats import FORMATS, raster_suffixes
from segeval.formats.documents import resolved, start_of, whole_of
from segeval.formats.gdal.access import GdalSettings, current_settings, gdal_settings, reading
from segeval.formats.gdal.library import is_http
from segeval.formats.gdal.retries import MANY_PAUSES, with_retries
from segeval.formats.tables.sheets import decode
from segeval.inputs.files import TABLES, FileList, Folder, Listed, short_names
from segeval.inputs.spec import Source, recorded_path
from segeval.notes import Note
from segeval.paths import (
    bare_name,
    is_path,
    is_remote,
    may_exist,
    shown,
    without_query,
)
from segeval.text import distinct

if TYPE_CHECKING:
    from segeval.inputs.catalogues.items import Catalogue

# The bytes that show what a file is, and those that are cheaper to take than to ask again.
_START, _MOST_AT_ONCE = 2**16, 2**23
_OF_LISTS = (".json", ".geojson", ".txt")
_OF_OTHER_FILES = (
    *TABLES,
    ".yaml",
    ".yml",
    ".zarr",
    *" ".join(f.suffixes for f in FORMATS).split(),
)
_LINES_LOOKED_AT = 3


def _may_list(path: str) -> bool:
    """By its name. That of an API's search or item has no suffix of any format."""
    name = bare_name(path)
    if name.endswith(_OF_LISTS):
        return is_remote(path) or os.path.isfile(path)
    return is_http(path) and not name.endswith(_OF_OTHER_FILES)


def open_listed(
    data: object, notes: list[Note], settings: GdalSettings | None = None
) -> Listed | None:
    """All that a catalogue or a list has. None if this is neither."""
    if isinstance(data, Folder) or not is_path(data):
        return data if isinstance(data, Listed) else None
    path = os.fspath(data)
    if path.upper().startswith("STACIT:"):
        raise InputError(
            "GDAL's STACIT driver lays all dates over one another. Give the catalogue itself, and "
            "choose with --predicted-date and --predicted-asset, or with --reference-date and "
            "--reference-asset."
        )
    if not _may_list(path):
        return None
    from segeval.formats.stac import is_stac, read_items

    name = without_query(path).lower()
    is_named_so = name.endswith(_OF_LISTS)
    size = _MOST_AT_ONCE if is_named_so and is_remote(path) else _START
    with gdal_settings(settings), reading(path):
        try:
            start, is_whole = with_retries(path, partial(start_of, path, size), MANY_PAUSES)
        except OSError as error:
            if is_named_so or "code: 404" not in str(error):
                raise
            return None  # such as a raster that is stored as a folder
        is_list = name.endswith(".txt") and _is_list_of_rasters(start[:_START])
        if not (is_list or is_stac(start[:_START])):
            return None
        stored = start if is_whole else with_retries(path, partial(whole_of, path), MANY_PAUSES)
        if is_list:
            return _read_list(path, stored, notes)
        from segeval.inputs.catalogues.items import Catalogue

        return Catalogue.of(path, read_items(path, stored))


def _entries(stored: bytes, name: str, notes: list[Note]) -> Iterator[tuple[int, str]]:
    """Each line with its number. Windows and spreadsheets put paths in quotes."""
    for number, line in enumerate(str(decode(stored, name, notes) or "").splitlines(), 1):
        if (entry := line.strip("\ufeff\u00a0 \t\"',;")) and not entry.startswith("#"):
            yield number, entry


def _names_a_raster(entry: str) -> bool:
    return is_remote(entry) or bare_name(entry).endswith(raster_suffixes())


def _is_list_of_rasters(start: bytes) -> bool:
    entries = [entry for _, entry in _entries(start, "", [])]
    return any(map(_names_a_raster, entries[:_LINES_LOOKED_AT]))


def _read_list(location: str, stored: bytes, notes: list[Note]) -> Listed:
    """A raster's path or URL on each line. Relative paths start from the list's own folder."""
    name, lines = shown(location), dict[str, int]()
    for number, entry in _entries(stored, name, notes):
        path, where = resolved(entry, location), f"In {name}, line {number}"
        if not _names_a_raster(entry):
            raise InputError(f"{where} names no raster. Start it with # if it is a comment.")
        if not may_exist(path):
            raise FileError(
                f"{where}: there is no {path}. Correct the path, which is taken to start from the "
                "list's own folder."
            )
        if (first := lines.setdefault(path, number)) != number:
            raise InputError(f"{where} repeats line {first}. Remove one of the two.")
    paths = dict(sorted(zip(short_names(list(lines)), lines, strict=True)))
    return Listed(location, tuple(paths), paths=paths)


def with_tiles_listed(sources: Sequence[tuple[str, Source]], notes: list[Note]) -> list[Source]:
    """Each source that is a catalogue or a list gets the files of one map as its data.

    The sources come with their roles. Those on servers are read at once, and each only once.
    """
    paths = distinct(own.data for _, own in sources if isinstance(own.data, str))
    urls, fetched = [path for path in paths if _may_list(path) and is_remote(path)], {}
    if urls:
        with ThreadPoolExecutor(len(urls)) as pool:
            settings = current_settings()
            fetched = dict(
                zip(urls, pool.map(lambda u: open_listed(u, notes, settings), urls), strict=True)
            )

    def listed(data: object) -> Listed | None:
        return (
            fetched[data] if isinstance(data, str) and data in fetched else open_listed(data, notes)
        )

    return [_of_one_map(source, role, listed(source.data)) for role, source in sources]


def _of_one_map(source: Source, role: str, listed: Listed | None) -> Source:
    if listed is not None and listed.is_catalogue:
        return replace(source, data=cast("Catalogue", listed).of_one_map(source, role), glob=None)
    for option in ("date", "asset"):
        if getattr(source, option) is not None and source.data is not None:
            name = shown(recorded_path(source)) if is_path(source.data) else "this"
            raise InputError(
                f"--{role}-{option} is for a STAC catalogue, and {name} is not one. Leave it out."
            )
    if listed is None or isinstance(listed, FileList):
        return source
    return replace(source, data=listed.matching(source.glob or "*"), glob=None)
