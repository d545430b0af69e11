"""The files that a source stands for: those in a folder, an archive or a list."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from segeval.errors import FileError, InputError
from segeval.formats import open_rasters, raster_suffixes
from segeval.formats.archives import HIDDEN, list_members, member_path
from segeval.formats.base import Raster
from segeval.formats.features import holds_features
from segeval.formats.suffixes import TEXT_TABLES
from segeval.formats.tables.sheets import WORKBOOK_SUFFIXES
from segeval.inputs.spec import Role, Source, as_source
from segeval.model.layout import told_apart
from segeval.notes import Note
from segeval.paths import (
    StrPath,
    bare_name,
    is_path,
    is_remote,
    may_exist,
    shown,
    split_member,
    without_suffix,
)
from segeval.text import distinct, listing, plural

if TYPE_CHECKING:
    from segeval.formats.tables.pairs import Pairs

TABLES = (*TEXT_TABLES, *WORKBOOK_SUFFIXES)
_OF_ANNOTATIONS = (".json", ".geojson", ".txt")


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
    is_drawn: ClassVar[bool] = False
    is_catalogue: ClassVar[bool] = False

    def path_of(self, file: str) -> str:
        """What opens a file."""
        file = f"{file}:{self.key}" if self.key else file
        if self.inner is None:
            return os.path.join(self.path, file)
        return member_path(self.path, self.inner + file)

    @property
    def is_one_image(self) -> bool:
        """Whether it is the file of one image, which pairs as a single raster does."""
        return False

    def stem(self, file: str) -> str:
        """The name of a file's image."""
        return without_suffix(file)

    def open(self, file: str) -> list[Raster]:
        rasters = open_rasters(self.path_of(file))
        if self.inner is None:
            return rasters
        start = member_path(self.path, "")
        return [replace(r, name=r.name.replace(start, f"{self.path}/")) for r in rasters]


@dataclass(frozen=True, eq=False)
class Listed(Folder):
    """The files that the document at `path` lists. `paths` has what opens each."""

    paths: Mapping[str, str] = field(default_factory=dict)

    def __fspath__(self) -> str:
        return self.path

    def path_of(self, file: str) -> str:
        return self.paths[file]

    def every_path(self) -> list[str]:
        return list(self.paths.values())

    def matching(self, glob: str) -> Self:
        files = [f for f in self.files if matches(f, glob) or matches(self.stem(f), glob)]
        if not files:
            raise InputError(
                f"{shown(self.path)} lists nothing that matches {glob}. Check the pattern against "
                f"its names, such as {listing(self.files, 3)}."
            )
        return replace(self, files=tuple(files))


@dataclass(frozen=True, eq=False)
class FileList(Listed):
    """One column of the table of pairs at `path`. The table has paired its files already.

    Attributes:
        columns: For each of `files`, what the table's other columns say of it.
    """

    columns: tuple[tuple[tuple[str, str], ...], ...] = ()


class Unopened(NamedTuple):
    """A source, what messages call it if it is an array, and its files if it has several."""

    source: Source
    role: Role
    label: str
    folder: Folder | None


def named_files(label: str, names: Iterable[str]) -> Folder:
    """Names to pair with files. Each gets a suffix to lose, or it would lose an end of its own."""
    return Folder(label, tuple(f"{name}.x" for name in names))


def is_folder(source: object) -> bool:
    """Whether this is a folder of rasters, and not a raster that is stored as a folder."""
    if isinstance(source, Folder):
        return not source.is_one_image
    if not is_path(source):
        return False
    if not os.path.isdir(source):
        return _is_archive(os.fspath(source)) and not holds_features(os.fspath(source))
    stored_as_folder = ("hdr.adf", ".zarray", ".zgroup", "zarr.json")
    return not any(os.path.exists(os.path.join(source, name)) for name in stored_as_folder)


def _is_archive(path: str) -> bool:
    return path.lower().endswith(".zip") and os.path.isfile(path)


