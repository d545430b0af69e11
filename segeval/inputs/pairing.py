"""Matching the files of several folders: one to one by name, or as the tiles of mosaics."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, product
from pathlib import PurePosixPath
from typing import NamedTuple

from segeval.errors import InputError
from segeval.geo.crs import same_crs
from segeval.geo.grid import Grid, Tiling, WindowIndex, footprint
from segeval.inputs.files import FileList, Folder, Unopened
from segeval.inputs.spec import SCORED_ROLES
from segeval.notes import Note
from segeval.paths import without_suffix
from segeval.text import distinct, listing, plural

_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)

# A number that names a side, and not an image: a year, an ordinal, a version or an observer.
_SIDE_NUMBER = re.compile(
    r"(?<!\d)(19|20)\d\d(?!\d)|\d(st|nd|rd|th)|(?<![a-z])(v|obs|observer|rater|manual|model|run)_?\d+"
)
_SIDE_WORD = re.compile(r"^\*$|gt|truth|true|ref|label|mask|ann|seg|target|manual|(?<![a-z])1st")
# Leading zeros, and the hashes that Roboflow and Label Studio add to a photo's name.
_PADDING = re.compile(
    r"_[a-zA-Z]{3,4}\.rf\.[0-9a-f]{32}|(?<![^/])[0-9a-f]{8}-(?![0-9a-f]{4}-)|(?<!\d)0+(?=\d)"
)
_SAMPLE = 50
_Key = tuple[tuple[str, ...], str]

GridsOf = Callable[[Folder, str], list[Grid]]  # those of the images in one file


class Pairing(NamedTuple):
    pairs: dict[str, str]  # reference file -> predicted file
    missing: list[str]
    extra: list[str]
    doubtful: bool  # whether what was trimmed may tell images apart, and not just sides


class _Trim(NamedTuple):
    """How to get from a file's path to the name that it shares with its partner."""

    prefix: str = ""
    suffix: str = ""

    def core(self, stem: str) -> str:
        return stem.removeprefix(self.prefix).removesuffix(self.suffix)

    def conflicts_with(self, other: _Trim) -> bool:
        """Whether both trim numbers, and different ones, as `tile_1_` and `tile_2_` do."""
        ours, theirs = (_SIDE_NUMBER.sub("", "*".join(trim)) for trim in (self, other))
        our_numbers, their_numbers = re.findall(r"\d+", ours), re.findall(r"\d+", theirs)
        return bool(our_numbers and their_numbers) and our_numbers != their_numbers


