"""Finding the masks in a folder, and pairing two folders by name."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import product
from pathlib import PurePosixPath
from typing import NamedTuple

from segeval.errors import FileError, InputError
from segeval.text import listing, plural

_RASTER_SUFFIXES = frozenset(
    [
        ".png",
        ".tif",
        ".tiff",
        ".gtiff",
        ".vrt",
        ".img",
        ".jp2",
        ".jpg",
        ".jpeg",
        ".bmp",
        ".gif",
        ".webp",
        ".pgm",
        ".ppm",
        ".pnm",
        ".asc",
        ".nc",
        ".rst",
        ".bil",
    ]
)
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
# A number that names a side, and not an image: a year, an ordinal, a version or an observer.
_SIDE_NUMBER = re.compile(
    r"(?<!\d)(19|20)\d\d(?!\d)|\d(st|nd|rd|th)|(?<![a-z])(v|obs|observer|rater|manual|model|run)_?\d+"
)
_SIDE_WORD = re.compile(r"^\*$|gt|truth|true|ref|label|mask|ann|seg|target|manual|(?<![a-z])1st")
_SAMPLE = 50

_Key = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class Folder:
    """A folder and the masks in it, by relative path with forward slashes."""

    path: str
    files: tuple[str, ...]

    def full(self, file: str) -> str:
        return os.path.join(self.path, file)

    def image_name(self, file: str) -> str:
        return os.path.splitext(file)[0]


class Pairing(NamedTuple):
    pairs: dict[str, str]  # reference file -> predicted file
    missing: list[str]
    extra: list[str]
    doubtful: bool  # whether what was trimmed may tell images apart, and not just sides


def is_folder(source: object) -> bool:
    """Whether this is a folder of rasters, and not a raster that is stored as a folder."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        return False
    stored_as_folder = ("hdr.adf", ".zarray", ".zgroup", "zarr.json")
    return not any(os.path.exists(os.path.join(source, name)) for name in stored_as_folder)


def list_folder(path: str, glob: str | None = None) -> Folder:
    """The masks at any depth. Hidden files, side-cars and documents are passed over."""
    files = [
        file
        for file in _walk(path, "", frozenset())
        if (_matches(file, glob) if glob else os.path.splitext(file)[1].lower() in _RASTER_SUFFIXES)
    ]
    if not files:
        raise InputError(f"{path} holds no {f'file that matches {glob}' if glob else 'raster'}.")
    return Folder(path, tuple(sorted(files)))


def _matches(file: str, glob: str) -> bool:
    sidecar = file.lower().endswith((".aux.xml", ".ovr", ".msk", ".dbf", ".qml", ".prj", ".tfw"))
    return not sidecar and (fnmatch(file, glob) or fnmatch(file.rpartition("/")[2], glob))


def _walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    try:
        entries = [] if real in ancestors else list(os.scandir(folder))
    except OSError as error:
        raise FileError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith((".", "__MACOSX", "@eaDir")):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        else:
            yield prefix + entry.name


class _Trim(NamedTuple):
    """How to get from a file's path to the name that it shares with its partner."""

    prefix: str = ""
    suffix: str = ""

    def core(self, stem: str) -> str:
        return stem.removeprefix(self.prefix).removesuffix(self.suffix)

    def conflicts_with(self, other: _Trim) -> bool:
        """Whether both trim numbers, and different ones, as `tile_1_` and `tile_2_` do."""
        ours, theirs = (
            re.findall(r"\d+", _SIDE_NUMBER.sub("", "*".join(t))) for t in (self, other)
        )
        return bool(ours and theirs) and ours != theirs