def files_in(path: str) -> Folder:
    """Every file that is not hidden, whatever it holds."""
    if _is_archive(path):
        return Folder(path, tuple(sorted(list_members(path))), inner="")
    return Folder(path, tuple(sorted(_walk(path))))


def holds_annotations(source: object) -> bool:
    return isinstance(source, Folder) and source.is_drawn


def may_be_annotations(source: object) -> bool:
    """What names alone tell, so that other sources never wait for those readers to load."""
    if not is_path(source) or isinstance(source, Folder):
        return False
    path = os.fspath(source)
    if is_folder(path):
        return any(file.lower().endswith(_OF_ANNOTATIONS) for file in files_in(path).files)
    file = bare_name(path)
    return file.endswith((*_OF_ANNOTATIONS, *TABLES, ".yaml", ".yml"))


def list_folder(source: StrPath, glob: str | None = None) -> Folder:
    """List the masks at any depth. Hidden files, side-cars and documents are passed over."""
    if isinstance(source, Folder):
        if glob:
            raise InputError(
                f"{source.path} lists its files, so --reference-glob and --predicted-glob do not "
                "apply. Leave them out, and remove the lines that you do not want."
            )
        return source
    path = os.fspath(source)
    is_archive, suffixes = _is_archive(path), raster_suffixes()
    found = files_in(path).files
    glob, key = split_member(glob) if glob else (None, None)
    files = [f for f in found if (matches(f, glob) if glob else f.lower().endswith(suffixes))]
    files = files if glob else _without_probabilities(files, found)
    if not files:
        wanted = f"file that matches {glob}" if glob else "raster"
        held = f"It has {listing(found, 3)}." if found else "It is empty."
        advice = "Check the pattern." if glob else "Give the folder that holds the masks or tiles."
        raise InputError(f"{path} holds no {wanted}. {held} {advice}")
    inner = posixpath.commonpath(map(posixpath.dirname, files)) if is_archive else ""
    inner = inner and f"{inner}/"
    inside = tuple(sorted(file.removeprefix(inner) for file in files))
    return Folder(path, inside, inner if is_archive else None, key or "")


def _without_probabilities(rasters: list[str], every: Sequence[str]) -> list[str]:
    """nnU-Net may save a .npz and a .pkl beside each of its masks."""
    if not (pickled := {file[:-4] for file in every if file.endswith(".pkl")}):
        return rasters
    masks = pickled & {without_suffix(file) for file in rasters if not file.endswith(".npz")}
    return [file for file in rasters if not (file.endswith(".npz") and file[:-4] in masks)]


def first_raster(source: StrPath, glob: str | None) -> Raster:
    """The first image of a file, or of a folder's first file."""
    if not (isinstance(source, Folder) or is_folder(source)):
        return open_rasters(os.fspath(source))[0]
    folder = list_folder(source, glob)
    return folder.open(folder.files[0])[0]


def matches(file: str, glob: str) -> bool:
    sidecar = file.lower().endswith((".aux.xml", ".ovr", ".msk", ".dbf", ".qml", ".prj", ".tfw"))
    return not sidecar and (fnmatch(file, glob) or fnmatch(file.rpartition("/")[2], glob))


