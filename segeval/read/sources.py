"""Naming the maps, and matching every side's rasters image by image."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from segeval.errors import InputError
from segeval.read.arrays import as_array, describe_array
from segeval.read.files import describe_file
from segeval.read.folders import Folder, Pairing, is_folder, list_folder, pair_folders
from segeval.read.options import Source, is_path
from segeval.read.raster import Raster
from segeval.read.vectors import is_vector
from segeval.text import listing, plural


@dataclass
class Side:
    """The rasters of the reference or of one map, by the name of their image."""

    label: str
    names: list[str | None]
    rasters: Sequence[Raster]
    many: bool


def name_maps(predicted: Source) -> dict[str, Source]:
    """Each map by its key, or by the shortest end of its path that tells it apart."""
    if isinstance(predicted, Mapping) and not hasattr(predicted, "data_vars"):
        if not predicted:
            raise InputError("There is no predicted map to score.")
        return {str(name): source for name, source in predicted.items()}
    if is_path(predicted):
        predicted = [predicted]
    if not (isinstance(predicted, list | tuple) and predicted and all(map(is_path, predicted))):
        return {"map": predicted}
    texts = [os.fspath(path) for path in predicted]
    paths = [PurePath(t.partition("?")[0] if "://" in t else os.path.abspath(t)) for t in texts]

    def endings(path: PurePath) -> list[str]:
        bare = path if os.path.isdir(path) or not path.name else path.with_suffix("")
        depths = range(1, len(path.parts) + 1)
        return ["/".join(form.parts[-depth:]) for form in (bare, path) for depth in depths]

    named = {}
    for index, path in enumerate(paths):
        taken = {end for other in paths[:index] + paths[index + 1 :] for end in endings(other)}
        name = next((end for end in endings(path) if end not in taken), None)
        if name is None:
            raise InputError(f"{texts[index]} is given twice as a predicted map.")
        named[name] = predicted[index]
    return named


def open_folders(folders: list[Folder], *, allow_unpaired: bool, notes: list[str]) -> list[Side]:
    """The files that every folder has, in the order and under the names of the first."""
    first, *others = folders
    pairings = [pair_folders(first, other) for other in others]
    for other, pairing in zip(others, pairings, strict=True):
        notes += _check_pairing(first, other, pairing, allow_unpaired)
    shared = [file for file in first.files if all(file in pairing.pairs for pairing in pairings)]
    if not shared:
        raise InputError(f"No file of {first.path} has a prediction in every folder.")
    files = [shared, *([pairing.pairs[file] for file in shared] for pairing in pairings)]
    names: list[str | None] = [first.image_name(file) for file in shared]
    return [
        Side(folder.path, names, [describe_file(folder.full(file)) for file in own], many=True)
        for folder, own in zip(folders, files, strict=True)
    ]


def _check_pairing(first: Folder, other: Folder, pairing: Pairing, allow: bool) -> list[str]:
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
            f"{missing} {f'{extra} ' if pairing.extra else ''}"
            "--allow-unpaired scores the rest, and --reference-glob picks out one kind of file."
        )
    notes = [f"{missing} They are not scored."] if pairing.missing else []
    notes += [f"{extra} They are not scored."] if pairing.extra else []
    if pairing.rule and len(pairing.pairs) == 1:
        ((ours, theirs),) = pairing.pairs.items()
        notes.append(f"Only one pair shows the naming rule, so check it: {ours} with {theirs}.")
    return notes


def find_folder(source: Source, glob: str | None, role: str) -> Folder | None:
    if is_folder(source):
        return list_folder(os.fspath(source), glob)
    if glob:
        raise InputError(f"--{role}-glob picks files from a folder, and was not given one.")
    return None


def open_single(
    source: Source, label: str, *, banded: bool, like: Source, notes: list[str]
) -> Side:
    """A file, a URL or an array."""
    if is_vector(source):
        raise InputError(f"{source} holds features. Only the reference and the zones may.")
    if is_path(source):
        path = os.fspath(source)
        name = PurePath(path.partition("?")[0]).stem
        return Side(path, [name], [describe_file(path)], many=False)
    array = as_array(source, label)
    images, batch = describe_array(array, label, banded=banded, like=like)
    if batch and array.ndim == 3 and array.shape[2] in (3, 4) and min(array.shape[:2]) > 16:
        notes.append(
            f"{label} has the shape {array.shape}, and is read as {array.shape[0]} narrow images. "
            "If it is one colour image, pass its file or its class codes."
        )
    return Side(label, [name for name, _ in images], [raster for _, raster in images], batch)