class _Names:
    """A folder's files, each as the folders that tell it apart and its stem."""

    def __init__(self, folder: Folder) -> None:
        paths = [PurePosixPath(unicodedata.normalize("NFC", f).casefold()) for f in folder.files]
        everywhere = set.intersection(*(set(path.parent.parts) for path in paths))
        self.stems = [path.stem for path in paths]
        self.places: dict[str, list[tuple[str, ...]]] = {
            "same": [path.parent.parts for path in paths],
            "alike": [tuple(p for p in path.parent.parts if p not in everywhere) for path in paths],
            "any": [()] * len(paths),
        }

    def keys(self, trim: _Trim, place: str) -> list[_Key]:
        return list(zip(self.places[place], map(trim.core, self.stems), strict=True))

    def trims(self) -> list[_Trim]:
        """Every prefix and suffix that most files have, and that leaves a name behind."""
        sample = self.stems[:: -(-len(self.stems) // _SAMPLE)]
        prefixes: Counter[str] = Counter()
        suffixes: Counter[str] = Counter()
        for stem in sample:
            cuts = [token.start() for token in _TOKEN.finditer(stem)]
            prefixes.update(["", *(stem[:cut] for cut in cuts[1:])])
            suffixes.update(["", *(stem[cut:] for cut in cuts[1:])])
        common = (
            [a for a, n in seen.items() if 2 * n > len(sample)] for seen in (prefixes, suffixes)
        )
        trims = [_Trim(*affixes) for affixes in product(*common)]
        return [t for t in trims if not any(t) or all(_identifies(t.core(s)) for s in sample)]


def _identifies(core: str) -> bool:
    return bool(re.search(r"[^\W_]", core))


def pair_folders(reference: Folder, predicted: Folder) -> Pairing:
    """Pair files whose names agree but for extension, case, and a constant prefix or suffix."""
    ours, theirs = _Names(reference), _Names(predicted)
    best = None
    for our_trim, their_trim in _likely_trims(ours, theirs):
        for place in ours.places:
            keys = ours.keys(our_trim, place), theirs.keys(their_trim, place)
            matched = len(set(keys[0]) & set(keys[1]))
            if best is None or matched > best[0]:
                best = matched, keys, our_trim, their_trim
        if best and best[0] == len(reference.files):
            break
    assert best is not None
    _, (our_keys, their_keys), our_trim, their_trim = best
    _refuse_doubles(reference, our_keys, set(their_keys), "--reference-glob")
    _refuse_doubles(predicted, their_keys, set(our_keys), "--predicted-glob")
    partner = dict(zip(their_keys, predicted.files, strict=True))
    pairs = {
        f: partner[key] for f, key in zip(reference.files, our_keys, strict=True) if key in partner
    }
    return Pairing(
        pairs,
        [file for file in reference.files if file not in pairs],
        sorted(set(predicted.files) - set(pairs.values())),
        our_trim != their_trim and (len(pairs) == 1 or not _SIDE_WORD.search("*".join(our_trim))),
    )


def _likely_trims(ours: _Names, theirs: _Names) -> Iterator[tuple[_Trim, _Trim]]:
    """No trimming, then the least trimming that gives the most names in common."""
    yield _Trim(), _Trim()
    sample = ours.stems[:: -(-len(ours.stems) // _SAMPLE)]
    samples = {trim: set(map(trim.core, sample)) for trim in ours.trims()}
    ranked = []
    for their_trim in theirs.trims():
        cores = set(map(their_trim.core, theirs.stems))
        for our_trim, wanted in samples.items():
            if not our_trim.conflicts_with(their_trim):
                trimmed = len("".join(our_trim + their_trim))
                ranked.append((-len(wanted & cores), trimmed, our_trim, their_trim))
    yield min(ranked)[2:]


def _refuse_doubles(folder: Folder, keys: list[_Key], wanted: set[_Key], option: str) -> None:
    seen = Counter(keys)
    doubled = [
        f for f, key in zip(folder.files, keys, strict=True) if seen[key] > 1 and key in wanted
    ]
    if doubled:
        raise InputError(
            f"{folder.path} has {plural(len(doubled), 'file')} that double one another: "
            f"{listing(doubled)}. Remove some, or choose with {option} PATTERN."
        )
