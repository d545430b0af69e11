"""Finding the masks in a folder."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

from segeval.errors import FileError, InputError
from segeval.formats import open_rasters, raster_suffixes
from segeval.formats.archives import HIDDEN, list_members, member_path
from segeval.formats.base import Raster
from segeval.formats.features import holds_features
from segeval.paths import StrPath, is_path, split_member


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder or a zip archive, and the masks in it by relative path with forward slashes.

    Attributes:
        inner: The folder inside an archive that holds them all.
        key: The array to take from each `.npz` file.
    """

    path: str
    files: tuple[str, ...]
    inner: str | None = None
    key: str = ""

    def path_of(self, file: str) -> str:
        """What opens a file."""
        file = f"{file}:{self.key}" if self.key else file
        if self.inner is None:
            return os.path.join(self.path, file)
        return member_path(self.path, self.inner + file)

    def open(self, file: str) -> list[Raster]:
        rasters = open_rasters(self.path_of(file))
        if self.inner is None:
            return rasters
        start = member_path(self.path, "")
        return [replace(r, name=r.name.replace(start, f"{self.path}/")) for r in rasters]


@dataclass(frozen=True, eq=False)
class FileList(Folder):
    """One column of the table of pairs at `path`. The table has paired its files already.

    Attributes:
        paths: What opens each of `files`.
        columns: For each of `files`, what the table's other columns say of it.
    """

    paths: Mapping[str, str] = field(default_factory=dict)
    columns: tuple[tuple[tuple[str, str], ...], ...] = ()

    def __fspath__(self) -> str:
        return self.path

    def path_of(self, file: str) -> str:
        return self.paths[file]


def named_files(label: str, names: Iterable[str]) -> Folder:
    """Names to pair with files. Each gets a suffix to lose, or it would lose an end of its own."""
    return Folder(label, tuple(f"{name}.x" for name in names))


def is_folder(source: object) -> bool:
    """Whether this is a folder of rasters, and not a raster that is stored as a folder."""
    if isinstance(source, FileList):
        return True
    if not is_path(source):
        return False
    if not os.path.isdir(source):
        return _is_archive(os.fspath(source)) and not holds_features(os.fspath(source))
    stored_as_folder = ("hdr.adf", ".zarray", ".zgroup", "zarr.json")
    return not any(os.path.exists(os.path.join(source, name)) for name in stored_as_folder)


def _is_archive(path: str) -> bool:
    return path.lower().endswith(".zip") and os.path.isfile(path)


def list_folder(source: StrPath, glob: str | None = None) -> Folder:
    """List the masks at any depth. Hidden files, side-cars and documents are passed over."""
    if isinstance(source, FileList):
        if glob:
            raise InputError(
                f"{source.path} lists its files, so there are none for a glob to pick."
            )
        return source
    path = os.fspath(source)
    is_archive, suffixes = _is_archive(path), raster_suffixes()
    found = list_members(path) if is_archive else walk(path)
    glob, key = split_member(glob) if glob else (None, None)
    files = [f for f in found if (_matches(f, glob) if glob else f.lower().endswith(suffixes))]
    if not files:
        raise InputError(f"{path} holds no {f'file that matches {glob}' if glob else 'raster'}.")
    inner = posixpath.commonpath(map(posixpath.dirname, files)) if is_archive else ""
    inner = inner and f"{inner}/"
    inside = tuple(sorted(file.removeprefix(inner) for file in files))
    return Folder(path, inside, inner if is_archive else None, key or "")


def first_raster(source: StrPath, glob: str | None) -> Raster:
    """The first image of a file, or of a folder's first file."""
    path = os.fspath(source)
    if is_folder(source):
        folder = list_folder(source, glob)
        path = folder.path_of(folder.files[0])
    return open_rasters(path)[0]


def _matches(file: str, glob: str) -> bool:
    sidecar = file.lower().endswith((".aux.xml", ".ovr", ".msk", ".dbf", ".qml", ".prj", ".tfw"))
    return not sidecar and (fnmatch(file, glob) or fnmatch(file.rpartition("/")[2], glob))


def walk(folder: str, prefix: str = "", ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
    """The relative path of each file that is not hidden, at any depth and through links."""
    real = os.path.realpath(folder)
    try:
        entries = [] if real in ancestors else list(os.scandir(folder))
    except OSError as error:
        raise FileError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith(HIDDEN):
            continue
        if entry.is_dir():
            yield from walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        else:
            yield prefix + entry.name