def _walk(folder: str, prefix: str = "", ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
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
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        else:
            yield prefix + entry.name


def listed_sources(
    table: StrPath, reference: Any, predicted: Any, allow_unpaired: bool, notes: list[Note]
) -> tuple[FileList, dict[str, Source]]:
    """The reference and the maps. `predicted` may pick maps by name, and give them options."""
    from segeval.formats.tables.pairs import read_pairs

    if not is_path(table):
        raise InputError(f"pairs takes a table's file, not a {type(table).__name__}.")
    if reference is not None:
        raise InputError(
            "--pairs lists the reference's files, so it takes no --reference. Leave one of the two "
            "out."
        )
    pairs = read_pairs(table, notes)
    maps = _chosen_maps(pairs, predicted)
    columns = [pairs.reference, *(pairs.maps[name] for name in maps)]
    rows = _complete_rows(pairs, columns, allow_unpaired, notes)

    def listed(paths: Sequence[str]) -> FileList:
        kept = [paths[row] for row in rows]
        names = short_names(kept)
        return FileList(os.fspath(table), names, paths=dict(zip(names, kept, strict=True)))

    described = (tuple((name, own[row]) for name, own in pairs.columns.items()) for row in rows)
    maps = {name: replace(own, data=listed(pairs.maps[name])) for name, own in maps.items()}
    return replace(listed(pairs.reference), columns=tuple(described)), maps


def _chosen_maps(pairs: Pairs, predicted: Any) -> dict[str, Source]:
    given = predicted if isinstance(predicted, list | tuple) else [predicted]
    sources = list(map(as_source, pairs.maps if predicted is None else given))
    for source in sources:
        if not (isinstance(source.data, str) and source.data in pairs.maps):
            what = (
                f"'{source.data}'" if is_path(source.data) else f"this {type(source.data).__name__}"
            )
            raise InputError(
                f"With --pairs, a map is given by the name of its column, and {what} is not one. "
                f"Choose among the maps of {pairs.records.sheet.name}: {listing(pairs.maps, 12)}."
            )
    return {source.data: source for source in sources}


def _complete_rows(
    pairs: Pairs, columns: Sequence[Sequence[str]], allow_unpaired: bool, notes: list[Note]
) -> list[int]:
    """The rows that have every file. A row that would be counted twice is refused."""
    records, seen = pairs.records, dict[tuple[str, ...], int]()
    for row, paths in enumerate(zip(*columns, strict=True)):
        if not paths[0]:
            raise records.fault(row, "it has no reference. Fill in its path, or remove the line.")
        if not all(paths):
            if allow_unpaired:
                continue
            raise records.fault(
                row,
                "it lacks a prediction. Fill in its path, or give --allow-unpaired to score the "
                "other lines.",
            )
        for path in paths:
            if not may_exist(path):
                fault = records.fault(
                    row,
                    f"there is no {path}. Correct the path, which is taken to start from the "
                    "table's own folder.",
                )
                raise FileError(str(fault))
        if (first := seen.setdefault(tuple(map(os.path.normpath, paths)), row)) != row:
            raise records.fault(
                row, f"it repeats line {records.lines[first].number}. Remove one of the two."
            )
    rows, name = list(seen.values()), records.sheet.name
    if not rows:
        raise InputError(
            f"No line of {name} has a prediction for every map. Fill in the paths, or score the "
            "maps one at a time."
        )
    if lacking := sorted(set(range(len(records))) - set(rows)):
        lines = listing(records.lines[row].number for row in lacking)
        text = (
            f"{name} has {plural(len(lacking), 'line')} without a prediction: {lines}. Those are "
            "not scored."
        )
        notes.append(Note("unpaired files", text))
    uses = Counter(path for paths in seen for path in distinct(paths[1:]))
    if repeated := [shown(path) for path, times in uses.items() if times > 1]:
        text = f"{name} scores some predictions on more than one line: {listing(repeated)}."
        notes.append(Note("repeated files", text))
    return rows


def short_names(paths: Sequence[str]) -> tuple[str, ...]:
    """The paths without the folder that they share, as if that had been listed."""
    whole = {
        path: shown(path) if is_remote(path) else os.path.abspath(path).replace(os.sep, "/")
        for path in paths
    }
    folders = zip(*(name.split("/")[:-1] for name in whole.values()), strict=False)
    depth = len(list(takewhile(lambda parts: len(set(parts)) == 1, folders)))
    names = ("/".join(filter(None, name.split("/")[depth:])) for name in whole.values())
    by_path = dict(zip(whole, told_apart(names), strict=True))  # URLs may differ only in a query
    return tuple(map(by_path.__getitem__, paths))