class _Names:
    """A folder's files, each as the folders that tell it apart and its stem."""

    def __init__(self, folder: Folder, *, unpadded: bool) -> None:
        files = (_PADDING.sub("", file) if unpadded else file for file in folder.files)
        paths = [unicodedata.normalize("NFC", file).casefold().rpartition("/") for file in files]
        parts = {folder: PurePosixPath(folder).parts for folder in {path[0] for path in paths}}
        everywhere = set.intersection(*map(set, parts.values()))
        telling = {key: tuple(p for p in own if p not in everywhere) for key, own in parts.items()}
        self.stems = [without_suffix(name) for _, _, name in paths]
        self.places: dict[str, list[tuple[str, ...]]] = {
            "same": [parts[folder] for folder, _, _ in paths],
            "alike": [telling[folder] for folder, _, _ in paths],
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
    """Pair files whose names agree but for extension, case, padding and a prefix or suffix."""
    pairing = _pair(reference, predicted, unpadded=False)
    if pairing.missing:
        with suppress(InputError):  # 1 and 01 may both be there
            return max(
                pairing, _pair(reference, predicted, unpadded=True), key=lambda p: len(p.pairs)
            )
    return pairing


def _pair(reference: Folder, predicted: Folder, *, unpadded: bool) -> Pairing:
    ours, theirs = (_Names(folder, unpadded=unpadded) for folder in (reference, predicted))
    best = None
    for our_trim, their_trim in _likely_trims(ours, theirs):
        for place in ours.places:
            keys = ours.keys(our_trim, place), theirs.keys(their_trim, place)
            matched = len(set(keys[0]) & set(keys[1]))
            if best is None or matched > best[0]:
                best = matched, keys, our_trim, their_trim
            if matched == len(reference.files):
                break
        if best and best[0] == len(reference.files):
            break
    assert best is not None
    _, (our_keys, their_keys), our_trim, their_trim = best
    _refuse_doubles(reference, our_keys, set(their_keys), "--reference-glob")
    _refuse_doubles(predicted, their_keys, set(our_keys), "--predicted-glob")
    partner = dict(zip(their_keys, predicted.files, strict=True))
    keyed = zip(reference.files, our_keys, strict=True)
    pairs = {file: partner[key] for file, key in keyed if key in partner}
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
    keyed = zip(folder.files, keys, strict=True)
    doubled = [file for file, key in keyed if seen[key] > 1 and key in wanted]
    if doubled:
        raise InputError(
            f"{folder.path} has {plural(len(doubled), 'file')} whose names would pair with the "
            f"same image: {listing(doubled)}. Keep one for each image, or choose with {option} "
            "PATTERN."
        )


def shared_files(
    folders: Sequence[Folder], allow_unpaired: bool, notes: list[Note]
) -> list[Folder]:
    """Narrow each folder to the images that all of them have, in the order of the first."""
    if len(folders) < 2:
        return list(folders)
    first, *others = folders
    if isinstance(first, FileList):
        return _beside_a_table(first, folders, allow_unpaired, notes)
    pairings = [pair_folders(first, other) for other in others]
    for other, pairing in zip(others, pairings, strict=True):
        notes += _check_pairing(first, other, pairing, allow_unpaired)
    shared = tuple(file for file in first.files if all(file in p.pairs for p in pairings))
    if not shared:
        raise InputError(
            f"No file of {first.path} has a prediction in every folder. Score the maps one at a "
            "time, or add the missing files."
        )
    files = [shared, *(tuple(map(pairing.pairs.__getitem__, shared)) for pairing in pairings)]
    return [replace(folder, files=kept) for folder, kept in zip(folders, files, strict=True)]


def _beside_a_table(
    first: FileList, folders: Sequence[Folder], allow_unpaired: bool, notes: list[Note]
) -> list[Folder]:
    """A table's columns pair by line. Folders, as of a mask, pair with its reference by name."""
    unlisted = [folder for folder in folders if not isinstance(folder, FileList)]
    reference, *paired = shared_files(
        [Folder(first.path, distinct(first.files)), *unlisted], allow_unpaired, notes
    )
    position = {file: number for number, file in enumerate(reference.files)}
    is_kept = [file in position for file in first.files]

    def narrowed(folder: Folder) -> Folder:
        if isinstance(folder, FileList):
            columns = tuple(compress(folder.columns, is_kept))
            return replace(folder, files=tuple(compress(folder.files, is_kept)), columns=columns)
        own = paired[unlisted.index(folder)].files
        return replace(
            folder, files=tuple(own[position[f]] for f in compress(first.files, is_kept))
        )

    return list(map(narrowed, folders))


def _check_pairing(first: Folder, other: Folder, pairing: Pairing, allow: bool) -> Iterator[Note]:
    if not pairing.pairs:
        raise InputError(
            f"No name in {first.path} ({listing(first.files, 3)}) matches one in {other.path} "
            f"({listing(other.files, 3)}). Names may differ only by a constant prefix or suffix. "
            "To pick out some files, use --reference-glob or --predicted-glob."
        )
    missing = (
        f"{other.path} has no match for {plural(len(pairing.missing), 'file')} in {first.path}: "
        f"{listing(pairing.missing, 10)}."
    )
    extra = (
        f"{other.path} has {plural(len(pairing.extra), 'file')} with no match in {first.path}: "
        f"{listing(pairing.extra, 10)}."
    )
    if pairing.missing and not allow:
        raise InputError(
            f"{missing} {f'{extra} ' if pairing.extra else ''}To score only the files that are "
            "paired, give --allow-unpaired. If the reference's folder holds several kinds of file, "
            "choose one with --reference-glob."
        )
    for files, text in ((pairing.missing, missing), (pairing.extra, extra)):
        if files:
            yield Note("unpaired files", f"{text} They are not scored.")
    yield from doubtful_notes(pairing)


def doubtful_notes(pairing: Pairing) -> Iterator[Note]:
    if pairing.doubtful:
        example = " with ".join(next(iter(pairing.pairs.items())))
        yield Note(
            "doubtful pairing",
            f"Files of different names are paired, such as {example}. If that is wrong, list the "
            "pairs in a table, and give it with --pairs.",
        )


def find_mosaics(
    wanted: Sequence[Unopened], grids_of: GridsOf, allow_unpaired: bool
) -> list[Folder]:
    """The folders to read as one raster each."""
    folders = [own.folder for own in wanted if own.folder and own.role in SCORED_ROLES]
    others = [own.folder for own in wanted if own.folder and own.role not in SCORED_ROLES]
    has_reference = any(own.folder and own.role == "reference" for own in wanted)

    def is_placed(folder: Folder) -> bool:
        return all(grid.crs for grid in grids_of(folder, folder.files[0]))

    def pairs_with_first(folder: Folder) -> bool:
        return _pair_on_the_ground(folders[0], folder, grids_of, allow_unpaired)

    if not all(map(is_placed, folders)):
        return []
    if not (has_reference and folders[1:] and all(map(pairs_with_first, folders[1:]))):
        every = [*folders, *others]
        if all(is_placed(folder) and _is_tiling(folder, grids_of) for folder in every):
            return every
    apart = (f for f in others if is_placed(f) and not (folders and pairs_with_first(f)))
    return [folder for folder in apart if _is_tiling(folder, grids_of)]


def _is_tiling(folder: Folder, grids_of: GridsOf) -> bool:
    """Whether the files are pieces of one map, and not dates or models of the same places."""
    by_file = [grids_of(folder, file) for file in folder.files]
    if not all(len(grids) == 1 and grids[0].crs for grids in by_file):
        return False
    return len({grids[0] for grids in by_file}) == len(by_file)


def are_one_raster(paired: Sequence[Folder], grids_of: GridsOf, *, if_they_abut: bool) -> bool:
    """Whether these folders, which pair by name, are each one raster that was cut up.

    Tiles that overlap always are, so that ground counts once. A file that lies wholly within
    another is no tile, but another date or view.
    """
    if not grids_of(paired[0], paired[0].files[0])[0].crs:
        return False
    if not all(_is_tiling(folder, grids_of) for folder in paired):
        return False
    grids = [grids_of(paired[0], file)[0] for file in paired[0].files]
    tiling = Tiling(grids)
    if tiling.has_overlaps():
        return not tiling.nested()
    lattice = next(tiling.lattices(range(len(grids))))
    if not if_they_abut or len(lattice.tiles) < len(grids):
        return False
    index = WindowIndex(lattice.windows)
    return any(len(index.meeting(window.padded(1))) > 1 for window in lattice.windows)


def _pair_on_the_ground(
    first: Folder, other: Folder, grids_of: GridsOf, allow_unpaired: bool
) -> bool:
    """Whether the folders' files pair by name, and each pair covers the same ground."""
    try:
        pairing = pair_folders(first, other)
    except InputError:  # files that double one another are refused when they are paired
        return True
    if not pairing.pairs or (pairing.missing and pairing.extra and not allow_unpaired):
        return False
    pairs = ((grids_of(first, a)[0], grids_of(other, b)[0]) for a, b in pairing.pairs.items())
    return all(a == b or (_covers(a, b) and _covers(b, a)) for a, b in pairs)


def _covers(grid: Grid, other: Grid) -> bool:
    """Whether it reaches over the other grid, but for the part of a pixel that resampling loses."""
    if not (grid.crs and other.crs):
        return True  # they are paired by name, and placed as any two rasters are
    if (window := footprint(grid, other)) is None:
        return False
    sides = zip(other.shape, window.shape, grid.shape, strict=True)
    slack = 0 if same_crs(grid.crs, other.crs) else 1
    return all(side - covered < max(covered / ours, 1) + slack for side, covered, ours in sides)
