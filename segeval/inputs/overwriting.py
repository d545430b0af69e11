"""No output may overwrite a file that a source reads."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from segeval.errors import InputError, SegevalError
from segeval.formats.gdal.sources import files_read, on_disk
from segeval.formats.legends.sidecars import sidecars_of
from segeval.inputs.catalogues import open_listed
from segeval.inputs.files import TABLES, files_in, is_folder
from segeval.paths import StrPath, shown, split_member
from segeval.text import distinct

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def check_not_read(
    path: StrPath, touched: Sequence[Path], sources: Iterable[str], *, readable: bool
) -> None:
    """Raise if writing `path`, which replaces or removes the `touched` files, would harm a source.

    A `readable` output must not lie in an input folder either, where the next run would find it.
    """
    at_risk = {_identity(file): file for file in touched if file.exists()}
    for source in distinct(sources):
        is_inside = os.path.isdir(source) and touched[0].is_relative_to(os.path.realpath(source))
        if is_inside and (readable or at_risk):
            raise InputError(f"{path} lies in the input folder {source}. Choose another place.")
        for file in _files_behind(source) if at_risk else ():
            if lost := at_risk.get(_identity(file)):
                name = path if lost == touched[0] else f"{lost.name}, which would go with {path},"
                role = "an input" if file == os.path.abspath(source) else f"read by {shown(source)}"
                raise InputError(
                    f"{name} is {role}, and is never overwritten. Choose another name."
                )


def _identity(file: StrPath) -> tuple[int, int]:
    """The same for all links to a file, and for its name in any case."""
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _files_behind(source: str) -> Iterator[str]:
    """Every local file that a source reads: itself, its parts and side-cars, and theirs."""
    from segeval.formats.tables.pairs import read_pairs

    if os.path.isdir(source) and is_folder(source):
        members = [os.path.join(source, file) for file in files_in(source).files]
        names = [name for m in members for name in (files_read(m) if m.endswith(".vrt") else [m])]
    else:
        file = split_member(source)[0]
        names = [file, *files_read(source)]
        if os.path.isfile(file):
            names += map(str, sidecars_of(Path(file)))
            if tiles := open_listed(file, []):
                names += [name for path in tiles.every_path() for name in files_read(path, [file])]
        if file.lower().endswith(TABLES):
            with suppress(SegevalError):  # it is some other table
                pairs = read_pairs(source, [])
                listed = (path for own in (pairs.reference, *pairs.maps.values()) for path in own)
                names += [split_member(path)[0] for path in listed if path]
        if file.lower().endswith(".shp"):
            names += [file[:-4] + suffix for suffix in _SHAPEFILE_PARTS]
    return filter(None, map(on_disk, names))
